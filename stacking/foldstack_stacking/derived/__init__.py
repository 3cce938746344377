"""Recognising, by their values, columns that were computed from the true label and so are no predictions.

An honest model can be as near the label as it likes, so nearness is never the evidence. An exact relation is:
to the label alone, or to the label and another column.

Columns are shaped (rows,), or (rows, classes) for a set of class columns. Predicted classes are class positions.
"""

from .errors import find_errors
from .finding import Derived
from .labels import find_from_label
from .strangers import UNLIKE_TARGET, find_doubts

__all__ = ["UNLIKE_TARGET", "Derived", "find_doubts", "find_errors", "find_from_label"]
