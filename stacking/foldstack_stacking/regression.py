"""The labels' regression on the members, reduced to sums of products. Credit is worked out from these alone."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from .newton import LinearFit, dispersion
from .objectives import Logistic, Squared
from .panel import Panel
from .quadratic import total
from .truth import Array

TINY = 1e-100  # keeps a constant member from dividing by zero
SAMPLE_ROWS = 2_000


@dataclass(frozen=True, eq=False)
class NormalEquations:
    """Centred least squares: exact for squared error, and for other losses weighted as at the linear fit."""

    gram: Array  # X'X, over members
    moments: Array  # X'y
    noise: float  # one row's residual variance
    residual: float  # the sum of squares that the linear fit leaves
    explained: float  # and the one that it explains
    rows: int  # as many unweighted rows as would tell as much

    @classmethod
    def of(cls, fit: LinearFit, panel: Panel) -> Self:
        """The members' equations, once the intercepts are fitted."""
        local, count = total(fit.blocks.values()), panel.n_members
        origin = local.moved(np.zeros(len(local.point)))
        cross = origin.hessian[count:, :count]
        through = np.linalg.solve((origin.hessian + fit.penalty)[count:, count:], cross)
        gram = origin.hessian[:count, :count] - cross.T @ through
        moments = through.T @ origin.gradient[count:] - origin.gradient[:count]
        noise = dispersion(fit.objective, local.moved(fit.point))
        residual = 2 * local.loss if isinstance(fit.objective, Logistic) else noise * local.rows
        weights = fit.point[:count]
        explained = float(weights @ (2 * moments - gram @ weights))
        return cls(gram, moments, noise, residual, explained, int(local.rows * _evenness(fit, panel)))

    def among(self, members: Array) -> Self:
        return replace(self, gram=self.gram[np.ix_(members, members)], moments=self.moments[members])

    def combined(self, basis: Array) -> Self:
        """The equations of the combinations of members in the columns of `basis`."""
        return replace(self, gram=basis.T @ self.gram @ basis, moments=basis.T @ self.moments)

    @cached_property
    def squares(self) -> Array:
        """Each member's own sum of squares."""
        return np.maximum(np.diag(self.gram), TINY)

    @cached_property
    def explained_alone(self) -> Array:
        return np.square(self.moments.clip(0)) / self.squares

    def non_negative_weights(self, ridge: Array | float = 0.0) -> Array:
        return non_negative_weights(self.gram, self.moments, ridge)


def non_negative_weights(gram: Array, moments: Array, ridge: Array | float = 0.0) -> Array:
    """Non-negative least squares from X'X and X'y."""
    from scipy.optimize import nnls

    squares = np.maximum(np.diag(gram), TINY)
    norms = np.sqrt(squares)
    scaled = gram / np.outer(norms, norms) + np.diag(ridge / squares)
    # Sums in float32 can leave the matrix slightly indefinite, which rules out a Cholesky factor.
    values, vectors = np.linalg.eigh(scaled)
    roots = np.sqrt(values.clip(1e-10))
    target = vectors.T @ (moments / norms) / roots
    return nnls(roots[:, None] * vectors.T, target, maxiter=30 * len(norms))[0] / norms


def _evenness(fit: LinearFit, panel: Panel) -> float:
    """Kish's effective share of the rows, which the loss weighs by its curvature."""
    if isinstance(fit.objective, Squared):
        return 1.0
    sample, count = panel.sample(SAMPLE_ROWS), panel.n_members
    curvature = fit.objective.evaluate(sample.margin(fit.point[:count]) + fit.point[count:], sample.target)[2]
    weights = curvature if curvature.ndim == 1 else 1 - np.square(curvature).sum(axis=1)
    return float(weights.mean() ** 2 / (np.square(weights).mean() + TINY))
