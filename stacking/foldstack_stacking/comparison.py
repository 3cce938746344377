"""Whether two sets of predictions of the same rows differ by more than noise."""

import math
from dataclasses import dataclass

import numpy as np

from .metrics import Metric
from .truth import Array

JACKKNIFE_BLOCKS = 20


@dataclass(frozen=True)
class Difference:
    """A difference of scores with its 95% interval."""

    value: float
    low: float
    high: float
    within_noise: bool


class PairedTest:
    """Compares predictions of one set of rows. Rows of one group count as one observation.

    A score's sampling noise is written as one term per observation, so that comparing many
    predictions with one costs a single pass over each.
    """

    def __init__(self, metric: Metric, y: Array, groups: Array | None = None) -> None:
        self.metric, self.y = metric, np.asarray(y)
        self.units = None if groups is None else np.unique(groups, return_inverse=True)[1]
        if metric.influence is None:
            units = np.arange(len(y)) if self.units is None else self.units
            self.units = (np.random.default_rng(0).permutation(units.max() + 1) % JACKKNIFE_BLOCKS)[units]

    def measure(self, predictions: Array) -> tuple[float, Array]:
        """The score, and centred terms whose sum varies as the score does."""
        predictions = np.asarray(predictions, dtype=np.float64)
        score = self.metric.score(self.y, predictions)
        if self.metric.influence is None:
            return score, self._jackknife(predictions)
        terms = self.metric.influence(self.y, predictions)
        terms = (terms - terms.mean()) / len(terms)
        return score, terms if self.units is None else np.bincount(self.units, terms)

    def _jackknife(self, predictions: Array) -> Array:
        assert self.units is not None
        kept = (self.units != block for block in range(self.units.max() + 1))
        scores = np.array([self.metric.score(self.y[rows], predictions[rows]) for rows in kept])
        return (scores.mean() - scores) * (len(scores) - 1) / len(scores)

    @staticmethod
    def difference(a: tuple[float, Array], b: tuple[float, Array]) -> Difference:
        """Compare two results of `measure`."""
        value = a[0] - b[0]
        margin = margin_of_error(a[1] - b[1])
        return Difference(value, value - margin, value + margin, within_noise=not abs(value) > margin)


def margin_of_error(terms: Array) -> float:
    """Half the 95% interval of a sum of independent centred terms; infinite where they cannot tell."""
    freedom, squares = len(terms) - 1, float(terms @ terms)
    if freedom < 1 or not math.isfinite(squares):
        return math.inf
    # Student's quantile by its series in 1 / freedom, which keeps SciPy out of the web process.
    quantile = 1.96 + 2.372 / freedom + 2.823 / freedom**2 + 2.556 / freedom**3 + 1.6 / freedom**4
    return quantile * math.sqrt(squares * len(terms) / freedom)


def paired_difference(metric: Metric, y: Array, a: Array, b: Array, groups: Array | None = None) -> Difference:
    """The score of `a` minus the score of `b`, in the metric's natural sign."""
    test = PairedTest(metric, y, groups)
    return test.difference(test.measure(a), test.measure(b))
