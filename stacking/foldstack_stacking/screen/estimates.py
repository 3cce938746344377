"""Statistics with standard errors that hold for heavy tails, rare classes and grouped rows.

Arguments are centred and shaped (rows, width): the classes of one row are not independent observations.
"""

import math
from dataclasses import dataclass

import numpy as np

from foldstack_stacking.truth import Array

TINY = 1e-30


@dataclass(frozen=True)
class Estimate:
    value: float
    error: float

    def low(self, errors: float) -> float:
        return self.value - errors * self.error

    def high(self, errors: float) -> float:
        return self.value + errors * self.error

    def __sub__(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value - other.value, math.hypot(self.error, other.error))


def row_products(a: Array, b: Array) -> Array:
    return np.einsum("ij,ij->i", a, b)


def fisher(correlation: float) -> float:
    return math.atanh(min(max(correlation, -0.9999), 0.9999))


def correlation(a: Array, b: Array, groups: Array | None = None) -> Estimate:
    """On Fisher's scale. A correlation that rests on a few rows, or a few groups, gets a wide error."""
    products = row_products(a, b)
    norm = math.sqrt(np.vdot(a, a) * np.vdot(b, b)) + TINY
    error = max(float(np.linalg.norm(products)), _error_of_sum(products - products.mean(), groups)) / norm
    return Estimate(fisher(products.sum() / norm), max(error, 1 / math.sqrt(a.size)))


def slope(x: Array, y: Array, groups: Array | None = None) -> Estimate:
    norm = float(np.vdot(x, x)) + TINY
    value = float(np.vdot(x, y)) / norm
    return Estimate(value, _error_of_sum(row_products(x, y - value * x), groups) / norm)


def mean(terms: Array, groups: Array | None = None) -> Estimate:
    value = float(terms.mean())
    return Estimate(value, _error_of_sum(terms - value, groups) / len(terms))


def log_mean(terms: Array, groups: Array | None = None) -> Estimate:
    """The logarithm of the mean of non-negative row terms."""
    found = mean(terms, groups)
    return Estimate(math.log(found.value + TINY), found.error / (found.value + TINY))


def log_variance(a: Array, groups: Array | None = None) -> Estimate:
    return log_mean(row_products(a, a), groups)


def _error_of_sum(deviations: Array, groups: Array | None) -> float:
    by_row = float(np.linalg.norm(deviations))
    return by_row if groups is None else max(by_row, float(np.linalg.norm(np.bincount(groups, deviations))))
