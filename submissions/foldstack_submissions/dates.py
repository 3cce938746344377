"""Dates, in whichever one spelling a column uses."""

import contextlib
import warnings
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foldstack_stacking.truth import Array

from . import cells
from .cells import Column

_HAS_DATE = r"\d{1,4}[-/. ]+\w+[-/., ]+\d{1,4}|[A-Za-z]{3}\w* \d+,? \d{4}|^\d{4}-\d\d$"
_NAMED_MONTH = r"(?i)(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
# Such as 03/04/2024 or Wed 3.4.24: a day and a month as numbers, in either order, and then the year.
_YEAR_LAST = r"^\D*(?:\d+:[\d:]+\D+)?(?P<first>\d{1,2})[-/. ]+(?P<second>\d{1,2})[-/. ]+\d\d"


def date_readings(column: Column, day_first: bool | None = None) -> list[Array]:
    """Each way in which the whole column reads as dates: none, one, or both month first and day first.

    `day_first` settles a column that would read both ways. It never overrules what the cells prove.
    """
    if not _looks_like_dates(column):
        return []
    codes, distinct = cells.encode(column)
    texts = pc.if_else(cells.is_missing(distinct), pa.scalar(None, pa.string()), distinct).to_pylist()
    if iso := _read(texts, format="ISO8601"):
        return [iso[0][codes]]
    orders = _possible_orders(distinct)
    if orders is None:
        readings = _read(texts)
        if not readings and pc.all(pc.match_substring_regex(pa.array(texts, pa.string()), _NAMED_MONTH)).as_py():
            readings = _read(texts, format="mixed")  # a format taken from a first date in May wants whole names
    else:
        orders = [day_first] if day_first in orders else orders
        readings = [dates for order in orders for dates in _read(texts, dayfirst=order)]
    if len(readings) == 2 and np.array_equal(readings[0], readings[1], equal_nan=True):
        readings.pop()
    return [dates[codes] for dates in readings]


def is_day_first(column: Column) -> bool | None:
    """Whether the dates have the day before the month, or None if the column proves neither order."""
    if not _looks_like_dates(column) or _possible_orders(cells.as_text(cells.sample(column))) is None:
        return None
    orders = _possible_orders(cells.encode(column)[1])
    return orders[0] if orders and len(orders) == 1 else None


def _looks_like_dates(column: Column) -> bool:
    probe = cells.as_text(cells.sample(column))
    return bool(pc.all(pc.or_(pc.match_substring_regex(probe, _HAS_DATE), cells.is_missing(probe))).as_py())


def _possible_orders(text: Column) -> list[bool] | None:
    """The values of `dayfirst` that leave every month at most 12, or None where no date has an order to choose.

    pandas takes `dayfirst` as a mere preference, and with two-digit years overrules it cell by cell.
    """
    parts = pc.extract_regex(text, _YEAR_LAST).drop_null()
    if not len(parts):
        return None
    months = {False: pc.struct_field(parts, "first"), True: pc.struct_field(parts, "second")}
    return [order for order, month in months.items() if pc.max(month.cast(pa.int8())).as_py() <= 12]


def _read(texts: list[str | None], **style: Any) -> list[Array]:
    import pandas as pd

    with contextlib.suppress(ValueError, OverflowError), warnings.catch_warnings(action="ignore"):
        return [pd.to_datetime(texts, utc=True, **style).tz_localize(None).to_numpy("datetime64[us]")]
    return []
