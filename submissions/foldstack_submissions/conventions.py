"""How a competition's own files write each feature. A few new rows are often too few to show that themselves."""

from typing import Any

import numpy as np
import pyarrow.compute as pc

from foldstack_stacking.truth import Array

from . import cells
from .cells import Column
from .dates import is_day_first
from .formats.base import Table

_PERCENTAGE = r"\d\s*%$"
_FLAG = r"(?i)^(true|false)$"


def conventions_of(train: Table, test: Table | None = None) -> dict[str, Any]:
    """Plain JSON: the `decimal` mark, `day_first` for each date column that proves it, and the `percentages`."""
    day_first, percentages = {}, []
    for name, column in train.columns.items():
        twins = [column, test.columns[twin]] if test and (twin := test.find(name)) else [column]
        if proven := [order for order in map(is_day_first, filter(cells.is_text, twins)) if order is not None]:
            day_first[name] = proven[0]
        if has_percentages(column):
            percentages.append(name)
    return {"decimal": train.decimal, "day_first": day_first, "percentages": percentages}


def has_percentages(column: Column) -> bool:
    return _first_match(column, _PERCENTAGE) is not None


def foreign_cell(column: Column, trained_on: Array, *, percentages: bool) -> str | None:
    """A cell such as `True` or `12%` in a column that the training file fills with plain numbers, such as prices.

    Among other numbers such a cell gives itself away. In a file of one row, only the training file can tell.
    """
    if (flag := _first_match(column, _FLAG)) and not np.isin(trained_on[~np.isnan(trained_on)], (0, 1)).all():
        return flag
    percentage = None if percentages else _first_match(column, _PERCENTAGE)
    return percentage if percentage and (np.abs(trained_on) > 1).any() else None


def _first_match(column: Column, pattern: str) -> str | None:
    text = cells.as_text(cells.sample(column))
    matches = text.filter(pc.match_substring_regex(text, pattern))
    return matches[0].as_py() if len(matches) else None
