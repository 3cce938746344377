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


def date_readings(column: Column) -> list[Array]:
    """Each way in which the whole column reads as dates: none, one, or both day first and month first."""
    probe = cells.as_text(cells.sample(column))
    if not pc.all(pc.or_(pc.match_substring_regex(probe, _HAS_DATE), cells.is_missing(probe))).as_py():
        return []
    codes, distinct = cells.encode(column)
    texts = pc.if_else(cells.is_missing(distinct), pa.scalar(None, pa.string()), distinct).to_pylist()
    readings = _read(texts, format="ISO8601") or _read(texts, dayfirst=False) + _read(texts, dayfirst=True)
    if not readings and pc.all(pc.match_substring_regex(pa.array(texts, pa.string()), _NAMED_MONTH)).as_py():
        readings = _read(texts, format="mixed")  # a format taken from a first date in May wants whole names
    if len(readings) == 2 and np.array_equal(readings[0], readings[1], equal_nan=True):
        readings.pop()
    return [dates[codes] for dates in readings]


def _read(texts: list[str | None], **style: Any) -> list[Array]:
    import pandas as pd

    with contextlib.suppress(ValueError, OverflowError), warnings.catch_warnings(action="ignore"):
        return [pd.to_datetime(texts, utc=True, **style).tz_localize(None).to_numpy("datetime64[us]")]
    return []
