"""The top of a stack: blend the learners, or publish a simpler one, and decide labels."""

from dataclasses import dataclass, replace
from functools import reduce
from typing import Self

import numpy as np

from .comparison import paired_difference
from .decisions import Decision
from .metrics import Metric
from .newton import dispersion, objective_for
from .objectives import Squared
from .panel import Panel
from .quadratic import Quadratic, expand, squared_blocks, total
from .storage import Stored
from .truth import Array

DOUBT = 0.05  # the standard deviation of a weight around its prior
NEWTON_STEPS = 2
SWEEPS = 40
NEGLIGIBLE = 1e-3
TIE = 1e-7  # of a loss: rounding


@dataclass(frozen=True, eq=False)
class Roles:
    """What is known of the learners before any row is seen."""

    prior: Array  # weights that sum to 1
    pivot: int  # the learner that the others correct; its weight alone may be negative
    simple: list[int]  # those published alone where they score as well, simplest first
    arbitrary: tuple[int, ...] = ()  # those among them that pick one of equal members, and so must win beyond chance


@dataclass(eq=False)
class Blend(Stored):
    weights: Array  # over the learners of all levels, in link space; they sum to 1
    simpler: int | None = None  # the learner published instead of a blend
    decision: Decision | None = None  # for label metrics

    @classmethod
    def untrained(cls, roles: Roles, metric: Metric) -> Self:
        """For a fold that has no earlier rows to learn from."""
        return cls(roles.prior, None, Decision() if metric.needs == "labels" else None)

    @classmethod
    def fit(cls, panel: Panel, metric: Metric, roles: Roles) -> Self:
        """Blend the learners in `panel`, unless a simple one scores as well on the metric."""
        alone = np.eye(panel.n_members)
        candidates = [*(cls(alone[index], index) for index in roles.simple), cls(_weights(panel, metric, roles))]
        losses = np.nan_to_num([candidate._tune(panel, metric) for candidate in candidates])
        for at, candidate in enumerate(candidates):
            if candidate.simpler in roles.arbitrary and losses[at] <= losses[-1] + TIE * abs(losses[-1]):
                own, blended = (blend.decide(blend.apply(panel)) for blend in (candidate, candidates[-1]))
                if paired_difference(metric, panel.y, own, blended).within_noise:
                    losses[at] = np.inf
        return candidates[int(np.argmax(losses <= losses.min() + TIE * abs(losses.min())))]

    def retuned(self, panel: Panel, metric: Metric) -> Self:
        """The same weights, with the decision that the rows of `panel` give. There may be none."""
        if self.decision is None:
            return self
        return replace(self, decision=Decision.tune(metric, panel.y, self.apply(panel)) if panel.blocks else Decision())

    def _tune(self, panel: Panel, metric: Metric) -> float:
        predictions = self.apply(panel)
        if metric.needs == "labels":
            self.decision = Decision.tune(metric, panel.y, predictions)
        return metric.loss(panel.y, self.decide(predictions))

    def apply(self, panel: Panel) -> Array:
        return panel.predict(self._apply)

    def _apply(self, panel: Panel) -> Array:
        weights = self.weights[: panel.n_members]
        if np.count_nonzero(weights) == 1:
            return panel.member(int(weights.argmax()))
        if panel.space.is_affine:
            return panel.average(weights)
        links = (
            weights[index] * panel.space.link(panel.member(index), index) for index in np.flatnonzero(weights).tolist()
        )
        return panel.space.unlink(reduce(np.add, links))

    def decide(self, predictions: Array) -> Array:
        return predictions if self.decision is None else self.decision.apply(predictions)


def _weights(panel: Panel, metric: Metric, roles: Roles) -> Array:
    """Minimise the metric's smooth objective, held towards the prior: step-like metrics are too noisy for it."""
    if panel.n_members == 1:
        return roles.prior
    objective, weights = objective_for(panel, metric), roles.prior
    exact = isinstance(objective, Squared)
    for _ in range(1 if exact else NEWTON_STEPS):
        point = np.append(weights, np.zeros(panel.width))
        local = total(squared_blocks(panel) if exact else expand(panel, objective, point)).moved(point)
        weights = _descend(local, dispersion(objective, local) / DOUBT**2, roles)
    weights = np.where(np.abs(weights) < NEGLIGIBLE, 0, weights)
    return weights / weights.sum()


def _descend(local: Quadratic, stiffness: float, roles: Roles) -> Array:
    """Coordinate descent, where each step moves weight between the pivot and one other learner."""
    count = len(roles.prior)
    moves = np.eye(count)
    moves[roles.pivot] -= 1
    hessian = moves.T @ local.hessian[:count, :count] @ moves + stiffness * np.eye(count)
    weights = local.point[:count].copy()
    gradient = moves.T @ local.gradient[:count] + stiffness * (weights - roles.prior)
    for _ in range(SWEEPS):
        for index in np.delete(np.arange(count), roles.pivot):
            step = max(-gradient[index] / max(hessian[index, index], stiffness), -weights[index])
            weights += step * moves[:, index]
            gradient += step * hessian[index]
    return weights
