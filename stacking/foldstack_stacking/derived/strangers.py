"""Columns of a wide file that may be no model, though no exact relation proves it."""

from collections.abc import Mapping

import numpy as np

from ..truth import Array, Task
from .finding import FEWEST_ROWS, Derived, as_binary, chance, decisions, rank_correlation

MOST_ROWS = 20_000  # enough to see a weak model's skill
ORDINARY_ERROR_RATE = 0.05  # beside models that err this often, one that never does is worth a question
UNLIKE_TARGET = "values that do not follow the target"


def find_doubts(task: Task, y: Array, columns: Mapping[str, Array]) -> dict[str, Derived]:
    """Each is a question for the contributor. A lone column raises none: it was sent as the model."""
    if len(columns) < 2 or len(y) < FEWEST_ROWS:
        return {}
    every = slice(None, None, len(y) // MOST_ROWS + 1)
    complete = {name: values for name, values in columns.items() if np.isfinite(values).all()}
    unlike = [name for name, values in complete.items() if _is_unlike_target(task, y[every], values[every])]
    doubts = dict.fromkeys(unlike, UNLIKE_TARGET)
    if task != "regression":
        models = {name: values for name, values in complete.items() if name not in unlike}
        telling = {name: what for name, values in models.items() if (what := _gives_label_away(y, values))}
        rates = [np.mean(decisions(task, values) != y) for name, values in models.items() if name not in telling]
        if rates and np.median(rates) > min(ORDINARY_ERROR_RATE, (1 - np.bincount(y).max() / len(y)) / 4):
            doubts |= telling
    return {name: Derived(what, certain=False) for name, what in doubts.items()}


def _is_unlike_target(task: Task, y: Array, values: Array) -> bool:
    """Clearly worse than a constant, and not for the reasons that a biased or overconfident model is."""
    if task == "multiclass" and values.ndim == 1:
        return bool(np.mean(values == y) < np.bincount(y).max() / len(y) / 2)
    y, values = as_binary(y, values) if values.ndim == 2 else (y, values)
    if np.mean((values - y) ** 2) < 1.1 * y.var():
        return False
    elsewhere = task == "regression" and abs(np.median(values) - np.median(y)) > y.std()
    return elsewhere or abs(rank_correlation(y, values)) < chance(len(y)) / 2


def _gives_label_away(y: Array, values: Array) -> str | None:
    if values.ndim == 1:
        distinct, codes = np.unique(values, return_inverse=True)
        label_of = np.zeros(len(distinct), y.dtype)
        label_of[codes] = y
        if 10 * len(distinct) <= len(y) and not (distinct % 1).any() and np.array_equal(label_of[codes], y):
            return "groups that each lie within one true class"
        if y.max() > 1:
            return None
        cut = (values[y == 0].max(initial=-np.inf) + values[y == 1].min(initial=np.inf)) / 2
        margins = np.where(y == 1, values - cut, cut - values)
    else:
        second, best = np.partition(values, -2, axis=1)[:, -2:].T
        margins = np.where(values[np.arange(len(y)), y] == best, best - second, -1)
    # A model that is never wrong keeps clear of the boundary. The quantity that was cut into classes runs across it.
    close_calls = np.count_nonzero(margins < 0.1 * np.quantile(margins, 0.9))
    if margins.min() >= 0 and close_calls >= max(FEWEST_ROWS / 2, 0.03 * len(y)):
        return "what the label was taken from: it is never wrong, however close the call"
    return None
