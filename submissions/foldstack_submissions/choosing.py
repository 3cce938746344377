"""Which of a file's groups of columns to read: the only one, the one that was picked, or a question."""

from collections.abc import Sequence
from dataclasses import replace

from foldstack_stacking.derived import Derived
from foldstack_stacking.problems import Choice, Problem, Refusal

from .class_columns import Group, missing_classes
from .columns import Sheet, are_fold_fits
from .tools import PYCARET, PYCARET_2, own_predictions
from .wording import counted, examples, join_names, quoted, refuse_if, split_names

MAX_CHOICES = 30


def choose(sheet: Sheet, picked: str | None, like: Sequence[Group] = ()) -> list[Group]:
    """The prediction to read; several are to be averaged. `like` is what the out-of-fold file's reading took."""
    groups = pick(sheet, picked) if picked else _twins(sheet, like) or _unaided(sheet)
    return [read_like(sheet, group, like[0]) for group in groups] if like else groups


def pick(sheet: Sheet, picked: str) -> list[Group]:
    names = list(dict.fromkeys(sheet.table.require(name, "a prediction") for name in split_names(picked)))
    # A group keeps the meaning that the whole file gives it.
    known = [group for group in sheet.candidates if set(group.columns) <= set(names)]
    covered = {name for group in known for name in group.all_columns}
    groups = known if covered >= set(names) and all(map(sheet.fits_task, known)) else sheet.group(names)
    if not groups or set(names) & set(sheet.label_columns) - covered:
        raise _no_predictions(sheet)
    derived = {group: found for group, found in sheet.set_aside.items() if set(group.columns) & set(names)}
    refuse_if([derived_problem(sheet, group, found) for group, found in derived.items()])
    if not any(map(sheet.fits_task, groups)):
        raise wrong_class_columns(sheet, names)
    return sorted(groups, key=lambda group: min(map(names.index, group.columns)))


def read_like(sheet: Sheet, group: Group, oof: Group) -> Group:
    """A test file's few rows may not show that it holds codes, or a predicted label's score."""
    if len(group.columns) > 1:
        return group
    if oof.first_code is not None and oof.first_code in sheet.grouper.first_codes(group.name):
        return replace(group, first_code=oof.first_code)
    if oof.label is None or group.label is not None or group.name != oof.name:
        return group
    return replace(group, label=sheet.table.require(oof.label, f"the class that {quoted([group.name])} is for"))


def likeliest(sheet: Sheet) -> list[Group]:
    """The groups that are left once the plainly unmeant ones are dropped."""
    groups = sheet.groups
    groups = (sheet.tool and own_predictions(sheet.tool, groups)) or groups
    varying = [group for group in groups if not _is_placeholder(sheet, group)]
    # Beside a prediction, a constant is a setting such as the seed. Beside anything else it may be the model.
    if sheet.side == "test" or len(varying) == len(groups) or any(group not in sheet.doubts for group in varying):
        groups = varying or groups
    if sheet.layout.metric.needs == "probabilities":
        groups = [group for group in groups if not sheet.holds_classes(group)] or groups
    return groups


def _twins(sheet: Sheet, like: Sequence[Group]) -> list[Group]:
    twins = [sheet.twins_of(group) for group in like]
    found = [twin for of_one in twins for twin in of_one]
    return found if all(twins) and not all(_is_placeholder(sheet, twin) for twin in found) else []


def _unaided(sheet: Sheet) -> list[Group]:
    groups = likeliest(sheet)
    if not groups:
        raise _no_predictions(sheet)
    if sheet.side == "test" and are_fold_fits(groups):
        return groups
    if sheet.side == "oof" and not any(map(sheet.fits_task, groups)):
        raise wrong_class_columns(sheet, [group.name for group in groups])
    if len(groups) > 1:
        raise _ambiguous(sheet, groups)
    needs_more = sheet.layout.metric.needs == "probabilities" and sheet.layout.truth.task == "multiclass"
    if needs_more and sheet.tool in (PYCARET, PYCARET_2) and sheet.holds_classes(groups[0]):
        message = (
            f"{sheet.table.name} has the predicted label and that label's score, and {sheet.layout.metric.label} needs "
            "a probability for every class. Call PyCaret's predict_model with raw_score=True."
        )
        raise Refusal.of("class_columns", message)
    return groups


