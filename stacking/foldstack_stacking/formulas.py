"""The arithmetic behind the metrics, in NumPy alone. A formula that the labels leave undefined gives NaN."""

import math
from collections.abc import Callable

import numpy as np

from .truth import Array

EPSILON = float(np.finfo(np.float64).eps)


def squared_errors(y: Array, predictions: Array) -> Array:
    errors = np.subtract(predictions, y, dtype=np.float64)
    return np.square(errors, out=errors)


def absolute_errors(y: Array, predictions: Array) -> Array:
    return np.abs(predictions - y)


def log_values(values: Array) -> Array:
    """log(1 + x), where a value outside the logarithm's domain counts as zero."""
    return np.log1p(np.where(values > -1, values, 0))


def squared_log_errors(y: Array, predictions: Array) -> Array:
    return squared_errors(log_values(y), log_values(predictions))


def explained_variance_terms(y: Array, predictions: Array) -> Array:
    """Row terms whose mean is R2. Constant labels give 1 for a perfect fit and else 0, as in scikit-learn."""
    errors, variance = squared_errors(y, predictions), y.var()
    return 1 - errors / variance if variance > 0 else np.full(len(y), float(not errors.any()))


def are_probabilities(values: Array) -> bool:
    """Whether they lie from 0 to 1, but for rounding."""
    return bool(values.min(initial=0) > -1e-4 and values.max(initial=0) < 1 + 1e-4)


def true_class_probability(y: Array, predictions: Array) -> Array:
    if predictions.ndim == 1:
        return np.where(y == 1, predictions, 1 - predictions)
    return predictions[np.arange(len(y)), y.astype(np.intp, copy=False)]


def log_losses(y: Array, predictions: Array) -> Array:
    return -np.log(np.clip(true_class_probability(y, predictions), EPSILON, 1 - EPSILON))


def brier_losses(y: Array, predictions: Array) -> Array:
    if predictions.ndim == 1:
        return squared_errors(y, predictions)
    return np.einsum("ij,ij->i", predictions, predictions) - 2 * true_class_probability(y, predictions) + 1


def decide(predictions: Array) -> Array:
    """The class index of each row: the likeliest, and on a tie the first."""
    return (predictions > 0.5).astype(np.intp) if predictions.ndim == 1 else predictions.argmax(axis=1)


def hits(y: Array, predictions: Array) -> Array:
    return (decide(predictions) == y).astype(np.float64)


def reciprocal_ranks(y: Array, predictions: Array, k: int) -> Array:
    """1 / the place of the true class among the first k, where ties go to the earlier class."""
    own = true_class_probability(y, predictions)[:, None]
    earlier = np.arange(predictions.shape[1]) < y[:, None]
    place = 1 + ((predictions > own) | ((predictions == own) & earlier)).sum(axis=1)
    return np.where(place <= k, 1 / place, 0.0)


def _one_against_rest(formula: Callable[[Array, Array], float], y: Array, scores: Array) -> float:
    """A binary formula itself, or its mean over the classes that are present."""
    if scores.ndim == 1:
        return formula(y == 1, scores)
    return float(np.mean([formula(y == label, scores[:, int(label)]) for label in np.unique(y)]))


def _share_below(ordered: Array, values: Array) -> Array:
    """The share of `ordered` under each value, with ties counted as half."""
    below = np.searchsorted(ordered, values, "left")
    tied = np.flatnonzero(ordered.take(below, mode="clip") == values)
    shares = below / len(ordered)
    shares[tied] += (np.searchsorted(ordered, values[tied], "right") - below[tied]) / (2 * len(ordered))
    return shares


def _binary_auc(positive: Array, scores: Array) -> float:
    high, low = np.sort(scores.compress(positive)), np.sort(scores.compress(~positive))
    return float(_share_below(low, high).mean()) if len(high) and len(low) else math.nan


def roc_auc(y: Array, scores: Array) -> float:
    return _one_against_rest(_binary_auc, y, scores)


def auc_influence(y: Array, scores: Array) -> Array:
    """DeLong's row terms: the variance of their mean is the variance of the AUC."""
    if scores.ndim == 2:
        labels = np.unique(y)
        return np.mean([auc_influence(y == label, scores[:, int(label)]) for label in labels], axis=0)
    order = np.argsort(scores)
    positive = y[order] == 1
    high, low = order.compress(positive), order.compress(~positive)
    terms = np.zeros(len(y))
    if len(high) and len(low):
        wins, losses = _share_below(scores[low], scores[high]), 1 - _share_below(scores[high], scores[low])
        terms[high] = (wins - wins.mean()) * len(y) / len(high)
        terms[low] = (losses - losses.mean()) * len(y) / len(low)
    return terms


def _binary_average_precision(positive: Array, scores: Array) -> float:
    everyone, high = np.sort(scores), np.sort(scores.compress(positive))
    if not len(high):
        return math.nan
    found = len(high) - np.searchsorted(high, high)
    return float((found / (len(everyone) - np.searchsorted(everyone, high))).mean())


def average_precision(y: Array, scores: Array) -> float:
    return _one_against_rest(_binary_average_precision, y, scores)


def confusion(y: Array, labels: Array, n_classes: int) -> Array:
    """Counts with the true class down and the decided class across."""
    cells = y.astype(np.intp, copy=False) * n_classes + labels
    return np.bincount(cells, minlength=n_classes**2).reshape(n_classes, n_classes).astype(np.float64)


# The formulas below take confusion matrices shaped (..., classes, classes), so that a threshold
# search scores all its candidates in one call.


def _margins(counts: Array) -> tuple[Array, Array, Array]:
    """Per class: the rows decided rightly, the rows that belong to it and the rows decided as it."""
    return np.diagonal(counts, axis1=-2, axis2=-1), counts.sum(axis=-1), counts.sum(axis=-2)


def _ratio(top: Array, bottom: Array) -> Array:
    return top / np.where(bottom > 0, bottom, np.inf)


def accuracy(counts: Array) -> Array:
    right, actual, _ = _margins(counts)
    return right.sum(axis=-1) / actual.sum(axis=-1)


def balanced_accuracy(counts: Array) -> Array:
    right, actual, _ = _margins(counts)
    return _ratio(right, actual).sum(axis=-1) / (actual > 0).sum(axis=-1)


def macro_f1(counts: Array) -> Array:
    right, actual, decided = _margins(counts)
    return _ratio(2 * right, actual + decided).sum(axis=-1) / (actual + decided > 0).sum(axis=-1)


def f1(counts: Array) -> Array:
    """The positive class's F1 for two classes, and the mean over classes for more."""
    if counts.shape[-1] > 2:
        return macro_f1(counts)
    right, actual, decided = _margins(counts)
    return _ratio(2 * right, actual + decided)[..., 1]


def matthews(counts: Array) -> Array:
    right, actual, decided = _margins(counts)
    rows = actual.sum(axis=-1)
    spread = (rows**2 - np.square(actual).sum(axis=-1)) * (rows**2 - np.square(decided).sum(axis=-1))
    return _ratio(right.sum(axis=-1) * rows - (actual * decided).sum(axis=-1), np.sqrt(spread))


def quadratic_kappa(counts: Array) -> Array:
    _, actual, decided = _margins(counts)
    grades = np.arange(counts.shape[-1])
    distance = np.square(grades[:, None] - grades)
    by_chance = ((actual @ distance) * decided).sum(axis=-1) / actual.sum(axis=-1)
    return 1 - (counts * distance).sum(axis=(-2, -1)) / np.where(by_chance > 0, by_chance, np.nan)
