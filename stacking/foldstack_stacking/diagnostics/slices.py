"""Cutting rows into slices that a person can name."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from ..truth import Array
from .sample import quantile_bins

if TYPE_CHECKING:
    import pandas as pd

Slice = tuple[str, Array]  # a description, and positions
RANGES = 5
CATEGORIES = 30
LONGEST_VALUE = 60


def _number(value: Any) -> str:
    return f"{value:,.0f}" if abs(value) >= 10_000 else f"{value:.4g}"


def ranges(values: Array, write: Callable[[Any], str] = _number) -> Iterator[Slice]:
    for part in quantile_bins(values, RANGES):
        low, high = write(values[part[0]]), write(values[part[-1]])
        yield (low if low == high else f"{low} to {high}"), part


def feature_slices(column: "pd.Series") -> Iterator[Slice]:
    """Ranges of a number or a date, or the commonest categories; and the gaps."""
    missing = column.isna().to_numpy()
    present, column = np.flatnonzero(~missing), column[~missing]
    if column.dtype.kind in "iuf":
        slices = ranges(column.to_numpy(dtype=np.float64))
    elif column.dtype.kind == "M":
        slices = ranges(column.to_numpy(dtype="datetime64[D]"), str)
    else:
        slices = _categories(column)
    yield from ((label, present[part]) for label, part in slices)
    yield "missing", np.flatnonzero(missing)


def _categories(column: "pd.Series") -> Iterator[Slice]:
    codes, values = column.astype(str).factorize()
    for code in np.argsort(-np.bincount(codes), kind="stable")[:CATEGORIES]:
        yield values[code][:LONGEST_VALUE], np.flatnonzero(codes == code)
