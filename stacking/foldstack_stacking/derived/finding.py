"""What the checks return, and the small statistics that they share."""

from dataclasses import dataclass

import numpy as np

from ..truth import Array, Task

SAMPLE_ROWS = 500
FEWEST_ROWS = 20  # on fewer, an honest model meets an exact relation by luck
BEYOND_CHANCE = 4  # standard errors


@dataclass(frozen=True)
class Derived:
    what: str  # completes "The column holds ..."
    certain: bool = True  # otherwise the values allow both readings, and the contributor is asked


def sample_rows(task: Task, y: Array) -> Array:
    """Rows from all over the file. Each class gets the same room, so that a rare one is seen."""
    if task == "regression":
        return _spread(np.arange(len(y)), SAMPLE_ROWS)
    by_class = np.split(np.argsort(y, kind="stable"), np.cumsum(np.bincount(y))[:-1])
    return np.sort(np.concatenate([_spread(rows, max(SAMPLE_ROWS // len(by_class), 2)) for rows in by_class]))


def _spread(rows: Array, most: int) -> Array:
    return rows if len(rows) <= most else rows[np.linspace(0, len(rows) - 1, most).astype(int)]


def centred_ranks(values: Array) -> Array:
    """Ties share their mean rank, and NaN comes last. SciPy's would take longer to import than all this to run."""
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - counts / 2)[codes] - len(values) / 2


def cosine(first: Array, second: Array) -> float:
    """The correlation of two centred columns, or 0 where one is constant."""
    return float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second) or 1))


def rank_correlation(first: Array, second: Array) -> float:
    return cosine(centred_ranks(first), centred_ranks(second))


def chance(rows: int) -> float:
    """A correlation that unrelated columns of this length stay under."""
    return BEYOND_CHANCE / rows**0.5


def as_binary(y: Array, values: Array) -> tuple[Array, Array]:
    """Class columns as one yes-or-no question a row: about the true class, or on every other row about the next."""
    rows = np.arange(len(y))
    return 1 - rows % 2, values[rows, (y + rows % 2) % values.shape[1]]


def decisions(task: Task, values: Array) -> Array:
    return values.argmax(axis=1) if values.ndim == 2 else values > 0.5 if task == "binary" else values


def printed_step(values: Array) -> float:
    """The last decimal place that the values were rounded to, or 0 if they were not."""
    finite = values[np.isfinite(values)]
    return next((10.0**-places for places in range(9) if np.array_equal(finite.round(places), finite)), 0.0)
