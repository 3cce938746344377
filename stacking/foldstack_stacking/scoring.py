"""The score of out-of-fold predictions, overall and fold by fold.

Under a label metric, a member's probabilities become labels just as a stack's do, so that their scores compare.
"""

import math
from dataclasses import dataclass

import numpy as np

from .conditioning import Probabilities
from .decisions import Decision, are_labels
from .metrics import Metric, get_metric
from .schedule import Schedule
from .threads import map_in_threads
from .truth import Array, Predictions, Truth


@dataclass(frozen=True)
class Scores:
    overall: float  # pooled over all scored rows
    per_fold: list[float | None]  # None where a fold's labels leave the metric undefined
    spread: float | None  # the standard deviation of the fold scores


def score_oof(truth: Truth, oof: Array) -> Scores:
    """Score canonical predictions on the scored rows, with the folds of the first repeat."""
    metric = get_metric(truth.metric)
    decided = decide_oof(truth, Schedule.of(truth), oof) if metric.needs == "labels" else oof
    return score_folds(metric, truth.y, decided, truth.folds[:, 0])


def decide_oof(truth: Truth, schedule: Schedule, oof: Array) -> Array:
    """What the metric scores: under a label metric, each fold's labels by a rule tuned without that fold."""
    metric = get_metric(truth.metric)
    if metric.needs != "labels":
        return oof
    [probabilities] = Probabilities.fit([oof], schedule.rows).apply([oof])
    decided = np.full(oof.shape, np.nan, np.float32)
    for train, valid in schedule.splits():
        known, rows = schedule.rows_of(train), schedule.rows_of(valid)
        rule = Decision.tune(metric, truth.y, probabilities, known) if train else Decision()
        decided[rows] = rule.apply(probabilities[rows])
    return decided


def decide_test(truth: Truth, member: Predictions) -> Array | None:
    """What the metric scores: under a label metric, the test labels by a rule tuned on the out-of-fold rows."""
    metric = get_metric(truth.metric)
    if metric.needs != "labels" or member.test is None or are_labels(member.test):
        return member.test
    rows = Schedule.of(truth).validated().rows
    scale = Probabilities.fit([member.oof], rows)
    [oof], [test] = scale.apply([member.oof]), scale.apply([member.test])
    return Decision.tune(metric, truth.y, oof, rows).apply(test)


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
