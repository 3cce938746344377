"""Giving feature columns their types."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from . import cells
from .cells import Column
from .dates import date_readings
from .formats.base import Table

if TYPE_CHECKING:
    import pandas as pd

Place = tuple[Table, str]


def typed_columns(places: Sequence[Place]) -> list[Column]:
    """One feature as it appears in several tables, given one type in all: numbers, times or text."""
    columns = [table.columns[name] for table, name in places]
    if not cells.is_text(columns[0]) and len({column.type for column in columns}) == 1:
        return columns
    if all(_is_numeric(*place) for place in places):
        return [_numbers(*place) for place in places]
    dates = [date_readings(column) for column in columns]
    if all(len(readings) == 1 for readings in dates):
        return [pa.chunked_array([pa.array(readings[0], from_pandas=True)]) for readings in dates]
    return [_without_gaps(pc.utf8_normalize(table.text(name), "NFC")) for table, name in places]


def _without_gaps(text: Column) -> Column:
    """`NA` may be Namibia, so among text only an empty cell is a gap."""
    return pc.if_else(pc.equal(text, ""), None, text)


def _is_numeric(table: Table, name: str) -> bool:
    if not cells.looks_numeric(table.columns[name]):
        return False
    numbers = table.numbers(name)
    return not len(numbers.wrong) and numbers.ambiguous is None


def is_spoilt(table: Table, name: str) -> bool:
    """Whether a column that was meant as numbers or dates can only be read as text."""
    column = table.columns[name]
    return not _is_numeric(table, name) if cells.looks_numeric(column) else len(date_readings(column)) > 1


def _numbers(table: Table, name: str) -> Column:
    values = table.numbers(name).values
    whole = np.all((np.rint(values) == values) & (np.abs(values) < 2**53))
    return pa.chunked_array([pa.array(values.astype(np.int64) if whole else values, from_pandas=True)])


def clean_column(table: Table, name: str) -> Column:
    """A column for download: as typed, except for numbers that only their own locale could read."""
    column = table.columns[name]
    if not cells.is_text(column) or not _is_numeric(table, name):
        return column
    local = "[^0-9eE+-]" if table.decimal == "," else "[^0-9A-Za-z.+-]"
    return _numbers(table, name) if pc.any(pc.match_substring_regex(column, local)).as_py() else column


def to_frame(columns: Mapping[str, Column]) -> "pd.DataFrame":
    return pa.table(dict(columns)).to_pandas()
