"""Learners that average the members: with equal weights, by merit, or by hill climbing."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..decisions import Decision
from ..metrics import CLASSIFICATION
from ..panel import Panel
from ..truth import Array
from .arena import MetricArena, arena_for
from .base import Learner

FINALISTS = 3


class Average(Learner):
    weights_: Array

    def apply(self, panel: Panel) -> Array:
        return panel.average(self.weights_)

    def member_weights(self) -> Array:
        return self.weights_


class Mean(Average):
    name, label, learns = "mean", "Plain mean", False

    def learn(self, panel: Panel) -> Self:
        self.weights_ = np.full(panel.n_members, 1 / panel.n_members)
        return self


class GeometricMean(Mean):
    """The mean in link space: of logits, of log-probabilities, or of the logarithms of positive values."""

    name, label = "geometric_mean", "Geometric mean"

    def apply(self, panel: Panel) -> Array:
        if self.task in CLASSIFICATION:
            return panel.space.unlink(panel.margin(self.weights_))
        logs, positive = np.zeros(len(panel)), np.ones(len(panel), bool)
        for index in range(panel.n_members):
            values = panel.member(index)
            positive &= values > 0
            logs += np.log(np.where(positive, values, 1))
        # Where a value is not positive there is no geometric mean, and the plain one stands in.
        return np.where(positive, np.exp(logs / panel.n_members), panel.average(self.weights_))


class BestSingle(Average):
    name, label = "best_single", "Best single model"

    def learn(self, panel: Panel) -> Self:
        arena = arena_for(panel, self.scorer)
        finalists = np.argsort(arena.solo_losses, kind="stable")[:FINALISTS]
        best, on_labels = finalists[0], self.scorer.needs == "labels"
        if on_labels:  # the plain rule can hide the member with the best probabilities
            finalists = np.append(finalists, np.setdiff1d(np.argsort(np.diag(arena.errors))[:FINALISTS], finalists))
        if isinstance(arena, MetricArena) and len(finalists) > 1 and (on_labels or len(arena.y) < len(panel)):
            best = min(finalists, key=lambda member: self._loss(panel.y, panel.member(member)))
        self.weights_ = (np.arange(panel.n_members) == best).astype(np.float64)
        return self

    def _loss(self, y: Array, predictions: Array) -> float:
        if self.scorer.needs == "labels":
            predictions = Decision.tune(self.scorer, y, predictions).apply(predictions)
        return self.scorer.loss(y, predictions)


class WeightedMean(Average):
    """Weights fall as a member's loss exceeds the best one's: by a factor of e at the median excess."""

    name, label = "weighted_mean", "Weighted mean"

    def learn(self, panel: Panel) -> Self:
        losses = arena_for(panel, self.scorer).solo_losses
        excess = losses - losses.min()
        merit = np.exp(-excess / (np.median(excess) or excess.max() or 1))
        self.weights_ = merit / merit.sum()
        return self


@dataclass(eq=False)
class HillClimbing(Average):
    """Greedy selection with replacement, on the competition's metric. RMSLE averages logarithms."""

    name, label = "hill_climbing", "Hill climbing"

    rounds: int = 25

    def learn(self, panel: Panel) -> Self:
        self.weights_ = arena_for(panel, self.scorer).climb(self.rounds, np.arange(panel.n_members))
        return self

    def apply(self, panel: Panel) -> Array:
        if panel.space.logarithmic and self.weights_.max() < 1:
            return panel.space.unlink(panel.margin(self.weights_))
        return super().apply(panel)


@dataclass(eq=False)
class BaggedHillClimbing(HillClimbing):
    """The mean of climbs that each see a random half of the members, which steadies the selection."""

    name, label = "bagged_hill_climbing", "Bagged hill climbing"

    rounds: int = 12
    bags: int = 8

    def learn(self, panel: Panel) -> Self:
        arena, random = arena_for(panel, self.scorer), np.random.default_rng(self.seed)
        champion, size = arena.solo_losses.argmin(), (panel.n_members + 1) // 2
        halves = (random.choice(panel.n_members, size, replace=False) for _ in range(self.bags))
        self.weights_ = np.mean([arena.climb(self.rounds, np.union1d(half, champion)) for half in halves], axis=0)
        return self
