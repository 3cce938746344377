"""Learners that look only at order: the median, the mean rank, and voting."""

from typing import Self

import numpy as np

from .. import formulas
from ..metrics import CLASSIFICATION
from ..panel import Panel
from ..truth import Array
from .averages import Average
from .base import PiecewiseLearner

RANK_KNOTS = 1_000


def _normalised(predictions: Array) -> Array:
    if predictions.ndim == 1:
        return predictions
    predictions = predictions + formulas.EPSILON
    return predictions / predictions.sum(axis=1, keepdims=True)


class Median(PiecewiseLearner):
    name, label, learns = "median", "Median", False

    def learn(self, panel: Panel) -> Self:
        return self

    def apply_piece(self, piece: Panel) -> Array:
        return _normalised(np.median(piece.values(), axis=0))


class RankMean(Average):
    """The mean of each member's rank among its training predictions, read back on the members' own scale."""

    name, label = "rank_mean", "Rank mean"

    def learn(self, panel: Panel) -> Self:
        self.weights_ = np.full(panel.n_members, 1 / panel.n_members)
        levels = np.linspace(0, 1, min(RANK_KNOTS, len(panel) + 1))
        self.quantiles_ = np.stack([np.quantile(panel.member(index), levels) for index in range(panel.n_members)])
        return self

    def apply(self, panel: Panel) -> Array:
        levels = np.linspace(0, 1, self.quantiles_.shape[1])
        rank = np.zeros(panel.member(0).shape)
        for index, quantiles in enumerate(self.quantiles_):
            knots, tie = np.unique(quantiles, return_inverse=True)
            rank += np.interp(panel.member(index), knots, np.bincount(tie, levels) / np.bincount(tie))
        return _normalised(np.interp(rank / panel.n_members, levels, self.quantiles_.mean(axis=0)))


class MajorityVote(Average):
    """Each class's share of the members' decisions. The mean probability breaks ties."""

    name, label, tasks = "majority_vote", "Majority vote", CLASSIFICATION

    def learn(self, panel: Panel) -> Self:
        self.weights_ = np.full(panel.n_members, 1 / panel.n_members)
        return self

    def apply(self, panel: Panel) -> Array:
        # Too light to overturn a vote, this also keeps a class with no vote from being impossible.
        votes = panel.average(self.weights_) / (2 * panel.n_members)
        for index in range(panel.n_members):
            labels = formulas.decide(panel.member(index))
            votes += self.weights_[index] * (labels if votes.ndim == 1 else labels[:, None] == np.arange(panel.width))
        return votes / (1 + 1 / (2 * panel.n_members))


class WeightedVote(MajorityVote):
    """Votes count by the log-odds of being right, which is the best rule for independent voters."""

    name, label = "weighted_vote", "Weighted vote"

    def learn(self, panel: Panel) -> Self:
        right = np.array([formulas.hits(panel.y, panel.member(index)).sum() for index in range(panel.n_members)])
        merit = np.log((right + 1) / (len(panel) - right + 1) * max(panel.width - 1, 1)).clip(1e-9, None)
        self.weights_ = merit / merit.sum()
        return self
