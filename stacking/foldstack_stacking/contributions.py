"""Who earned the gain: each member's share, and what the linear stack would lose without it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from .comparison import margin_of_error
from .conditioning import fit_conditioner
from .copies import near_copies
from .levels import make_panel
from .metrics import Metric, constant_prediction, get_metric
from .newton import LinearFit, choose_penalty, dispersion, fit_linear, objective_for
from .objectives import Absolute, Logistic, Objective, Squared
from .panel import Panel, Sheet
from .quadratic import Quadratic, anchor_point, expand, total
from .schedule import Schedule
from .shapley import rotations, shapley_gains
from .truth import Array, HiddenLabels, Predictions, Truth

OWNER_ORDERS = 48


@dataclass(frozen=True, eq=False)
class Credit:
    """One entry per member. A copy has no share, and its original is judged as if the copy were absent."""

    originals: list[int]
    shares: Array
    loss_without: Array
    margins: Array  # half the 95% interval of `loss_without`
    unit: str  # the loss in which `loss_without` is stated


def credit_members(
    panel: Panel, schedule: Schedule, metric: Metric, parents: Mapping[int, Sequence[int]], seed: int
) -> Credit:
    fit, count = fit_linear(panel, metric), panel.n_members
    if not isinstance(fit.objective, Squared):
        # The solver stops renewing its Hessian early; credit must not depend on where.
        fit = replace(fit, blocks=dict(zip(panel.blocks, expand(panel, fit.objective, fit.point), strict=True)))
    local = total(fit.blocks.values())
    gram, pull = _centred(local, fit.penalty, count)
    originals = _originals(fit, local, count)
    kept = np.unique(originals)
    basis = _basis(gram, originals, parents)
    ridge = fit.ridge[kept]
    shares, loss_without, margins = np.zeros((3, count))
    gains = shapley_gains(basis.T @ gram @ basis + np.diag(ridge), basis.T @ pull, seed)
    shares[kept] = gains / (gains.sum() or 1)
    rises = _leave_one_out(fit, schedule, basis, ridge)
    unit, factors = _unit(fit, panel, local, rises[0])
    loss_without[kept], margins[kept] = factors * rises
    return Credit(originals, shares, loss_without, margins, unit)


def _centred(local: Quadratic, penalty: Array, count: int) -> tuple[Array, Array]:
    """The members' normal equations once the intercepts, that is the constant prediction, are fitted."""
    origin = local.moved(np.zeros(len(local.point)))
    cross = origin.hessian[count:, :count]
    through = np.linalg.solve((origin.hessian + penalty)[count:, count:], cross)
    gram = origin.hessian[:count, :count] - cross.T @ through
    return gram, through.T @ origin.gradient[count:] - origin.gradient[:count]


def _originals(fit: LinearFit, local: Quadratic, count: int) -> list[int]:
    noise = dispersion(fit.objective, local.moved(fit.point))
    residual = 2 * local.loss if isinstance(fit.objective, Logistic) else noise * local.rows
    return near_copies(*_centred(local, fit.penalty, count), noise, residual)


def _basis(gram: Array, originals: list[int], parents: Mapping[int, Sequence[int]]) -> Array:
    """One column per original: the member itself, less whatever its parents already say."""
    basis = np.eye(len(gram))
    for child, own in parents.items():
        known = sorted({originals[parent] for parent in own} - {child})
        if known:
            basis[known, child] = -np.linalg.lstsq(gram[np.ix_(known, known)], gram[known, child], 1e-9)[0]
    return basis[:, np.unique(originals)]


def _unit(fit: LinearFit, panel: Panel, local: Quadratic, rises: Array) -> tuple[str, Array | float]:
    """The loss that users know, and the factors that turn rises of the objective per row into it."""
    if isinstance(fit.objective, Logistic):
        return "log loss", 1.0
    if isinstance(fit.objective, Absolute):
        return "MAE", panel.space.scale
    variance = dispersion(fit.objective, local.moved(fit.point))
    factors = 2 * panel.space.scale / (np.sqrt(variance) + np.sqrt(np.maximum(variance + 2 * rises, 0)))
    return "RMSLE" if panel.space.logarithmic else "RMSE", factors


