"""A host's files, each parsed once."""

from collections.abc import Iterable
from dataclasses import dataclass

from .tables import Hints, Source, Table, read_table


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
