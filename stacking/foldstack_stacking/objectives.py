"""The smooth losses that meta-learners minimise, as functions of a margin in link space."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from .truth import Array


def sigmoid(margin: Array) -> Array:
    return 1 / (1 + np.exp(-np.maximum(margin, -80)))


def softmax(margin: Array) -> Array:
    odds = np.exp(margin - margin.max(axis=-1, keepdims=True))
    return odds / np.einsum("...k->...", odds)[..., None]


class Objective(ABC):
    @abstractmethod
    def evaluate(self, margin: Array, target: Array) -> tuple[float, Array, Array]:
        """The summed loss, and its slope and curvature in each margin.

        With several classes the curvature is a matrix, diag(p) - pp', and is returned as p.
        """

    @abstractmethod
    def deviance(self, loss: float, rows: int, curvature: float) -> float:
        """Twice the negative log-likelihood that a summed loss stands for, up to a constant."""


class Squared(Objective):
    def evaluate(self, margin: Array, target: Array) -> tuple[float, Array, Array]:
        error = margin - target
        return float(error @ error) / 2, error, np.ones(len(error))

    def deviance(self, loss: float, rows: int, curvature: float) -> float:
        return rows * float(np.log(max(loss, 1e-30)))


@dataclass
class Absolute(Objective):
    """The absolute error, with its corner rounded over `width` so that Newton's method applies."""

    width: float

    def evaluate(self, margin: Array, target: Array) -> tuple[float, Array, Array]:
        error = margin - target
        size = np.sqrt(error * error + self.width**2)
        return float(size.sum()), error / size, self.width**2 / (size * size * size)

    def deviance(self, loss: float, rows: int, curvature: float) -> float:
        return 2 * loss * curvature / rows


class Logistic(Objective):
    def evaluate(self, margin: Array, target: Array) -> tuple[float, Array, Array]:
        chance = sigmoid(margin)
        loss = np.maximum(margin, 0).sum() - margin @ target - np.log(np.maximum(chance, 1 - chance)).sum()
        return float(loss), chance - target, chance * (1 - chance)

    def deviance(self, loss: float, rows: int, curvature: float) -> float:
        return 2 * loss


class Multinomial(Logistic):
    def evaluate(self, margin: Array, target: Array) -> tuple[float, Array, Array]:
        chance, own = softmax(margin), (np.arange(len(target)), target)
        slope = chance.copy()
        slope[own] -= 1
        return -float(np.log(chance[own] + 1e-300).sum()), slope, chance
