"""Makes members safe to combine: raw scores become probabilities, and absurd out-of-fold values go."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from .objectives import sigmoid, softmax
from .space import FLOOR, evenly
from .storage import Stored
from .threads import map_in_threads
from .truth import Array, Truth

SAMPLE_ROWS = 2_000
LEVELS = np.linspace(0, 1, 101)
ROUNDING = 1e-3
STRAY_SHARE = 0.02  # with more of its test rows outside 0 to 1, a member gives scores, and clipping would tie them
SPANS = 2  # how far beyond the labels' range a value may lie, in multiples of that range
MAX_OTHERS = 15  # enough for a steady median


@dataclass(eq=False)
class ScoreMap(Stored):
    """A rising map from one member's raw scores to logits. Ranks, and so AUC, are kept."""

    scores: Array
    logits: Array

    def apply(self, values: Array) -> Array:
        # Beyond the scores that were seen it keeps rising, ever more slowly, so that their order is kept too.
        beyond = (values - values.clip(self.scores[0], self.scores[-1])) / (np.ptp(self.scores) or 1)
        margin = np.interp(values, self.scores, self.logits) + np.sign(beyond) * np.log1p(np.abs(beyond))
        return (sigmoid(margin) if values.ndim == 1 else softmax(margin)).astype(np.float32)


@dataclass(eq=False)
class Probabilities(Stored):
    """Classification members as probabilities. A raw score takes the logit that is typical at its rank."""

    maps: list[ScoreMap | None]

    @classmethod
    def fit(cls, members: Sequence[Array], rows: Array, tests: Sequence[Array] = ()) -> Self:
        scored = (member if len(rows) == len(member) else member[rows] for member in members)
        ranges = [(values.min(), values.max()) for values in scored]
        samples = [member[evenly(rows, SAMPLE_ROWS)] for member in members]
        raw = [_is_raw(sample, *extremes) for sample, extremes in zip(samples, ranges, strict=True)]
        for index, test in enumerate(tests):
            raw[index] |= bool(_rows_outside(test).sum() > STRAY_SHARE * len(test))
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

    def clipped_rows(self, members: Sequence[Array]) -> Array:
        """A mask, shaped (members, rows), of what `apply` clips by more than rounding."""
        pairs = zip(self.maps, members, strict=True)
        return np.array([_rows_outside(values) & (scores is None) for scores, values in pairs])


def _rows_outside(values: Array) -> Array:
    if not values.size or not _outside(values, -ROUNDING, 1 + ROUNDING):
        return np.zeros(len(values), bool)
    return np.asarray(((values < -ROUNDING) | (values > 1 + ROUNDING)).reshape(len(values), -1).any(axis=1))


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


@dataclass(frozen=True, eq=False)
class Conditioned:
    """Out-of-fold predictions as the learners see them."""

    members: list[Array]
    probabilities: Probabilities | None  # for classes: it treats new rows alike
    replaced: Array  # per member: how many absurd values it had


def condition(truth: Truth, members: Sequence[Array], rows: Array, tests: Sequence[Array] = ()) -> Conditioned:
    if truth.task == "regression":
        return _without_absurd_values(members, rows, truth.y)
    probabilities = Probabilities.fit(members, rows, tests)
    return Conditioned(probabilities.apply(members), probabilities, np.zeros(len(members), int))


def _without_absurd_values(members: Sequence[Array], rows: Array, y: Array) -> Conditioned:
    """A value far outside the labels' range takes the other members' median.

    That proves a value wrong only here, where every row's label lies in the range. New rows have `OutlierLimits`.
    """
    sample, lowest, highest = evenly(rows, SAMPLE_ROWS), y.min(), y.max()
    centre, tail = np.median(y[sample]), len(sample) // 20
    repaired, counts = list(members), np.zeros(len(members), int)
    room, cells = _with_room(lowest, highest), len(members) * len(y)
    for index in np.flatnonzero(map_in_threads(lambda values: _outside(values, *room), members, cells)).tolist():
        values = members[index]
        # A member on a scale of its own is judged on that scale.
        own = np.sort(values[sample])
        low, high = _with_room(min(own[tail], lowest), max(own[-1 - tail], highest))
        far = rows[(values[rows] < low) | (values[rows] > high)]
        others = [member[far] for other, member in enumerate(members) if other != index][:MAX_OTHERS]
        middle = np.median(others, axis=0) if others else np.full(len(far), centre)
        # Where the others are out there too, their median is no cure.
        alone = np.abs(values[far] - middle) > 2 * np.abs(middle - centre)
        counts[index] = np.count_nonzero(alone)
        if counts[index]:
            repaired[index] = values.copy()
            repaired[index][far[alone]] = middle[alone]
    return Conditioned(repaired, None, counts)


def _with_room(low: float, high: float) -> tuple[float, float]:
    return low - SPANS * (high - low), high + SPANS * (high - low)
