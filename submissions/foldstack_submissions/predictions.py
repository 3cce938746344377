"""Reading a submission: two files in, two aligned arrays and a report out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from foldstack_stacking.problems import Problem, Refusal
from foldstack_stacking.truth import Array, Predictions

from . import cells
from .cells import DecimalMark
from .choosing import choose
from .class_columns import Group
from .columns import Sheet, are_fold_fits, model_stem, same_partition
from .file_names import model_key
from .labels import class_finder
from .layout import Layout
from .names import Side, side_of
from .report import describe_reading
from .room import require_room
from .row_order import open_sheet
from .rows import ROW_OPTIONS, Wanted, align, matching_lines, wanted_rows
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


def open_table(layout: Layout, source: Source, side: Side, options: Mapping[str, str]) -> Table:
    counts = wanted_rows(layout, side).counts
    names = [*layout.id_columns(side), layout.target_column, "id", "fold", "prediction", "pred", *layout.classes]
    decimal = cast(DecimalMark | None, options.get("decimal"))
    return read_table(source, Hints(names, counts, side, options.get("sheet"), decimal))


def open_pair(
    layout: Layout, oof: Source, test: Source | None, options: Mapping[str, str]
) -> tuple[Sheet, Sheet | None]:
    """Both files with their rows matched, or a refusal at the first fault."""
    options = checked_options(options)
    require_room(layout, filter(None, (oof, test)))
    first = open_sheet(layout, open_table(layout, oof, "oof", options), "oof", options.get("rows"))
    test = test or (oof if _holds_both_sides(layout, first.table) else None)
    if test is None:
        return first, None
    return first, open_sheet(layout, open_table(layout, test, "test", options), "test", first.rows_option)


def _holds_both_sides(layout: Layout, table: Table) -> bool:
    return bool(layout.n_test) and {"oof", "test"} <= table.sides


def read_submission(
    layout: Layout, oof: Source, test: Source | None = None, options: Mapping[str, str] | None = None
) -> Reading:
    """Read, align and check a pair of files, or refuse with every problem that they have."""
    options = checked_options(options or {})
    require_room(layout, filter(None, (oof, test)))
    problems: list[Problem] = []
    tables: dict[Side, Table] = {}
    with collecting(problems):
        tables["oof"] = open_table(layout, oof, "oof", options)
        if test is None and _holds_both_sides(layout, tables["oof"]):
            test = oof
    if test is not None:
        with collecting(problems):
            tables["test"] = open_table(layout, test, "test", options)
    parts: dict[Side, _Part] = {}
    for side, table in tables.items():
        first = parts.get("oof")
        with collecting(problems):
            sheet = open_sheet(layout, table, side, first.sheet.rows_option if first else options.get("rows"))
            parts[side] = _read_part(sheet, options, first)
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
    report = describe_reading([(part.sheet, part.groups) for part in parts.values()], folds, options.get("classes"))
    return Reading(predictions, report, (*holds, *_test_holds(layout, predictions)))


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


def checked_options(options: Mapping[str, str]) -> dict[str, str]:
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
    groups = choose(sheet, picked, oof.groups if oof else ())
    if oof and not picked:
        _require_same_model(oof, sheet, groups)
    values, readable, problems = read_groups(sheet, groups)
    # The order was asked for the out-of-fold columns. A test file that names its own classes is left alone.
    if "classes" in options and not (oof and groups[0].by_label and not oof.groups[0].by_label):
        values = _reordered(layout, values, options["classes"])
    fits = (layout.truth.folds.max() + 1) * layout.truth.folds.shape[1] if sheet.side == "test" else 0
    with collecting(problems):
        values = check_values(layout, values, readable, sheet.table.name, fits)
    refuse_if(problems)
    return _Part(sheet, groups, values)


def _require_same_model(oof: _Part, test: Sheet, groups: list[Group]) -> None:
    model = replace(groups[0], name=model_stem(groups[0].name)) if are_fold_fits(groups) else groups[0]
    twins = oof.sheet.twins_of(model) if len(oof.sheet.table.columns) > 2 else []
    twin = twins[0] if len(twins) == 1 else None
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
