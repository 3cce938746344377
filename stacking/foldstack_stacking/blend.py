"""The top of a stack: blend the learners, or publish a simpler one, and decide labels."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .decisions import Decision
from .learners.arena import arena_for
from .metrics import Metric, get_metric
from .panel import Panel
from .storage import Stored
from .truth import Array

ROUNDS = 20


@dataclass(eq=False)
class Blend(Stored):
    weights: Array  # over the learners of all levels
    simpler: int | None = None  # the learner published instead of a blend
    decision: Decision | None = None  # for label metrics

    @classmethod
    def alone(cls, count: int, index: int, metric: Metric) -> Self:
        """One learner with its plain decision, for a fold that has no earlier rows to learn from."""
        return cls(np.eye(count)[index], None, Decision() if metric.needs == "labels" else None)

    @classmethod
    def fit(cls, panel: Panel, metric: Metric, simple: list[int]) -> Self:
        """Blend the learners in `panel`, unless one of the `simple` ones scores as well on the metric."""
        # A step-like metric is too noisy to set weights, so its smooth objective does.
        smooth = metric if metric.needs in ("values", "probabilities") else get_metric("log_loss")
        blended = arena_for(panel, smooth).climb(ROUNDS, np.arange(panel.n_members))
        candidates = [*(cls(np.eye(panel.n_members)[index], index) for index in simple), cls(blended)]
        losses = np.nan_to_num([candidate._tune(panel, metric) for candidate in candidates])
        return candidates[int(np.argmax(losses <= losses.min() + 1e-9 * abs(losses.min())))]

    def _tune(self, panel: Panel, metric: Metric) -> float:
        predictions = self.apply(panel)
        if metric.needs == "labels":
            self.decision = Decision.tune(metric, panel.y, predictions)
        return metric.loss(panel.y, self.decide(predictions))

    def apply(self, panel: Panel) -> Array:
        weights = self.weights[: panel.n_members]
        if weights.max() == 1:
            return panel.member(int(weights.argmax()))
        if panel.space.logarithmic:
            return panel.space.unlink(panel.margin(weights))
        return panel.average(weights)

    def decide(self, predictions: Array) -> Array:
        return predictions if self.decision is None else self.decision.apply(predictions)
