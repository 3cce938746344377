"""Dates, in whichever one spelling a column uses."""

import contextlib
import warnings

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foldstack_stacking.truth import Array

from . import cells
from .cells import Column

_HAS_DATE = r"\d{1,4}[-/. ]+\w+[-/., ]+\d{1,4}|[A-Za-z]{3}\w* \d+,? \d{4}|^\d{4}-\d\d$"


def date_readings(column: Column) -> list[Array]:
    """Each way in which the whole column reads as dates: none, one, or both day first and month first."""
    import pandas as pd

    probe = cells.as_text(cells.sample(column))
    if not pc.all(pc.or_(pc.match_substring_regex(probe, _HAS_DATE), cells.is_missing(probe))).as_py():
        return []
    codes, distinct = cells.encode(column)
    texts = pc.if_else(cells.is_missing(distinct), pa.scalar(None, pa.string()), distinct).to_pylist()
    readings: list[Array] = []
    for style in ({"format": "ISO8601"}, {"dayfirst": False}, {"dayfirst": True}):
        with contextlib.suppress(ValueError, OverflowError), warnings.catch_warnings(action="ignore"):
            dates = pd.to_datetime(texts, utc=True, **style).tz_localize(None).to_numpy("datetime64[us]")[codes]
            if "format" in style:
                return [dates]
            if not any(np.array_equal(dates, known, equal_nan=True) for known in readings):
                readings.append(dates)
    return readings
