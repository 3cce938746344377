"""The score of out-of-fold predictions, overall and fold by fold."""

import math
from dataclasses import dataclass

import numpy as np

from .metrics import Metric, get_metric
from .threads import map_in_threads
from .truth import Array, Truth


@dataclass(frozen=True)
class Scores:
    overall: float  # pooled over all scored rows
    per_fold: list[float | None]  # None where a fold's labels leave the metric undefined
    spread: float | None  # the standard deviation of the fold scores


def score_oof(truth: Truth, oof: Array) -> Scores:
    """Score canonical predictions on the scored rows, with the folds of the first repeat."""
    return score_folds(get_metric(truth.metric), truth.y, oof, truth.folds[:, 0])


def score_folds(metric: Metric, y: Array, predictions: Array, fold: Array) -> Scores:
    """Score the rows whose `fold` is not negative."""

    def score(mask: Array) -> float:
        rows = slice(None) if mask.all() else np.flatnonzero(mask)
        return metric.score(y[rows], predictions[rows])

    scored = fold >= 0
    masks = [scored, *(fold == number for number in np.flatnonzero(np.bincount(fold[scored])))]
    overall, *per_fold = map_in_threads(score, masks, len(y))
    defined = [value for value in per_fold if math.isfinite(value)]
    return Scores(
        overall=overall,
        per_fold=[value if math.isfinite(value) else None for value in per_fold],
        spread=float(np.std(defined, ddof=1)) if len(defined) > 1 else None,
    )
