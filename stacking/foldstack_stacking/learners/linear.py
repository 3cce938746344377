"""Linear learners in link space."""

from dataclasses import replace
from typing import Self

import numpy as np

from ..newton import LinearFit, fit_linear
from ..panel import Panel
from ..quadratic import total
from ..truth import Array
from .base import Learner


class Linear(Learner):
    """Ridge or logistic regression: one weight per member, of either sign, and one intercept per class."""

    name, label = "linear", "Linear stack"

    def learn(self, panel: Panel) -> Self:
        return self._keep(fit_linear(panel, self.scorer), panel.n_members)

    def refit(self, part: Panel) -> Self:
        fit_linear(part, self.scorer, start=self._fit)
        return replace(self).learn(part)

    def _keep(self, fit: LinearFit, count: int) -> Self:
        self._fit = fit
        self.weights_, self.intercept_ = fit.point[:count], fit.point[count:]
        return self

    def margin(self, panel: Panel) -> Array:
        return panel.margin(self.weights_) + self.intercept_

    def apply(self, panel: Panel) -> Array:
        return panel.space.unlink(self.margin(panel))

    def member_weights(self) -> Array:
        return self.weights_


class NonNegativeLeastSquares(Linear):
    """The linear stack with no negative weight. Other losses are solved in their weighted least-squares form."""

    name, label = "nnls", "Non-negative least squares"

    def learn(self, panel: Panel) -> Self:
        from scipy.optimize import lsq_linear

        fit, count = fit_linear(panel, self.scorer), panel.n_members
        origin = total(fit.blocks.values()).moved(np.zeros(len(fit.point)))
        factor = np.linalg.cholesky(origin.hessian + fit.penalty)
        lowest = np.where(np.arange(len(fit.point)) < count, 0, -np.inf)
        solved = lsq_linear(factor.T, -np.linalg.solve(factor, origin.gradient), (lowest, np.inf), method="bvls")
        return self._keep(replace(fit, point=np.maximum(solved.x, lowest)), count)

    def refit(self, part: Panel) -> Self:
        return replace(self).learn(part)
