"""Makes members safe to combine: raw scores become probabilities, and stray values are replaced."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from .objectives import sigmoid, softmax
from .panel import Sheet
from .space import FLOOR, Space, evenly
from .storage import Stored
from .truth import Array, Truth

SAMPLE_ROWS = 2_000
LEVELS = np.linspace(0, 1, 101)
ROUNDING = 1e-3
SPANS = 2  # how far beyond the labels' range a value may lie, in multiples of that range
REACH = 2  # how far a member may stray from the others, in multiples of its furthest out of fold
REACH_IN_TIME = 6  # the future may rightly part members that follow a trend from those that cannot


@dataclass(eq=False)
class ScoreMap(Stored):
    """A rising map from one member's raw scores to logits. Ranks, and so AUC, are kept."""

    scores: Array
    logits: Array

    def apply(self, values: Array) -> Array:
        margin = np.interp(values, self.scores, self.logits)
        return (sigmoid(margin) if values.ndim == 1 else softmax(margin)).astype(np.float32)


@dataclass(eq=False)
class Probabilities(Stored):
    """Classification members as probabilities. A raw score takes the logit that is typical at its rank."""

    maps: list[ScoreMap | None]

    @classmethod
    def fit(cls, members: Sequence[Array], rows: Array) -> Self:
        scored = (member if len(rows) == len(member) else member[rows] for member in members)
        ranges = [(values.min(), values.max()) for values in scored]
        samples = [member[evenly(rows, SAMPLE_ROWS)] for member in members]
        raw = [_is_raw(sample, *extremes) for sample, extremes in zip(samples, ranges, strict=True)]
        if not any(raw):
            return cls([None] * len(members))
        curves = [np.quantile(sample, LEVELS) for sample in samples]
        typical = np.median([_logits(curve, flag) for curve, flag in zip(curves, raw, strict=True)], axis=0)
        typical = typical.clip(-8, 8) + (LEVELS - 0.5) / 2
        maps: list[ScoreMap | None] = []
        for curve, extremes, flag in zip(curves, ranges, raw, strict=True):
            curve[[0, -1]] = extremes
            scores, tie = np.unique(curve, return_inverse=True)
            maps.append(ScoreMap(scores, np.bincount(tie, typical) / np.bincount(tie)) if flag else None)
        return cls(maps)

    def apply(self, members: Sequence[Array]) -> list[Array]:
        pairs = zip(self.maps, members, strict=True)
        return [_clipped(values) if scores is None else scores.apply(values) for scores, values in pairs]


def _is_raw(sample: Array, low: float, high: float) -> bool:
    unnormalised = sample.ndim == 2 and np.abs(sample.sum(axis=1) - 1).max() > 0.05
    return bool(low < -ROUNDING or high > 1 + ROUNDING or unnormalised)


def _logits(curve: Array, raw: bool) -> Array:
    if raw:
        return 2 * (curve - np.median(curve)) / (curve[1:-1].std() or 1)
    curve = curve.clip(FLOOR, 1 - FLOOR)
    return np.log(curve / (1 - curve))


def _outside(values: Array, low: float, high: float) -> bool:
    return bool(np.fmin.reduce(values, axis=None) < low or np.fmax.reduce(values, axis=None) > high)


def _clipped(values: Array) -> Array:
    if not _outside(values, 0, 1):
        return values
    values = values.clip(0, 1)
    return values if values.ndim == 1 else (values + FLOOR) / (values + FLOOR).sum(axis=1, keepdims=True)


@dataclass(eq=False)
class Bounds(Stored):
    """Regression members without absurd values: one far outside the labels' range takes the others' median."""

    low: Array
    high: Array
    centre: float

    @classmethod
    def fit(cls, members: Sequence[Array], rows: Array, y: Array) -> Self:
        sample = evenly(rows, SAMPLE_ROWS)
        ordered = np.sort([member[sample] for member in members], axis=1)
        # A member on a scale of its own is judged on that scale.
        tail = len(sample) // 20
        low, high = np.minimum(ordered[:, tail], y.min()), np.maximum(ordered[:, -1 - tail], y.max())
        return cls(low - SPANS * (high - low), high + SPANS * (high - low), float(np.median(y[sample])))

    def apply(self, members: Sequence[Array]) -> list[Array]:
        repaired = list(members)
        for index, values in enumerate(members):
            if not _outside(values, self.low[index], self.high[index]):
                continue
            rows = np.flatnonzero((values < self.low[index]) | (values > self.high[index]))
            others = [member[rows] for other, member in enumerate(members) if other != index][:15]
            middle = np.median(others, axis=0) if others else np.full(len(rows), self.centre)
            # Where the others are out there too, the row is unusual and the value is no accident.
            alone = np.abs(values[rows] - middle) > 2 * np.abs(middle - self.centre)
            repaired[index] = values.copy()
            repaired[index][rows[alone]] = middle[alone]
        return repaired


def fit_conditioner(truth: Truth, members: Sequence[Array], rows: Array) -> Probabilities | Bounds:
    return Bounds.fit(members, rows, truth.y) if truth.task == "regression" else Probabilities.fit(members, rows)


@dataclass(eq=False)
class Leash(Stored):
    """On new rows, a value that strays far further from the consensus than any did out of fold is replaced by it."""

    space: Space
    reach: Array

    @classmethod
    def fit(cls, sheet: Sheet, ordered: bool) -> Self:
        flat = sheet.deviations.reshape(len(sheet.members), -1)
        furthest = np.maximum(flat.max(axis=1), -flat.min(axis=1)).astype(np.float64)
        reach = furthest + np.median(furthest[sheet.space.anchors])
        return cls(sheet.space, reach * (REACH_IN_TIME if ordered else REACH))

    def apply(self, members: Sequence[Array]) -> list[Array]:
        repaired, anchors = list(members), self.space.anchors
        if len(anchors) < 3:
            return repaired
        consensus = np.median([self.space.link(members[index], index) for index in anchors], axis=0)
        for index, values in enumerate(members):
            stray = np.abs(self.space.link(values, index) - consensus) > self.reach[index]
            if stray.any():
                rows = stray.reshape(len(values), -1).any(axis=1)
                repaired[index] = values.copy()
                repaired[index][rows] = self.space.unlink(consensus[rows])
        return repaired
