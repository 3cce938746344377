"""The test rows' labels, and their split into public and private rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from foldstack_stacking.problems import Problem, Refusal
from foldstack_stacking.truth import Array, HiddenLabels

from . import cells
from .class_columns import class_groups
from .host_files import HostFiles, align_with
from .imported_folds import read_times
from .labels import class_positions
from .layout import Layout
from .rows import Alignment, Wanted, key_columns
from .tables import Table
from .targets import require_labels
from .values import LARGEST, read_numbers
from .wording import EXAMPLES, counted, examples, quoted

USAGES = ("Public", "Private", "Ignored")
PUBLIC, PRIVATE, IGNORED = range(3)


@dataclass(frozen=True, eq=False)
class Solution:
    """Each array has a value for every test row, in the host's order."""

    y: Array
    usage: Array  # PUBLIC, PRIVATE or IGNORED
    groups: Array | None
    times: Array | None
    notes: list[Problem]

    @property
    def counted(self) -> Array:
        return self.usage != IGNORED

    def part(self, usage: int, order: Array | None = None) -> HiddenLabels:
        """The public or the private labels, once the rows are put in `order`."""
        places = np.arange(len(self.y)) if order is None else order
        rows = np.flatnonzero(self.usage[places] == usage)
        return HiddenLabels(rows, self.y[places[rows]])


def read_solution(
    files: HostFiles,
    layout: Layout,
    wanted: Wanted,
    *,
    public_fraction: float,
    secret_seed: int,
    group_column: str | None,
    time_column: str | None,
) -> Solution:
    table = files.solution
    assert table is not None
    alignment = align_with(table, wanted, files.test)
    groups = _test_groups(files, alignment, group_column)
    usage_column = table.find("Usage")
    if usage_column:
        usage = _known(table, usage_column, USAGES, np.ones(table.n_rows, bool), "unknown_usage")
    else:
        usage = alignment.of_lines(_draw_usage(table.n_rows, groups, public_fraction, secret_seed))
    others = {usage_column, table.find(group_column), table.find(time_column), *key_columns(table, alignment)}
    y = _solution_labels(table, [name for name in table.columns if name not in others], layout, usage != IGNORED)
    y, usage = alignment.arrange(y, gap=0), alignment.arrange(usage, gap=IGNORED)
    notes = _notes(table, usage, groups, group_column)
    solution = Solution(y, usage, groups, _test_times(files.test, time_column), notes)
    _require_scorable(table, layout, solution.part(PUBLIC), "public")
    if (usage == PRIVATE).any():
        _require_scorable(table, layout, solution.part(PRIVATE), "private")
    return solution


def _test_groups(files: HostFiles, alignment: Alignment, column: str | None) -> Array | None:
    if files.test and (name := files.test.find(column)):
        return cells.encode(files.test.columns[name])[0]
    if files.solution and (name := files.solution.find(column)):
        return alignment.arrange(cells.encode(files.solution.columns[name])[0], gap=0)
    return None


def _test_times(test: Table | None, column: str | None) -> Array | None:
    """They only explain the rows' order, so times that cannot be read are as good as none."""
    try:
        return read_times(test, name) if test and (name := test.find(column)) else None
    except Refusal:
        return None


def _draw_usage(n_rows: int, groups: Array | None, public_fraction: float, secret_seed: int) -> Array:
    """Whole groups, drawn until they hold the public share of the rows. The labels have no say in it."""
    groups = np.arange(n_rows) if groups is None else groups
    sizes = np.bincount(groups)
    turn = np.random.default_rng(secret_seed).permutation(len(sizes))
    rows_so_far = np.cumsum(sizes[np.argsort(turn)])
    # The count of groups that comes nearest to the share, with one left over to be private.
    n_public = np.abs(rows_so_far[: max(1, len(sizes) - 1)] - math.ceil(public_fraction * n_rows)).argmin() + 1
    return np.where(turn[groups] < n_public, PUBLIC, PRIVATE)


def _notes(table: Table, usage: Array, groups: Array | None, group_column: str | None) -> list[Problem]:
    notes = []
    if not (usage == PRIVATE).any():
        cure = "mark some Private or remove the Usage column" if table.find("Usage") else "add test rows or groups"
        message = (
            f"{table.name} has no Private rows, so the public ranking will be the final one, and teams can overfit "
            f"it. To keep rows back, {cure}, and create the competition again."
        )
        notes.append(Problem("no_private_rows", message))
    if group_column and groups is None and not table.find("Usage"):
        message = (
            f"Neither the test file nor {table.name} has {quoted([group_column])}, so a group may have both public and "
            "private rows. Add that column to one of them, and create the competition again."
        )
        notes.append(Problem("test_groups_unknown", message))
    if groups is not None and (torn := len(np.intersect1d(groups[usage == PUBLIC], groups[usage == PRIVATE]))):
        message = (
            f"The Usage column of {table.name} gives {counted(torn, 'group')} of {quoted([group_column])} both public "
            "and private rows, so public scores will tell of private labels. Give each group one Usage, or remove "
            "the column, and create the competition again."
        )
        notes.append(Problem("usage_splits_groups", message, torn))
    return notes


def _solution_labels(table: Table, columns: list[str], layout: Layout, counted_rows: Array) -> Array:
    if layout.classes and not table.find(layout.target_column) and (one_hot := class_groups(columns, layout.classes)):
        return np.column_stack([read_numbers(table, name) for name in one_hot[0].columns]).argmax(axis=1)
    name = columns[0] if len(columns) == 1 else table.require(layout.target_column, "the target")
    if layout.classes:
        return _known(table, name, layout.classes, counted_rows, "unknown_labels")
    y = read_numbers(table, name)
    require_labels(table, name, counted_rows & ~(np.abs(y) < LARGEST))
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
    y = np.unique(labels.y)  # whether a score exists depends only on which labels occur
    shape = (len(y), len(layout.classes)) if layout.truth.task == "multiclass" else len(y)
    if not math.isfinite(layout.metric.score(y, np.full(shape, 0.5))):
        message = (
            f"{layout.metric.label} cannot be worked out on the {counted(len(labels.y), f'{part} row')} of "
            f"{table.name}. Add a Usage column that gives that part more rows, with every class among them."
        )
        raise Refusal.of("unscorable_solution", message)
