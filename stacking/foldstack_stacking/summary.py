"""Describes a fitted stack for pages and reports."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .comparison import PairedTest, margin_of_error
from .contributions import Credit
from .decisions import best_constant_label
from .learners.averages import Mean
from .levels import Top
from .metrics import Metric, constant_prediction, get_metric
from .model import FittedStack, split_by_level
from .panel import PART_CELLS
from .schedule import Schedule
from .scoring import decide_oof, score_folds
from .space import evenly
from .threads import blas_threads_for, map_in_threads
from .truth import Array, Truth

MAX_CORRELATED = 60
CORRELATION_CELLS = 500_000
MIN_CORRELATED_CELLS = 5_000  # per member: a correlation of 0.9 is then known to within 0.005
ROUGH_ROWS = 5_000
ROUGH_SAFETY = 3  # a difference of this many rough margins is beyond noise, however rough they are
# Where there is little to learn, a member that is lucky in one fold is chosen for the others, and the other way round.
# Each coincidence then counts twice, which doubles the variance of a cross-validated score.
SHARED_LUCK = math.sqrt(2)


def method_of(model: FittedStack, n_members: int, validated: bool) -> tuple[str, str]:
    """A short label and a sentence. `n_members` counts exact copies too."""
    learners = [learner for level in model.levels for learner in level.learners]
    used = [learners[index] for index in np.argsort(-model.blend.weights, kind="stable") if model.blend.weights[index]]
    label, distinct = used[0].label, len(model.members)
    members = f"The {n_members} members" + (f" ({distinct} without exact copies)" if distinct < n_members else "")
    if distinct == 1 and model.blend.simpler is not None:
        return label, "There is only one distinct member, so there is nothing to stack and it is published as it is."
    if not validated:
        return label, "The scored rows cannot be split to validate a stack, so the simpler plain mean is published."
    if model.blend.simpler is not None and len(learners) > 1:
        return (
            label,
            f"Stacking did not beat a simpler blend in cross-validation, so that is published: {label.lower()}.",
        )
    if len(used) == 1:
        return label, f"{members} are combined by one learner: {label.lower()}."
    names = ", ".join(learner.label.lower() for learner in used)
    return f"Blend of {len(used)} learners", f"{members} feed {len(used)} learners, which are blended: {names}."


def member_weights(model: FittedStack) -> Array:
    """Each member's weight through the linear parts of the learners that the blend uses."""
    carried = np.zeros(len(model.levels[-1].learners))
    for level, direct in zip(model.levels[::-1], split_by_level(model.levels, model.blend.weights)[::-1], strict=True):
        count = len(level.space.floors)
        own = [learner.member_weights() for learner in level.learners]
        carried = (direct + carried) @ [np.full(count, 1 / count) if part is None else part for part in own]
    return carried


