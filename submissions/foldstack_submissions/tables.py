"""The one reader behind every upload: a file in any accepted format becomes a `Table`."""

from collections.abc import Collection
from typing import TYPE_CHECKING

from foldstack_stacking.problems import Refusal

from . import limits
from .features import to_frame, typed_columns
from .formats.base import Hints, Source, Table
from .formats.registry import read_any

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["Hints", "Source", "Table", "read_frame", "read_table"]


def read_table(source: Source, hints: Hints | None = None) -> Table:
    hints = hints or Hints()
    table = read_any(source, hints)
    limits.check_shape(source.name, table.n_rows, len(table.columns))
    if not table.n_rows:
        message = f"{source.name} has no rows under its header. Check the code that wrote it, and resend it."
        raise Refusal.of("no_rows", message)
    table.decimal = hints.decimal or table.decimal
    return table


def read_frame(source: Source, text: Collection[str] = ()) -> "pd.DataFrame":
    """A file as typed columns. Those named in `text`, such as the id, stay as they were typed."""
    table = read_table(source, Hints(names=text))
    kept = {table.find(name) for name in text}
    return to_frame(
        {name: table.text(name) if name in kept else typed_columns([(table, name)])[0] for name in table.columns}
    )