def _leave_one_out(fit: LinearFit, schedule: Schedule, basis: Array, ridge: Array) -> Array:
    """The cross-validated rise in loss per row when each member is dropped and the rest refitted, and its margin."""
    count, kept = basis.shape
    width = len(fit.point) - count
    lift = np.zeros((count + width, kept + width))
    lift[:count, :kept], lift[count:, kept:] = basis, np.eye(width)
    penalty = np.diag(np.append(ridge, fit.ridge[count:]))
    rises, sizes = [], []
    for train, valid in schedule.splits():
        if not train:
            continue
        origin = total(fit.blocks[block] for block in train).moved(np.zeros(len(lift)))
        inverse = np.linalg.inv(lift.T @ origin.hessian @ lift + penalty)
        weights = -inverse @ (lift.T @ origin.gradient)
        moves = lift @ (inverse[:, :kept] * -(weights / np.diag(inverse))[:kept])
        for block in valid:
            held_out = fit.blocks[block].moved(lift @ weights)
            rises.append(held_out.gradient @ moves + np.einsum("ij,ij->j", moves, held_out.hessian @ moves) / 2)
            sizes.append(held_out.rows)
    if not rises:
        return np.array([np.zeros(kept), np.full(kept, np.inf)])
    mean = np.sum(rises, axis=0) / sum(sizes)
    terms = (np.array(rises) - np.outer(sizes, mean)) / sum(sizes)
    return np.array([mean, [margin_of_error(column) for column in terms.T]])


def group_shares(
    truth: Truth, members: Mapping[str, Predictions], owner: Mapping[str, str], hidden: HiddenLabels
) -> dict[str, float]:
    """Each owner's Shapley share of the fall in loss on hidden test rows, from the constant prediction.

    Every coalition's weights come from out-of-fold rows alone, so faking those can only cost. An owner
    that does harm has a negative share; the positive shares sum to 1.
    """
    shares = dict.fromkeys((owner[name] for name in members), 0.0)
    tested = {name: (member.oof, member.test) for name, member in members.items() if member.test is not None}
    if not tested or not len(hidden.rows):
        return shares
    schedule = Schedule.of(truth)
    oof = [pair[0] for pair in tested.values()]
    conditioner = fit_conditioner(truth, oof, schedule.rows)
    panel = make_panel(truth, conditioner.apply(oof), schedule)
    tests = conditioner.apply([test[hidden.rows] for _, test in tested.values()])
    sheet = replace(Panel.of(panel.space, tests).sheet, y=hidden.y)
    owners, of_member = np.unique([owner[name] for name in tested], return_inverse=True)
    gains = _owner_gains(panel, sheet, get_metric(truth.metric), of_member)
    shares.update(zip(owners.tolist(), (gains / (gains.clip(0, None).sum() or 1)).tolist(), strict=True))
    return shares


def _owner_gains(panel: Panel, hidden: Sheet, metric: Metric, owner: Array) -> Array:
    objective = objective_for(panel, metric)
    objective = Squared() if isinstance(objective, Absolute) else objective
    # Around the consensus rather than the fitted stack, which a faked member would make degenerate.
    local = total(expand(panel, objective, anchor_point(panel)))
    fit = LinearFit(objective, local.point, *choose_penalty(local, objective, panel.n_members), {})
    kept = np.unique(_originals(fit, local, panel.n_members))
    players, origin = np.unique(owner[kept]), local.moved(np.zeros(len(local.point)))
    constant = panel.space.link(constant_prediction(metric, panel.y, panel.width)[None])
    baseline = objective.evaluate(np.broadcast_to(constant, hidden.anchor.shape), hidden.target)[0]
    intercepts, gains = np.arange(panel.n_members, len(local.point)), np.zeros(owner.max() + 1)
    orders = players[rotations(len(players), OWNER_ORDERS, np.random.default_rng(0))]
    for order in orders:
        points = _growing_fits(origin, fit.ridge, [intercepts, *(kept[owner[kept] == player] for player in order)])
        gains[order] -= np.diff([baseline, *_hidden_losses(hidden, objective, points[1:])])
    return gains / len(orders)


def _growing_fits(origin: Quadratic, ridge: Array, arrivals: list[Array]) -> Array:
    """The fitted parameters after each group of them arrives, all from one Cholesky factor."""
    index = np.concatenate(arrivals)
    factor = np.linalg.cholesky(origin.hessian[np.ix_(index, index)] + np.diag(ridge[index]))
    present = np.arange(len(index))[:, None] < np.cumsum([len(arrival) for arrival in arrivals])
    points = np.zeros((len(arrivals), len(ridge)))
    points[:, index] = np.linalg.solve(factor.T, np.linalg.solve(factor, -origin.gradient[index])[:, None] * present).T
    return points


def _hidden_losses(hidden: Sheet, objective: Objective, points: Array) -> list[float]:
    weights, intercepts = np.split(points, [len(hidden.members)], axis=1)
    mixed = np.tensordot(weights.astype(np.float32), hidden.deviations, 1)
    return [
        objective.evaluate(part + total_weight * hidden.anchor + intercept, hidden.target)[0]
        for part, total_weight, intercept in zip(mixed, weights.sum(axis=1), intercepts, strict=True)
    ]
