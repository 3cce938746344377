"""The labels in a host's files: the training target, and the solution."""

import math
from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc

from foldstack_stacking.problems import Problem, Refusal
from foldstack_stacking.truth import Array, HiddenLabels, Task

from . import cells, limits
from .class_columns import class_groups
from .labels import as_number, class_finder, class_positions, loose_label, sort_labels
from .layout import Layout
from .rows import Wanted, align, index_columns
from .tables import Table
from .values import LARGEST, read_numbers
from .wording import EXAMPLES, counted, examples, quoted

USAGES = ("Public", "Private", "Ignored")


def read_target(table: Table, name: str, task: Task, positive: str | None) -> tuple[Array, list[str]]:
    """The labels, as values or as positions among the classes, which are kept as typed."""
    if task == "regression":
        y = read_numbers(table, name)
        _require_labels(table, name, ~(np.abs(y) < LARGEST))
        return y, []
    codes, distinct = cells.encode(table.columns[name])
    limits.check_classes(len(distinct))
    labels = distinct.to_pylist()
    # `NA` may be a class, but not among numbers, nor as a third class of two.
    proper = [label for label in labels if label.lower() not in cells.MISSING]
    strict = all(as_number(label) is not None for label in proper) or (task == "binary" and len(proper) >= 2)
    _require_labels(table, name, np.array([not label or (strict and label not in proper) for label in labels])[codes])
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


def _require_labels(table: Table, name: str, missing: Array) -> None:
    if len(lines := np.flatnonzero(missing) + 1):
        message = (
            f"{table.name} has an empty label under {quoted([name])} in {counted(len(lines), 'row')}, first in row "
            f"{lines[0]:,}. Fill those in, or remove the rows."
        )
        raise Refusal([Problem("empty_labels", message, len(lines), examples(lines))])


def read_solution(
    table: Table, layout: Layout, wanted: Wanted, public_fraction: float, secret_seed: int
) -> tuple[HiddenLabels, HiddenLabels]:
    """The public and the private labels."""
    alignment = align(table, wanted)
    usage_column = table.find("Usage")
    if usage_column:
        usage = _known(table, usage_column, USAGES, np.ones(table.n_rows, bool), "unknown_usage")
    else:  # the labels have no say in it
        drawn = np.random.default_rng(secret_seed).permutation(table.n_rows)
        usage = alignment.of_lines((drawn >= math.ceil(public_fraction * table.n_rows)).astype(np.intp))
    keys = {alignment.column, usage_column, *index_columns(table, wanted)}
    y = _solution_labels(table, [name for name in table.columns if name not in keys], layout, usage < 2)
    y, usage = alignment.arrange(y, gap=0), alignment.arrange(usage, gap=2)
    public, private = (HiddenLabels(np.flatnonzero(usage == at), y[usage == at]) for at in (0, 1))
    _require_scorable(table, layout, public, "public")
    if len(private.rows):
        _require_scorable(table, layout, private, "private")
    return public, private


def _solution_labels(table: Table, columns: list[str], layout: Layout, counted_rows: Array) -> Array:
    if layout.classes and not table.find(layout.target_column) and (one_hot := class_groups(columns, layout.classes)):
        return np.column_stack([read_numbers(table, name) for name in one_hot[0].columns]).argmax(axis=1)
    name = columns[0] if len(columns) == 1 else table.require(layout.target_column, "the target")
    if layout.classes:
        return _known(table, name, layout.classes, counted_rows, "unknown_labels")
    y = read_numbers(table, name)
    _require_labels(table, name, counted_rows & ~(np.abs(y) < LARGEST))
    return y


def _known(table: Table, name: str, allowed: Sequence[str], counted_rows: Array, code: str) -> Array:
    positions = class_positions(table.columns[name], allowed)
    if len(lines := np.flatnonzero(counted_rows & (positions < 0))):
        shown = examples(pc.unique(table.text(name).take(lines))[:EXAMPLES].to_pylist())
        message = (
            f"{table.name} has {quoted(shown)} under {quoted([name])} in {counted(len(lines), 'row')}, first in row "
            f"{lines[0] + 1:,}. Use one of {quoted(allowed)}."
        )
        raise Refusal([Problem(code, message, len(lines), shown)])
    return positions


def _require_scorable(table: Table, layout: Layout, labels: HiddenLabels, part: str) -> None:
    shape = (len(labels.y), len(layout.classes)) if layout.truth.task == "multiclass" else len(labels.y)
    if not math.isfinite(layout.metric.score(labels.y, np.full(shape, 0.5))):
        message = (
            f"{layout.metric.label} cannot be worked out on the {counted(len(labels.y), f'{part} row')} of "
            f"{table.name}. Add a Usage column that gives that part more rows, with every class among them."
        )
        raise Refusal.of("unscorable_solution", message)
