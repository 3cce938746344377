"""Saying how a submission was read."""

from collections.abc import Iterator, Sequence
from typing import Any

from .class_columns import Group
from .columns import Sheet
from .labels import sort_labels
from .row_order import is_proven
from .wording import join_names, quoted, split_names

_FOLD_SENTENCES = {
    "checked": "Folds checked: the file's are the competition's.",
    "different": "Different folds: the file's are not the competition's.",
    "not declared": "Folds not declared: add a fold column to have them checked.",
}


def describe_reading(parts: Sequence[tuple[Sheet, Sequence[Group]]], folds: str, order: str | None) -> dict[str, Any]:
    """`parts` start with the out-of-fold file's. `remarks` are the sentences that an ordinary file does not get."""
    oof, oof_groups = parts[0]
    classes = oof.layout.classes
    report: dict[str, Any] = {"folds": folds, "classes": classes, "sentences": [], "remarks": []}
    for sheet, groups in parts:
        table, alignment = sheet.table, sheet.alignment
        columns = [name for group in groups for name in group.columns]
        report[sheet.side] = {
            "file": table.name,
            "columns": columns,
            "id_column": join_names(alignment.columns) or None,
        }
        taken = "the mean of " * (len(groups) > 1) + quoted(columns)
        remarks = [*table.remarks, *_remarks(sheet, groups)]
        report["sentences"] += [
            f"{table.name} is {table.format}. Its rows were {alignment.describe()}, and the prediction is {taken}.",
            *remarks,
        ]
        report["remarks"] += [f"The prediction in {table.name} is {taken}."] * (len(groups) > 1) + remarks
    # The screen doubts the order of such a file, unless the labels in it vouch for that.
    report["by_position"] = oof.alignment.by_position and not is_proven(oof)
    if ignored := [name for name in oof.label_columns if all(name not in group.all_columns for group in oof_groups)]:
        proof = " It proves that the rows are in the right order." * (oof.alignment.by_position and is_proven(oof))
        report["sentences"].append(f"{quoted(ignored)} holds the true label, and was left out.{proof}")
    if classes:
        report["sentences"].append(_class_sentence(classes, oof_groups[0], order))
    report["sentences"].append(_FOLD_SENTENCES[folds])
    return report


def _remarks(sheet: Sheet, groups: Sequence[Group]) -> Iterator[str]:
    file, first = sheet.table.name, groups[0]
    for group, found in sheet.set_aside.items():
        yield f"In {file}, {quoted(group.columns)} holds {found.what}, and was left out."
    if first.first_code is not None:
        labels = quoted(sort_labels(sheet.layout.classes))
        yield f"In {file}, {quoted(first.columns)} holds class codes, which count {labels} from {first.first_code}."
    if first.label:
        yield f"In {file}, {quoted(first.columns)} is the probability of the class that {quoted([first.label])} names."


def _class_sentence(classes: Sequence[str], group: Group, order: str | None) -> str:
    if order:
        return f"As asked, those columns were taken for the classes {quoted(split_names(order))}."
    if len(group.columns) > 1:
        how = "were matched by name to" if group.by_label else "name no class, and were taken in order for"
        return f"Those columns {how} the classes {quoted(classes)}."
    if len(classes) == 2:
        meaning = "It was turned into the probability of" if group.label else "A higher value means"
        return f"{meaning} the class {quoted(classes[-1:])}."
    return "It was read as predicted labels."