def _is_placeholder(sheet: Sheet, group: Group) -> bool:
    """Empty, or constant, as a sample submission's column is."""
    return all(sheet.grouper.is_empty(name) or sheet.grouper.is_constant(name) for name in group.all_columns)


def derived_problem(sheet: Sheet, group: Group, found: Derived) -> Problem:
    where = f"In {sheet.table.name}, {quoted(group.columns)}"
    if found.certain:
        message = f"{where} holds {found.what}. What is computed from the true labels is no prediction: leave it out."
        return Problem("derived_from_label", message)
    message = f"{where} may be no model: it seems to hold {found.what}. If it is one, pick it with `columns`."
    return Problem("doubtful_column", message, choices=(Choice("It is a model", "columns", join_names(group.columns)),))


def _no_predictions(sheet: Sheet) -> Refusal:
    name = sheet.table.name
    if sheet.set_aside and not sheet.groups:
        return Refusal(derived_problem(sheet, group, found) for group, found in sheet.set_aside.items())
    if sheet.label_columns:
        message = (
            f"In {name}, {quoted(sheet.label_columns)} holds the true labels, which are no prediction. "
            "Send what the model predicted for each row while that row was held out."
        )
        return Refusal.of("labels_as_predictions", message)
    message = f"{name} has no column of predictions among {quoted(list(sheet.table.columns))}. Add one, of numbers."
    return Refusal.of("no_prediction_column", message)


def _ambiguous(sheet: Sheet, groups: Sequence[Group]) -> Refusal:
    names = [group.name for group in groups]
    if not any(map(sheet.fits_task, groups)):
        return wrong_class_columns(sheet, names)
    option = "columns" if sheet.side == "oof" else "test_columns"
    doubts = sheet.doubts if sheet.side == "oof" else {}
    choices = [Choice(f"Use {g.name}", option, join_names(g.columns)) for g in groups[:MAX_CHOICES]]
    if not doubts:
        choices.append(Choice("Average them", option, join_names(c for group in groups for c in group.columns)))
    warnings = [f" {quoted([g.name])} seems to hold {doubts[g].what}." for g in groups[:MAX_CHOICES] if g in doubts]
    message = (
        f"{sheet.table.name} has {len(names):,} {'sets of ' * (len(groups[0].columns) > 1)}columns that could be the "
        f"prediction: {quoted(names)}.{''.join(warnings[:3])} Pick with `{option}` (several are averaged), or make "
        "each a model with a bulk upload or `--each`."
    )
    return Refusal([Problem("ambiguous_columns", message, len(names), examples(names), tuple(choices))])


def wrong_class_columns(sheet: Sheet, names: Sequence[str]) -> Refusal:
    file, classes = sheet.table.name, sheet.layout.classes
    missing = missing_classes(names, classes) if sheet.table.has_header and len(names) > 1 else []
    if len(names) == 1 and sheet.grouper.first_codes(names[0]):
        message = (
            f"In {file}, {quoted(names)} holds class codes where the labels are {quoted(classes)}, and which code "
            "is which label cannot be told. Write the labels themselves."
        )
    elif missing:
        message = (
            f"{file} has {len(names):,} of the {len(classes):,} class columns, and {quoted(missing)} "
            f"{'is' if len(missing) == 1 else 'are'} missing. Give each class a column, "
            "of zeros if it is never predicted."
        )
    else:
        message = (
            f"{file} has {counted(len(names), 'column')} of predictions ({quoted(names)}), and the competition has "
            f"{len(classes):,} classes. Give each class a column, named after it: {quoted(classes)}."
        )
    return Refusal([Problem("class_columns", message, len(names), examples(missing or names))])
