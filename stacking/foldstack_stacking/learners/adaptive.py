"""Linear corrections on terms derived from the members, so that their weights vary from row to row."""

from abc import abstractmethod
from dataclasses import replace

import numpy as np

from ..metrics import CLASSIFICATION
from ..newton import fit_linear
from ..objectives import Objective, softmax
from ..panel import Panel
from ..truth import Array
from .corrector import Corrector

CELLS = 12_000_000
LOGITS_PER_PROBABILITY = 4  # the logit's slope at one half, which puts both kinds of term on one scale


class TermsCorrector(Corrector):
    """Fits the margin plus each term as if it were a member, with the linear stack's own solver."""

    terms_per_member: int

    @abstractmethod
    def terms(self, piece: Panel, margin: Array) -> list[Array]:
        """Arrays shaped (terms, rows[, classes])."""

    def prepare(self, sample: Panel, margin: Array) -> None:
        """Learn whatever `terms` needs."""

    def learn_correction(self, panel: Panel, objective: Objective) -> None:
        sample, margin = self.sample(panel, CELLS, self.terms_per_member * len(self.leaders_) * panel.width)
        self.prepare(sample, margin)
        terms = self._stacked(sample, margin)
        sheet = replace(
            sample.sheet,
            space=replace(sample.space, anchors=np.zeros(1, np.intp)),
            members=[margin] * len(terms),
            rows=sample.rows,
            edges=np.array([0, len(sample)]),
        )
        sheet.anchor, sheet.deviations = margin, terms
        self.weights_, self.intercept_ = np.split(fit_linear(Panel.whole(sheet), self.scorer).point, [len(terms)])

    def _stacked(self, piece: Panel, margin: Array) -> Array:
        return np.concatenate([np.zeros((1, *margin.shape)), *self.terms(piece, margin)], dtype=np.float32)

    def correction(self, piece: Panel, margin: Array) -> Array:
        mixed = np.tensordot(self.weights_.astype(np.float32), self._stacked(piece, margin), 1)
        return mixed + (self.weights_.sum() - 1) * margin + self.intercept_

    def probability_gaps(self, piece: Panel, margin: Array) -> Array:
        gaps = np.stack([piece.member(index) for index in self.leaders_]) - piece.space.unlink(margin)
        return LOGITS_PER_PROBABILITY * gaps


class TwoScales(TermsCorrector):
    """Probabilities beside logits: the first tell more near the decision, the second in the tails."""

    name, label, tasks = "two_scales", "Linear stack on logits and probabilities", CLASSIFICATION
    terms_per_member, prior_weight = 2, 0.3

    def terms(self, piece: Panel, margin: Array) -> list[Array]:
        return [self.disagreements(piece, margin), self.probability_gaps(piece, margin)]


class Adaptive(TermsCorrector):
    """Weights that vary with the stack's prediction, with the members' discord, and with each one's own dissent."""

    name, label = "adaptive", "Adaptive weights"
    terms_per_member, prior_weight = 5, 0.2

    def prepare(self, sample: Panel, margin: Array) -> None:
        gaps = self.disagreements(sample, margin)
        self.spreads_ = gaps.reshape(len(gaps), -1).std(axis=1).reshape(-1, *[1] * margin.ndim) + 1e-9
        discord = _discord(gaps, margin)
        self.discord_ = np.array([discord.mean(), 2 * discord.std() + 1e-9])

    def terms(self, piece: Panel, margin: Array) -> list[Array]:
        gaps = self.disagreements(piece, margin)
        discord = np.tanh((_discord(gaps, margin) - self.discord_[0]) / self.discord_[1]).astype(np.float32)
        level = np.tanh(margin) if self.task == "regression" else 2 * piece.space.unlink(margin) - 1
        centred = margin if margin.ndim == 1 else margin - margin.mean(axis=1, keepdims=True)
        terms = [
            gaps,
            np.tanh(gaps / self.spreads_) * self.spreads_,
            gaps * discord,
            gaps * level.astype(np.float32),
            (centred * discord)[None],
        ]
        return terms if self.task == "regression" else [*terms, self.probability_gaps(piece, margin)]


def _discord(gaps: Array, margin: Array) -> Array:
    """The logarithm of the members' mean distance from the stack, per row."""
    discord = np.log(np.abs(gaps).mean(axis=0) + 1e-3)
    return discord if margin.ndim == 1 else (discord * softmax(margin)).sum(axis=1, keepdims=True)
