"""Reading a submission: two files in, two aligned arrays and a report out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from foldstack_stacking.problems import Problem, Refusal
from foldstack_stacking.truth import Array, Predictions

from . import cells
from .cells import DecimalMark
from .class_columns import Group
from .columns import Sheet, model_key, same_partition
from .labels import class_finder
from .layout import Layout
from .names import Side, is_index_name, side_of
from .rows import ROW_OPTIONS, Wanted, align, matching_lines
from .tables import Hints, Source, Table, read_table
from .values import check_values, read_groups
from .wording import collecting, quoted, refuse_if, split_names

# Each option, with the values that it takes where those are few.
OPTIONS: dict[str, Sequence[str]] = {
    "columns": (),
    "test_columns": (),
    "classes": (),
    "sheet": (),
    "rows": ROW_OPTIONS,
    "decimal": (".", ","),
}
NO_TEST_FILE = Problem(
    "no_test_file",
    "There are no test predictions, so this model can be scored but cannot enter a stack. "
    "Upload it again with its predictions for the test rows.",
)


@dataclass(frozen=True, eq=False)
class Reading:
    predictions: Predictions
    report: dict[str, Any]  # how it was read; `sentences` says so in plain words
    holds: tuple[Problem, ...] = ()


@dataclass(frozen=True, eq=False)
class _Part:
    sheet: Sheet
    groups: list[Group]
    values: Array


def wanted_rows(layout: Layout, side: Side) -> Wanted:
    not_ids = frozenset([*layout.feature_columns, layout.target_column])
    if side == "oof":
        scored = layout.truth.scored
        return Wanted(layout.train_index, layout.id_column, "training row", None if scored.all() else scored, not_ids)
    if layout.test_index is None:
        raise Refusal.of("no_test_rows", "This competition has no test rows. Send the out-of-fold file alone.")
    return Wanted(layout.test_index, layout.id_column, "test row", None, not_ids)


def open_table(layout: Layout, source: Source, side: Side, options: Mapping[str, str]) -> Table:
    names = [layout.id_column, layout.target_column, "id", "fold", "prediction", "pred", *layout.classes]
    decimal = cast(DecimalMark | None, options.get("decimal"))
    return read_table(source, Hints(names, wanted_rows(layout, side).counts, side, options.get("sheet"), decimal))


def open_sheet(layout: Layout, table: Table, side: Side, options: Mapping[str, str]) -> Sheet:
    return Sheet(layout, side, table, align(table, wanted_rows(layout, side), options.get("rows")))


def read_submission(
    layout: Layout, oof: Source, test: Source | None = None, options: Mapping[str, str] | None = None
) -> Reading:
    """Read, align and check a pair of files, or refuse with every problem that they have."""
    options = _checked(options or {})
    problems: list[Problem] = []
    tables: dict[Side, Table] = {}
    with collecting(problems):
        tables["oof"] = open_table(layout, oof, "oof", options)
        if test is None and layout.n_test and {"oof", "test"} <= tables["oof"].sides:
            test = oof
    if test is not None:
        with collecting(problems):
            tables["test"] = open_table(layout, test, "test", options)
    parts: dict[Side, _Part] = {}
    for side, table in tables.items():
        with collecting(problems):
            parts[side] = _read_part(open_sheet(layout, table, side, options), options, parts.get("oof"))
        if side not in parts:
            problems += _value_problems(layout, table, side, options, known=problems)
    if _are_swapped(layout, tables, parts):
        message = (
            f"{oof.name} looks like the test predictions. Send the out-of-fold file as `oof`, the other as `test`."
        )
        problems.insert(0, Problem("files_swapped", message))
    refuse_if(problems)

    folds, holds = _check_folds(parts["oof"].sheet)
    predictions = Predictions(parts["oof"].values, parts["test"].values if "test" in parts else None)
    return Reading(predictions, _report(layout, parts, folds, options), (*holds, *_test_holds(layout, predictions)))


def check_arrays(layout: Layout, predictions: Predictions) -> Reading:
    """The same checks, for what a model trained on the shared folds returned."""
    problems: list[Problem] = []
    checked: dict[Side, Array] = {}
    sides: dict[Side, Array | None] = {"oof": predictions.oof, "test": predictions.test}
    for side, values in sides.items():
        if values is not None:
            with collecting(problems):
                checked[side] = _check_array(layout, np.asarray(values, np.float64), wanted_rows(layout, side))
    refuse_if(problems)
    predictions = Predictions(checked["oof"], checked.get("test"))
    report = {"folds": "checked", "by_position": False, "sentences": ["The model was trained on the shared folds."]}
    return Reading(predictions, report, _test_holds(layout, predictions))


def _check_array(layout: Layout, values: Array, wanted: Wanted) -> Array:
    shape = (len(wanted.index), *([len(layout.classes)] if layout.truth.task == "multiclass" else []))
    if values.shape != shape:
        message = f"The model's predictions have the shape {values.shape}. Return {shape} for the {wanted.noun}s."
        raise Refusal.of("wrong_shape", message)
    return check_values(layout, values, wanted, "The model's output")


def _checked(options: Mapping[str, str]) -> dict[str, str]:
    given = {name: value for name, value in options.items() if value}
    for name, value in given.items():
        if name not in OPTIONS:
            raise Refusal.of("bad_option", f"There is no option {quoted([name])}. Use {quoted(list(OPTIONS))}.")
        if OPTIONS[name] and value not in OPTIONS[name]:
            raise Refusal.of("bad_option", f"The option {name} takes one of {quoted(OPTIONS[name])}.")
    return given


def _read_part(sheet: Sheet, options: Mapping[str, str], oof: _Part | None) -> _Part:
    layout, picked = sheet.layout, options.get("columns")
    if sheet.side == "test":
        shared = picked and all(map(sheet.table.find, split_names(picked)))
        picked = options.get("test_columns") or (picked if shared else None)
    groups = sheet.choose(picked, oof.groups if oof else ())
    if oof and not picked:
        _require_same_model(oof, sheet, groups)
    values = read_groups(sheet, groups)
    # The order was asked for the out-of-fold columns. A test file that names its own classes is left alone.
    if "classes" in options and not (oof and groups[0].by_label and not oof.groups[0].by_label):
        values = _reordered(layout, values, options["classes"])
    fits = (layout.truth.folds.max() + 1) * layout.truth.folds.shape[1] if sheet.side == "test" else 0
    return _Part(sheet, groups, check_values(layout, values, sheet.alignment.wanted, sheet.table.name, fits))


def _require_same_model(oof: _Part, test: Sheet, groups: list[Group]) -> None:
    twin = oof.sheet.twin_of(groups[0]) if len(oof.sheet.table.columns) > 2 else None
    if twin and model_key(twin.name) and not set(twin.columns) & {name for g in oof.groups for name in g.columns}:
        message = (
            f"{test.table.name} holds the model {quoted([twin.name])}, but {quoted([oof.groups[0].name])} was picked. "
            "Send the picked model's test predictions, or name them in `test_columns`."
        )
        raise Refusal.of("column_not_found", message)


def _value_problems(
    layout: Layout, table: Table, side: Side, options: Mapping[str, str], known: list[Problem]
) -> list[Problem]:
    """What else is wrong with a file whose ids are, judged on the lines that do match a row."""
    problems = list(known)
    with collecting(problems):
        if matched := matching_lines(table, wanted_rows(layout, side)):
            _read_part(Sheet(layout, side, *matched), options, None)
    return problems[len(known) :]


def _reordered(layout: Layout, values: Array, order: str) -> Array:
    held = list(map(class_finder(layout.classes), split_names(order)))
    if values.ndim == 1 or sorted(held) != list(range(len(layout.classes))):
        raise Refusal.of("bad_option", "The option classes lists every class of a multiclass task, once each.")
    return values[:, np.argsort(held)]


def _are_swapped(layout: Layout, tables: Mapping[Side, Table], parts: Mapping[Side, _Part]) -> bool:
    if "oof" not in tables or not layout.n_test:
        return False
    if "oof" in parts:  # ids cannot tell where both sets of rows are numbered alike, but names can
        return [side_of(table.name) for table in tables.values()] == ["test", "oof"]
    misfits: dict[Side, list[Problem]] = {"oof": [], "test": []}
    for side, problems in misfits.items():
        with collecting(problems):
            align(tables["oof"], wanted_rows(layout, side))
    return bool(misfits["oof"]) and not misfits["test"]


def _check_folds(sheet: Sheet) -> tuple[str, tuple[Problem, ...]]:
    if not sheet.fold_columns:
        return "not declared", ()
    truth = sheet.layout.truth
    for name in sheet.fold_columns:
        declared = sheet.alignment.arrange(cells.encode(sheet.table.columns[name])[0], gap=0)[truth.scored]
        if not any(same_partition(declared, folds[truth.scored]) for folds in truth.folds.T):
            message = (
                f"The column {quoted([name])} of {sheet.table.name} gives different folds from the competition's, so a "
                "stack would be validated on rows that this model has seen. Train it on folds.csv, or ask a reviewer."
            )
            return "different", (Problem("different_folds", message),)
    return "checked", ()


def _test_holds(layout: Layout, predictions: Predictions) -> tuple[Problem, ...]:
    return (NO_TEST_FILE,) if layout.n_test and predictions.test is None else ()


def _report(layout: Layout, parts: Mapping[Side, _Part], folds: str, options: Mapping[str, str]) -> dict[str, Any]:
    report: dict[str, Any] = {"folds": folds, "classes": layout.classes, "sentences": []}
    for side, part in parts.items():
        table, alignment = part.sheet.table, part.sheet.alignment
        columns = [name for group in part.groups for name in group.columns]
        report[side] = {"file": table.name, "columns": columns, "id_column": alignment.column}
        taken = "the mean of " * (len(part.groups) > 1) + quoted(columns)
        report["sentences"] += [
            f"{table.name} is {table.format}. Its rows were {alignment.describe()}, and the prediction is {taken}.",
            *table.remarks,
        ]
    oof = parts["oof"]
    key, in_order = oof.sheet.alignment.column, oof.sheet.alignment.rows is None
    report["by_position"] = key is None or (in_order and is_index_name(key))  # an index may only count the lines
    if ignored := [name for name in oof.sheet.label_columns if name not in report["oof"]["columns"]]:
        report["sentences"].append(f"{quoted(ignored)} holds the true label, and was left out.")
    if layout.classes:
        report["sentences"].append(_class_sentence(layout, oof.groups[0], options))
    report["sentences"].append(_FOLD_SENTENCES[folds])
    return report


_FOLD_SENTENCES = {
    "checked": "Folds checked: the file's are the competition's.",
    "different": "Different folds: the file's are not the competition's.",
    "not declared": "Folds not declared: add a fold column to have them checked.",
}


def _class_sentence(layout: Layout, group: Group, options: Mapping[str, str]) -> str:
    if "classes" in options:
        return f"As asked, those columns were taken for the classes {quoted(split_names(options['classes']))}."
    if len(group.columns) > 1:
        how = "matched by name to" if group.by_label else "name no class, and were taken in order for"
        return f"Those columns {'were ' * group.by_label}{how} the classes {quoted(layout.classes)}."
    if len(layout.classes) == 2:
        return f"A higher value means the class {quoted(layout.classes[-1:])}."
    return "It was read as predicted labels."