@dataclass(eq=False)
class Summary:
    """Everything is measured on the same rows: those where the stack has out-of-fold predictions."""

    truth: Truth
    schedule: Schedule
    effort: str
    model: FittedStack
    members: dict[str, Array]  # as they were given
    conditioned: list[Array]  # the distinct ones, as the learners saw them
    distinct: list[int]  # for each member, its position in `conditioned`
    outputs: list[Array]
    top: Top
    credit: Credit
    replaced: dict[str, dict[str, int]]

    @cached_property
    def method(self) -> tuple[str, str]:
        return method_of(self.model, len(self.members), self.schedule.can_validate)

    @cached_property
    def fold(self) -> Array:
        """-1 outside the compared rows."""
        return self.schedule.validated().fold_of_rows(len(self.truth.y))

    @cached_property
    def rows(self) -> Array:
        return np.flatnonzero(self.fold >= 0)

    @cached_property
    def metric(self) -> Metric:
        return get_metric(self.truth.metric)

    @cached_property
    def test(self) -> PairedTest:
        groups = self.truth.groups
        return PairedTest(self.metric, self.truth.y[self.rows], None if groups is None else groups[self.rows])

    def _on_rows(self, predictions: Array) -> Array:
        return predictions if len(self.rows) == len(predictions) else predictions[self.rows]

    def _decided(self, predictions: Array) -> Array:
        """On the compared rows, and under a label metric with thresholds tuned as the stack's were."""
        return self._on_rows(decide_oof(self.truth, self.schedule.validated(), predictions))

    def _score(self, predictions: Array) -> float:
        return self.metric.score(self.test.y, self._decided(predictions))

    @property
    def _cells(self) -> int:
        """The work of scoring the members, where threads may share it: each holds a copy of one member."""
        size = self.conditioned[0].size
        return size * len(self.conditioned) if size <= PART_CELLS else 0

    @cached_property
    def rough_rows(self) -> Array:
        """Among the compared rows. A sample would hide how much the rows of a group move together."""
        return evenly(np.arange(len(self.rows)), ROUGH_ROWS if self.truth.groups is None else len(self.rows))

    @cached_property
    def rough_test(self) -> PairedTest:
        is_all = len(self.rough_rows) == len(self.rows)
        return self.test if is_all else PairedTest(self.metric, self.test.y[self.rough_rows])

    def _member_score(self, name: str) -> tuple[float, Array]:
        """The score, and the terms of its noise on a sample of the rows."""
        decided = self._decided(self.members[name])
        return self.metric.score(self.test.y, decided), self.rough_test.measure(decided[self.rough_rows])[1]

    def _within_noise(self, name: str, score: float, rough: Array, champion: tuple[float, Array]) -> bool:
        """Only a close call needs the paired test on all rows."""
        gap, margin = abs(score - champion[0]), margin_of_error(rough)
        if self.rough_test is self.test or not gap:
            return not gap > margin
        if 0 < ROUGH_SAFETY * margin * math.sqrt(len(self.rough_rows) / len(self.rows)) < gap:
            return False
        return self.test.difference(self.test.measure(self._decided(self.members[name])), champion).within_noise

    def as_dict(self) -> dict[str, Any]:
        with blas_threads_for(len(self.members)):
            return self._measure()

    def _measure(self) -> dict[str, Any]:
        scores, rough = zip(*map_in_threads(self._member_score, self.model.members, self._cells), strict=True)
        leader = min(range(len(scores)), key=lambda index: self.metric.as_loss(scores[index]))
        best = self.model.members[leader]
        champion = self.test.measure(self._decided(self.members[best]))
        near_best = [
            self._within_noise(name, score, terms - rough[leader], champion)
            for name, score, terms in zip(self.model.members, scores, rough, strict=True)
        ]
        own = self.test.measure(self._on_rows(self.top.decisions))
        constant = self.test.measure(self._constant())
        folds = score_folds(self.metric, self.truth.y, self.top.decisions, self.fold)
        gain, over_constant = self._gain(own, champion), self._gain(own, constant, SHARED_LUCK)
        alone = self._published_member()
        if alone == best and not self.replaced.get(best, {}).get("oof"):
            gain = 0.0, [0.0, 0.0]  # whichever members the folds picked, the file is this one's
        passthrough = self.model.passthrough
        return _strict(
            {
                "method": self.method[0],
                "explanation": self.method[1],
                "effort": self.effort,
                "metric": self.metric.name,
                "rows": len(self.rows),
                "cv_score": self.top.score,
                "cv_spread": folds.spread,
                "fold_scores": folds.per_fold,
                "baselines": {
                    "constant": constant[0],
                    "best_single": champion[0],
                    "mean": self._mean_score(),
                },
                "best_single": best,
                "published_member": alone,
                "replaced": self.replaced,
                "gain": gain[0],
                "gain_interval": gain[1],
                "gain_over_constant": over_constant[0],
                "gain_over_constant_interval": over_constant[1],
                "levels": self._levels(),
                "passthrough": passthrough.columns if passthrough else [],
                "loss_without_unit": self.credit.unit,
                **self._members(scores, near_best),
            }
        )

    def _published_member(self) -> str | None:
        """The member that is published as it is, if the stack is no more than that."""
        weights = member_weights(self.model)
        alone = self.model.blend.simpler is not None and np.count_nonzero(weights) == 1
        return self.model.members[int(weights.argmax())] if alone else None

    def _constant(self) -> Array:
        constant = constant_prediction(self.metric, self.test.y, self.conditioned[0][0].size)
        if self.metric.needs == "labels":
            constant = best_constant_label(self.metric, self.test.y, constant.size)
        return np.broadcast_to(constant, (len(self.rows), *constant.shape))

    def _mean_score(self) -> float:
        """Of the distinct members, as the learner of that name takes it."""
        names = [learner.name for learner in self.model.levels[0].learners]
        if Mean.name in names:
            return self._score(self.outputs[names.index(Mean.name)])
        total = np.zeros(self.conditioned[0].shape)
        for values in self.conditioned:
            total += values
        return self._score(total / len(self.conditioned))

    def _gain(
        self, own: tuple[float, Array], other: tuple[float, Array], widen: float = 1
    ) -> tuple[float, list[float] | None]:
        """The relative fall in loss, where a score that is best at 1 loses its distance from 1."""
        difference, loss = self.test.difference(own, other), self.metric.as_loss(other[0])
        factor = (1 if self.metric.greater_is_better else -1) / loss if loss > 0 else 0.0
        gain, margin = factor * difference.value, widen * abs(factor) * (difference.high - difference.value)
        return gain, _interval(gain - margin, min(gain + margin, 1))  # no loss falls by more than all of it

    def _levels(self) -> list[list[dict[str, Any]]]:
        outputs, weights = iter(self.outputs), iter(self.model.blend.weights)
        return [
            [
                {
                    "name": learner.name,
                    "label": learner.label,
                    "cv_score": self._score(next(outputs)),
                    "weight": next(weights),
                }
                for learner in level.learners
            ]
            for level in self.model.levels
        ]

    def _members(self, scores: Sequence[float], near_best: list[bool]) -> dict[str, Any]:
        names, weights, credit = list(self.members), member_weights(self.model), self.credit
        correlations = self._correlations()
        others = np.where(np.eye(len(names), dtype=bool), -np.inf, correlations)
        entries = []
        for position, (name, index) in enumerate(zip(names, self.distinct, strict=True)):
            original = self.model.members[credit.originals[index]]
            loss, margin = (credit.loss_without[index], credit.margins[index]) if original == name else (0, 0)
            neighbour = int(others[position].argmax())
            entries.append(
                {
                    "name": name,
                    "cv_score": scores[index],
                    "weight": weights[index] if self.model.members[index] == name else 0.0,
                    "share": credit.shares[index] if original == name else 0.0,
                    "loss_without": float(loss),
                    "loss_without_interval": _interval(loss - margin, loss + margin),
                    "copy_of": None if original == name else original,
                    "neighbour": names[neighbour] if len(names) > 1 else None,
                    "neighbour_correlation": others[position, neighbour],
                    "diversity": 1 - np.delete(correlations[position], position).mean() if len(names) > 1 else None,
                    "within_noise_of_best": near_best[index],
                }
            )
        leading = np.sort(np.argsort([-entry["share"] for entry in entries], kind="stable")[:MAX_CORRELATED])
        matrix = np.nan_to_num(correlations[np.ix_(leading, leading)]).round(5)
        return {"members": entries, "correlations": {"names": [names[i] for i in leading], "matrix": matrix}}

    def _correlations(self) -> Array:
        """Correlations of the members' residuals, on a sample of rows where they are many."""
        width = self.conditioned[0][0].size
        rows = evenly(
            self.rows, max(200, max(MIN_CORRELATED_CELLS, CORRELATION_CELLS // len(self.conditioned)) // width)
        )
        y = self.truth.y[rows]
        target = y if width == 1 else y[:, None] == np.arange(width)
        residuals = np.stack([(values[rows] - target).ravel() for values in self.conditioned], dtype=np.float64)
        residuals -= residuals.mean(axis=1, keepdims=True)
        gram = residuals @ residuals.T
        norms = np.sqrt(np.diag(gram)).clip(1e-150, None)
        correlations = (gram / np.outer(norms, norms)).clip(-1, 1)
        np.fill_diagonal(correlations, 1)
        return correlations[np.ix_(self.distinct, self.distinct)]


def _interval(a: float, b: float) -> list[float] | None:
    return sorted([float(a), float(b)]) if math.isfinite(a) and math.isfinite(b) else None


def _strict(value: Any) -> Any:
    """Plain Python values, with None for whatever is not finite."""
    if isinstance(value, dict):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, np.ndarray):  # these are finite
        return value.tolist()
    if isinstance(value, list):
        return [_strict(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value
