"""Fits a linear stack by Newton's method, under a ridge penalty whose strength the data sets."""

from dataclasses import dataclass, replace

import numpy as np

from .metrics import Metric
from .objectives import Absolute, Logistic, Multinomial, Objective, Squared
from .panel import Panel
from .quadratic import Quadratic, anchor_point, expand, slope, squared_blocks, total
from .truth import Array

STRENGTHS = 10.0 ** np.arange(-5.5, 2.1, 0.5)
# Test predictions, being means of fold models, are less noisy than the out-of-fold ones that set the
# penalty. Loosening it costs next to nothing out of fold, and gains on them.
RELAXATION = 0.2
MAX_STEPS = 40
MAX_HALVINGS = 20
CORNER = 0.2  # the rounding of the absolute error, in typical errors
SETTLED = 1e-3  # in units of deviance: far below what the data can tell apart


@dataclass(frozen=True, eq=False)
class LinearFit:
    objective: Objective
    point: Array  # member weights, then intercepts
    penalty: Array  # the fit minimises loss + point' penalty point / 2
    ridge: Array  # a plain, light ridge for refitting subsets of the members
    blocks: dict[int, Quadratic]  # expanded near `point`


def objective_for(panel: Panel, metric: Metric) -> Objective:
    if panel.space.task != "regression":
        return Logistic() if panel.space.task == "binary" else Multinomial()
    if metric.objective != "absolute":
        return Squared()
    errors = np.abs(panel.margin(_least_squares(panel).point[:-1]) + _least_squares(panel).point[-1] - panel.target)
    return Absolute(max(CORNER * float(np.median(errors)), 1e-6))


def fit_linear(panel: Panel, metric: Metric, start: LinearFit | None = None) -> LinearFit:
    """The fit on `panel`. A `start` from a larger panel saves steps; the problem is convex, so it leaks nothing."""

    def fit() -> LinearFit:
        objective = objective_for(panel, metric)
        if isinstance(objective, Squared):
            return _least_squares(panel)
        if isinstance(objective, Absolute):
            return _descend(panel, objective, expand(panel, objective, _least_squares(panel).point))
        if start is not None:
            return _descend(panel, objective, [start.blocks[block] for block in panel.blocks])
        return _descend(panel, objective, expand(panel, objective, anchor_point(panel)))

    return panel.cached(("linear", metric.objective), fit)


def _least_squares(panel: Panel) -> LinearFit:
    def fit() -> LinearFit:
        blocks = squared_blocks(panel)
        local = total(blocks)
        penalty, ridge = choose_penalty(local, Squared(), panel.n_members)
        point = local.point + newton_step(local, penalty)
        return LinearFit(Squared(), point, penalty, ridge, dict(zip(panel.blocks, blocks, strict=True)))

    return panel.cached(Squared, fit)


def dispersion(objective: Objective, local: Quadratic) -> float:
    """The noise of one row: what turns a gain in loss into a chi-square."""
    if isinstance(objective, Squared):
        return max(2 * local.loss / local.rows, 1e-12)
    return local.rows / local.hessian[-1, -1] if isinstance(objective, Absolute) else 1.0


def newton_step(local: Quadratic, penalty: Array) -> Array:
    return -np.linalg.solve(local.hessian + penalty, local.gradient + penalty @ local.point)


def _descend(panel: Panel, objective: Objective, blocks: list[Quadratic]) -> LinearFit:
    """Keep a Hessian, and the penalty chosen with it, for as long as it predicts the steps' gains."""
    local = total(blocks)
    penalty, ridge = choose_penalty(local, objective, panel.n_members)
    for _ in range(MAX_STEPS):
        step = newton_step(local, penalty)
        promised = -step @ (local.gradient + penalty @ local.point) / 2
        if objective.deviance(promised, local.rows, local.hessian[-1, -1]) < SETTLED:
            break
        local, gained = _line_search(panel, objective, local, penalty, step)
        if gained <= 0:
            break
        if abs(gained / promised - 1) > 0.15:
            blocks = expand(panel, objective, local.point)
            local = total(blocks)
            penalty, ridge = choose_penalty(local, objective, panel.n_members)
    return LinearFit(objective, local.point, penalty, ridge, dict(zip(panel.blocks, blocks, strict=True)))


def _line_search(
    panel: Panel, objective: Objective, local: Quadratic, penalty: Array, step: Array
) -> tuple[Quadratic, float]:
    before = local.loss + local.point @ penalty @ local.point / 2
    for halvings in range(MAX_HALVINGS):
        point = local.point + step / 2**halvings
        loss, gradient = slope(panel, objective, point)
        gained = before - loss - point @ penalty @ point / 2
        if gained > 0:
            return replace(local, point=point, loss=loss, gradient=gradient), float(gained)
    return local, 0.0


def choose_penalty(local: Quadratic, objective: Objective, count: int) -> tuple[Array, Array]:
    """Average the penalty's strength over its marginal likelihood, which needs no inner folds."""
    shape, scales, base = _prior(local, objective, count)
    origin = local.moved(np.zeros(len(local.point)))
    deviances = np.array(
        [
            _marginal_deviance(origin, objective, base + strength * shape) - (count - 1) * np.log(strength)
            for strength in STRENGTHS
        ]
    )
    belief = np.exp((deviances.min() - deviances) / 2)
    strength = RELAXATION * float(np.exp(belief @ np.log(STRENGTHS) / belief.sum()))
    ridge = np.diag(base).copy()
    ridge[:count] += count / local.rows * scales
    return base + strength * shape, ridge


def _prior(local: Quadratic, objective: Objective, count: int) -> tuple[Array, Array, Array]:
    """The penalty's shape, its scale on each member, and a faint base that keeps every fit defined.

    It pulls the weights towards a plain average and leaves their sum free. A member that strays
    far from the others has a smaller part in that average, and is held to it more firmly.
    """
    gram = local.hessian[:count, :count]
    distances = np.diag(gram)[:, None] + np.diag(gram) - 2 * gram
    scales = np.median(distances, axis=1)
    scales = np.maximum(scales, 0) + 1e-2 * np.median(scales) + 1e-9 * np.median(np.diag(gram)) + 1e-9
    away = np.eye(count) - (1 / scales / (1 / scales).sum())[:, None]
    shape = np.zeros_like(local.hessian)
    shape[:count, :count] = away.T @ (scales[:, None] * away)
    base = 1e-6 * np.append(scales + np.diag(gram).clip(0), np.ones(len(shape) - count))
    if isinstance(objective, Logistic):
        # Separable rows, or a class that a fold lacks, would otherwise send parameters to infinity.
        base += np.append(np.full(count, 0.1), np.full(len(shape) - count, 0.5))
    return shape, scales, np.diag(base)


def _marginal_deviance(origin: Quadratic, objective: Objective, penalty: Array) -> float:
    """Laplace's approximation. One bordered Cholesky factor gives both the best loss and the determinant."""
    size = len(penalty)
    bordered = np.empty((size + 1, size + 1))
    bordered[:size, :size], bordered[size, size] = origin.hessian + penalty, 1e300
    bordered[size, :size] = bordered[:size, size] = origin.gradient
    try:
        factor = np.linalg.cholesky(bordered)
    except np.linalg.LinAlgError:
        return np.inf
    loss = origin.loss - factor[size, :size] @ factor[size, :size] / 2
    deviance = objective.deviance(float(loss), origin.rows, origin.hessian[-1, -1])
    return deviance + 2 * float(np.log(np.diag(factor)[:size]).sum())
