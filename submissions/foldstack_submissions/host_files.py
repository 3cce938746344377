"""A host's files, each parsed once, and matched to one another."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from foldstack_stacking.problems import Refusal

from .cells import Column
from .names import is_fold_name, is_index_name
from .rows import Alignment, Wanted, align
from .tables import Hints, Source, Table, read_table
from .wording import quoted


@dataclass(frozen=True, eq=False)
class HostFiles:
    train: Table
    test: Table | None = None
    solution: Table | None = None
    folds: Table | None = None
    sample: Table | None = None

    @property
    def tables(self) -> list[Table]:
        return [table for table in (self.train, self.test, self.solution, self.folds, self.sample) if table]

    @property
    def has_test_rows(self) -> bool:
        return bool(self.test or self.solution or self.sample)


def align_with(table: Table, wanted: Wanted, owner: Table | None) -> Alignment:
    """Match a folds, solution or sample file to the rows of `owner`, which is the training or the test file.

    Where no id of the owner's own joins them, any other column that both have must agree with the order.
    """
    alignment = align(table, wanted)
    if owner is None or not table.has_header or (not alignment.by_position and all(map(owner.find, alignment.columns))):
        return alignment
    rows = alignment.of_lines(np.arange(owner.n_rows))
    for name in table.columns:
        twin = None if is_fold_name(name) or is_index_name(name) else owner.find(name)
        if twin and _is_reordering(table.text(name), owner.text(twin).take(rows)):
            message = (
                f"{quoted([name])} shows that {table.name} is not in the order of {owner.name}, and no id joins the "
                "two. Give both files the same id columns, or put their rows in the same order."
            )
            raise Refusal.of("partial_ids", message)
    return alignment


def _is_reordering(column: Column, other: Column) -> bool:
    return not column.equals(other) and column.sort().equals(other.sort())


def read_files(
    train: Source,
    test: Source | None = None,
    solution: Source | None = None,
    folds: Source | None = None,
    sample: Source | None = None,
    names: Iterable[str | None] = (),
) -> HostFiles:
    """`names` are columns that the host named, which help to find a header under a title."""
    known = [*filter(None, names), "id", "fold", "usage"]
    train_table = read_table(train, Hints(known))
    known += train_table.columns
    fold_table = read_table(folds, Hints(known, [train_table.n_rows])) if folds else None
    test_side: list[Table | None] = []
    for source in (test, solution, sample):
        # A file may lack a header. The first one's length shows that of the others.
        rows = [table.n_rows for table in test_side if table][:1]
        hints = Hints(known, rows, training_columns=list(train_table.columns) if source is test else ())
        test_side.append(read_table(source, hints) if source else None)
    test_table, solution_table, sample_table = test_side
    return HostFiles(train_table, test_table, solution_table, fold_table, sample_table)
