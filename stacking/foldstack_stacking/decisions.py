"""Turning probabilities into labels, with the thresholds that suit a label metric."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from . import formulas
from .metrics import Metric
from .space import evenly
from .storage import Stored
from .truth import Array

CUT_CANDIDATES = 200
SMOOTHING = np.array([1, 2, 3, 4, 3, 2, 1]) / 16
MAX_CELLS = 300_000
MAX_TUNED_CLASSES = 20
PRIOR_POWERS = (0.25, 0.5, 0.75, 1.0)
NUDGES = (0.5, 2.0, 0.75, 1.33)


@dataclass(eq=False)
class Decision(Stored):
    """Either cut points on the expected class, or a factor on each class's probability. Neither: the likeliest."""

    cuts: Array | None = None
    factors: Array | None = None

    def labels(self, predictions: Array) -> Array:
        if self.cuts is not None:
            return np.searchsorted(self.cuts, _expected_class(predictions))
        return formulas.decide(predictions if self.factors is None else predictions * self.factors)

    def apply(self, predictions: Array) -> Array:
        """The decisions in the predictions' own shape: 0 or 1, or one-hot. Rows with no prediction stay NaN."""
        labels = self.labels(predictions)
        decided = labels if predictions.ndim == 1 else labels[:, None] == np.arange(predictions.shape[1])
        return np.where(np.isnan(predictions), np.nan, decided)

    @classmethod
    def tune(cls, metric: Metric, y: Array, predictions: Array, rows: Array | None = None) -> Self:
        """The best rule on `rows`, or on all. A rule displaces a plainer one only by more than chance would."""
        rows = evenly(np.arange(len(y)) if rows is None else rows, max(5_000, MAX_CELLS // predictions[0].size))
        sample = predictions[rows].astype(np.float64, copy=False)
        if are_labels(sample):
            return cls()
        search = _Search(metric, y[rows], sample)
        if predictions.ndim == 1 or metric.name == "qwk":
            search.offer(Decision(cuts=search.best_cuts()))
        else:
            search.try_factors()
        return cls(search.best.cuts, search.best.factors)


def are_labels(predictions: Array) -> bool:
    """Whether every value is 0 or 1. Such predictions are decided already, and no rule overturns them."""
    return all(((part == 0) | (part == 1)).all() for part in (predictions[:100], predictions))


def best_constant_label(metric: Metric, y: Array, width: int) -> Array:
    """The one class to give every row, as 0 or 1, or one-hot over `width` classes."""
    assert metric.of_confusion is not None
    counts = np.bincount(y, minlength=max(2, width))
    # Every label metric is best served by the commonest class, or else by the positive one.
    candidates = np.eye(len(counts))[[int(counts.argmax()), -1]]
    best = candidates[np.nan_to_num(metric.of_confusion(counts[:, None] * candidates[:, None])).argmax()]
    return best if width > 1 else np.asarray(best[1])


def _expected_class(predictions: Array) -> Array:
    return predictions if predictions.ndim == 1 else predictions @ np.arange(predictions.shape[1])


class _Search:
    def __init__(self, metric: Metric, y: Array, predictions: Array) -> None:
        assert metric.of_confusion is not None
        self.of_confusion, self.y, self.predictions = metric.of_confusion, y, predictions
        self.n_classes = max(2, predictions[0].size)
        self.best = Decision()
        self.labels = self.best.labels(predictions)
        self.score = self._score(self.labels)

    def _score(self, labels: Array) -> float:
        return float(self.of_confusion(formulas.confusion(self.y, labels, self.n_classes)))

    def offer(self, rule: Decision) -> None:
        labels = rule.labels(self.predictions)
        score = self._score(labels)
        by_chance = np.sqrt(np.count_nonzero(labels != self.labels)) / len(labels)
        if score > self.score + 1.5 * by_chance:
            self.best, self.labels, self.score = rule, labels, score

    def try_factors(self) -> None:
        frequency = np.bincount(self.y, minlength=self.n_classes) + 1.0
        for power in PRIOR_POWERS:
            self.offer(Decision(factors=frequency**-power))
        for label in range(self.n_classes if self.n_classes <= MAX_TUNED_CLASSES else 0):
            for nudge in NUDGES:
                factors = np.ones(self.n_classes) if self.best.factors is None else self.best.factors.copy()
                factors[label] *= nudge
                self.offer(Decision(factors=factors))

    def best_cuts(self) -> Array:
        """Move one cut at a time to the peak of the smoothed score, from cuts that match the class shares."""
        expected = _expected_class(self.predictions)
        # Candidates follow each class's own predictions, so that a rare class gets as many as a common one.
        levels = np.linspace(0, 1, max(3, CUT_CANDIDATES // self.n_classes))
        marks = np.unique([np.quantile(expected[self.y == label], levels) for label in np.unique(self.y)])
        grid = np.concatenate([[marks[0] - 1], (marks[1:] + marks[:-1]) / 2, [marks[-1] + 1]])
        cells = np.searchsorted(grid, expected) * self.n_classes + self.y
        below = np.bincount(cells, minlength=len(grid) * self.n_classes).reshape(len(grid), -1).cumsum(axis=0)
        at = np.searchsorted(below.sum(axis=1), np.cumsum(below[-1])[:-1])
        for cut in list(range(len(at) if self.n_classes <= MAX_TUNED_CLASSES else 0)) * 2:
            low, high = at[cut - 1] if cut else 0, at[cut + 1] if cut + 1 < len(at) else len(grid) - 1
            trials = np.tile(np.concatenate([[0], at, [len(grid) - 1]]), (high - low + 1, 1))
            trials[:, cut + 1] = np.arange(low, high + 1)
            scores = np.nan_to_num(self.of_confusion(np.diff(below[trials], axis=1).swapaxes(1, 2).astype(float)))
            if len(scores) > 3 * len(SMOOTHING):
                scores = np.convolve(np.pad(scores, len(SMOOTHING) // 2, "edge"), SMOOTHING, "valid")
            at[cut] = low + scores.argmax()
        return grid[at]
