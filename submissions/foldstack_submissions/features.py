"""Giving feature columns their types."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foldstack_stacking.truth import Array

from . import cells
from .cells import Column
from .conventions import foreign_cell, has_percentages
from .dates import date_readings, is_day_first
from .formats.base import Table

if TYPE_CHECKING:
    import pandas as pd

Place = tuple[Table, str]


def typed_columns(places: Sequence[Place]) -> list[Column]:
    """One feature as it appears in several tables, given one type in all: numbers, times or text."""
    columns = [table.columns[name] for table, name in places]
    if not cells.is_text(columns[0]) and len({column.type for column in columns}) == 1:
        return columns
    if all(_is_numeric(*place) for place in places) and not _mixes_notations(places):
        return [_numbers(*place) for place in places]
    if dates := _dates(columns):
        return [pa.chunked_array([pa.array(moments, from_pandas=True)]) for moments in dates]
    return [feature_text(*place) for place in places]


def _mixes_notations(places: Sequence[Place]) -> bool:
    """Whether a later table has, say, only percentages where the first has prices."""
    (train, name), *others = places
    values, percentages = train.numbers(name).values, has_percentages(train.columns[name])
    return any(foreign_cell(table.columns[twin], values, percentages=percentages) for table, twin in others)


def _dates(columns: Sequence[Column]) -> list[Array]:
    """Each table may spell them in its own way. One that reads both day first and month first follows the others."""
    readings = [date_readings(column) for column in columns]
    if any(len(found) > 1 for found in readings):
        proven = {is_day_first(column) for column in columns} - {None}
        readings = [date_readings(column, *proven) for column in columns] if len(proven) == 1 else readings
    return [found[0] for found in readings] if all(len(found) == 1 for found in readings) else []


def feature_text(table: Table, name: str) -> Column:
    """`NA` may be Namibia, so among text only an empty cell is a gap."""
    text = pc.utf8_normalize(table.text(name), "NFC")
    return pc.if_else(pc.equal(text, ""), None, text)


def _is_numeric(table: Table, name: str) -> bool:
    if not cells.looks_numeric(table.columns[name]):
        return False
    numbers = table.numbers(name)
    return not len(numbers.wrong) and numbers.ambiguous is None


def is_meant_as_text(column: Column) -> bool:
    return not cells.looks_numeric(column) and not date_readings(cells.sample(column))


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
