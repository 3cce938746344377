"""The training target, and the labels in it."""

import re
from collections.abc import Sequence

import numpy as np

from foldstack_stacking.problems import Problem, Refusal
from foldstack_stacking.truth import Array, Task

from . import cells, limits
from .cells import Column
from .host_files import HostFiles
from .labels import as_number, class_finder, class_positions, loose_label, sort_labels
from .names import is_fold_name, is_index_name, plain
from .one_target import several_targets
from .tables import Table
from .values import LARGEST, read_numbers
from .wording import counted, examples, quoted, split_names

TARGET_NAMES = ("target", "label", "class", "y", "outcome", "response")
MOST_NUMERIC_CLASSES = 20
_PROBE_ROWS = 200
_NUMBERED_TARGET = re.compile(rf"({'|'.join(TARGET_NAMES)})\d+")


def find_target(files: HostFiles, name: str) -> str:
    """The training file's column of this name, unless the files show that it is one of several."""
    train = files.train
    if train.find(name) is None and len(names := split_names(name)) > 1 and all(map(train.find, names)):
        raise several_targets(names)
    target = train.require(name, "the target")
    if one_hot := _one_hot_set(files, target):
        message = (
            f"{quoted(one_hot)} of {train.name} are one label, with a column for each class. Put the classes in one "
            f"column, as train[columns].idxmax(axis=1) does. To predict {quoted([target])} alone, remove the others."
        )
        raise Refusal([Problem("one_hot_labels", message, len(one_hot), examples(one_hot))])
    return target


def likely_target(files: HostFiles) -> str:
    """The column that the sample asks for, or else one that the test rows lack, by its name or as the last."""
    train = files.train
    columns = [name for name in train.columns if not is_fold_name(name) and not is_index_name(name)]
    columns = [name for name in columns if files.test and not files.test.find(name)] or columns or list(train.columns)
    asked = [name for name in columns if files.sample and files.sample.has_header and files.sample.find(name)]
    columns = asked or columns
    return next((name for wanted in TARGET_NAMES for name in columns if plain(name) == wanted), columns[-1])


def propose_target(files: HostFiles) -> str:
    """As `likely_target`, for a command that goes on without asking. So it refuses to pick one of several."""
    target = find_target(files, likely_target(files))
    numbered = [name for name in files.train.columns if _NUMBERED_TARGET.fullmatch(plain(name))]
    numbered = [name for name in numbered if not (files.test and files.test.find(name))]
    if target in numbered and len(numbered) > 1:
        raise several_targets(numbered)
    return target


def likely_task(table: Table, name: str) -> Task:
    probe = cells.sample(table.columns[name], 20_000)
    distinct = cells.encode(probe)[1]
    if len(distinct) == 2:
        return "binary"
    if not cells.looks_numeric(probe):
        return "multiclass"
    if {"true", "false"} & {label.lower() for label in distinct.to_pylist()} and len(distinct) <= MOST_NUMERIC_CLASSES:
        return "multiclass"  # such as true, false and mixed, of which two read as numbers
    values = cells.parse_numbers(distinct, table.decimal).values
    return "multiclass" if len(values) <= MOST_NUMERIC_CLASSES and np.all(values == np.rint(values)) else "regression"


def _one_hot_set(files: HostFiles, target: str) -> list[str]:
    """The target with other columns of 0 and 1, where every row has a 1 in exactly one of them."""
    train = files.train
    covered = _flags(train.columns[target])
    if covered is None or covered.all() or not covered.any():
        return []
    names, found = list(train.columns), {target}
    at = names.index(target)
    # The nearest first: a rare feature further off may also never meet the target.
    for place in sorted(range(len(names)), key=lambda place: (_is_in_test(files, names[place]), abs(place - at))):
        column = train.columns[names[place]]
        if place == at or is_fold_name(names[place]) or _fills_in(column[:_PROBE_ROWS], covered) is None:
            continue
        if (flags := _fills_in(column, covered)) is not None and flags.any():
            covered |= flags
            found.add(names[place])
    # Features that the test rows have too may settle the target, but they are not its other classes.
    are_features = not _is_in_test(files, target) and any(_is_in_test(files, name) for name in found)
    return [name for name in names if name in found] if covered.all() and len(found) > 1 and not are_features else []


def _is_in_test(files: HostFiles, name: str) -> bool:
    return bool(files.test and files.test.find(name))


def _flags(column: Column) -> Array | None:
    """Where the column is 1 or true, if it is otherwise 0 or false."""
    if len(column[:_PROBE_ROWS].unique()) > 2:
        return None
    positions = class_positions(column, ["0", "1"])
    return positions == 1 if positions.min() >= 0 else None


def _fills_in(column: Column, covered: Array) -> Array | None:
    """The column's flags, unless one falls on a row that is already covered."""
    flags = _flags(column)
    return None if flags is None or (flags & covered[: len(flags)]).any() else flags


def read_target(table: Table, name: str, task: Task, positive: str | None) -> tuple[Array, list[str]]:
    """The labels, as values or as positions among the classes, which are kept as typed."""
    if task == "regression":
        y = read_numbers(table, name)
        require_labels(table, name, ~(np.abs(y) < LARGEST))
        return y, []
    codes, distinct = cells.encode(table.columns[name])
    limits.check_classes(len(distinct))
    labels = distinct.to_pylist()
    # `NA` may be a class, but not among numbers, nor as a third class of two.
    proper = [label for label in labels if label.lower() not in cells.MISSING]
    strict = all(as_number(label) is not None for label in proper) or (task == "binary" and len(proper) >= 2)
    require_labels(table, name, np.array([not label or (strict and label not in proper) for label in labels])[codes])
    classes = _classes(labels, np.bincount(codes), task)
    if len(classes) < 2 or (len(classes) == 2) != (task == "binary"):
        cure = {1: "A competition needs at least two.", 2: "Choose the task binary."}
        message = (
            f"The task is {task}, but {quoted([name])} in {table.name} has {counted(len(classes), 'label')}: "
            f"{quoted(classes)}. {cure.get(len(classes), 'Choose the task multiclass, or mend the labels.')}"
        )
        raise Refusal([Problem("wrong_class_count", message, len(classes), examples(classes))])
    classes = classes if positive is None else _with_positive_last(classes, positive)
    return class_positions(table.columns[name], classes), classes


def _classes(labels: Sequence[str], counts: Array, task: Task) -> list[str]:
    """`1` and `1.0` are one class, under its commoner spelling. So are `Yes` and `yes` where only two may be."""
    merge = len(labels) > 2 and (task == "binary" or all(as_number(label) is not None for label in labels))
    spelling = {loose_label(labels[at]) if merge else labels[at]: labels[at] for at in np.argsort(counts)}
    return sort_labels(spelling.values())


def _with_positive_last(classes: list[str], positive: str) -> list[str]:
    at = class_finder(classes)(positive)
    if at < 0 or len(classes) != 2:
        message = f"The positive class is {quoted([positive])}. Name one of a binary task's labels: {quoted(classes)}."
        raise Refusal.of("unknown_positive_class", message)
    return [classes[1 - at], classes[at]]


def require_labels(table: Table, name: str, missing: Array) -> None:
    if len(lines := np.flatnonzero(missing) + 1):
        message = (
            f"{table.name} has an empty label under {quoted([name])} in {counted(len(lines), 'row')}, first in row "
            f"{lines[0]:,}. Fill those in, or remove the rows."
        )
        raise Refusal([Problem("empty_labels", message, len(lines), examples(lines))])
