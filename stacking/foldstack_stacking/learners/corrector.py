"""What the non-linear learners share: each starts from the linear stack's margin and learns a correction."""

from abc import abstractmethod
from typing import Self

import numpy as np

from ..newton import fit_linear
from ..objectives import Absolute, Objective, softmax
from ..panel import Panel
from ..truth import Array
from .base import PiecewiseLearner
from .linear import Linear

MAX_LEADERS = 24
MAX_LEADER_COLUMNS = 240
MIN_ROWS = 40  # on fewer, the correction is zero
SMALLEST_SAMPLE = 2_000


class Corrector(PiecewiseLearner):
    """Where there is nothing left to learn, a corrector stays near the linear stack instead of adding noise."""

    @abstractmethod
    def learn_correction(self, panel: Panel, objective: Objective) -> None: ...

    @abstractmethod
    def correction(self, piece: Panel, margin: Array) -> Array: ...

    def learn(self, panel: Panel) -> Self:
        fit, count = fit_linear(panel, self.scorer), panel.n_members
        self.base_ = Linear(self.task, self.metric).learn(panel)
        influence = np.abs(self.base_.weights_) * np.sqrt(fit.ridge[:count])
        limit = np.clip(MAX_LEADER_COLUMNS // panel.width, 2, MAX_LEADERS)
        self.leaders_ = np.sort(np.argsort(-influence, kind="stable")[:limit])
        self.corrects_ = len(panel) >= MIN_ROWS
        if self.corrects_:
            self.learn_correction(panel, fit.objective)
        return self

    def apply_piece(self, piece: Panel) -> Array:
        margin = self.base_.margin(piece)
        return piece.space.unlink(margin + self.correction(piece, margin) if self.corrects_ else margin)

    def member_weights(self) -> Array:
        return self.base_.weights_

    def sample(self, panel: Panel, cells: float, per_row: int) -> tuple[Panel, Array]:
        """As many rows as the budget allows where each costs `per_row` of `cells`, and their margins."""
        sample = panel.sample(max(SMALLEST_SAMPLE, int(self.budget * cells / per_row)))
        return sample, self.base_.margin(sample)

    def disagreements(self, piece: Panel, margin: Array) -> Array:
        """How far each leading member is from the stack in link space, shaped (leaders, rows[, classes])."""
        gaps = piece.links(self.leaders_) - margin.astype(np.float32)
        if margin.ndim == 2:
            gaps -= np.einsum("mnk,nk->mn", gaps, softmax(margin).astype(np.float32))[..., None]
        return gaps

    def table(self, piece: Panel, margin: Array) -> Array:
        """One row per row: the stack's view, the members' departures from it, and the features."""
        view = margin[:, None] if margin.ndim == 1 else softmax(margin)
        columns = [view, piece.features]
        if margin.ndim == 1:
            columns.append(self.disagreements(piece, margin).T)
        else:
            columns += [piece.member(index) - view for index in self.leaders_]
        return np.hstack(columns, dtype=np.float32)

    def table_width(self, panel: Panel) -> int:
        return panel.n_features + panel.width * (1 + len(self.leaders_))


def newton_terms(objective: Objective, margin: Array, target: Array) -> tuple[Array, Array]:
    """The slope and a positive curvature in each margin, on the scale that squared error has."""
    _, slope, curvature = objective.evaluate(margin, target)
    if isinstance(objective, Absolute):
        return slope / curvature.mean(), np.ones(len(slope))
    return slope, curvature * (1 - curvature) if margin.ndim == 2 else curvature


def held_out(panel: Panel) -> Array:
    """A mask of the last fifth of the rows, for early stopping: whole folds, and in time order the latest."""
    return np.arange(len(panel)) >= len(panel) * 4 // 5
