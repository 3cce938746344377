"""Who earned the gain: each member's share, and what the linear stack would lose without it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from .comparison import margin_of_error
from .conditioning import condition
from .copies import USEFUL, near_copies, negligible
from .levels import make_panel
from .metrics import Metric, get_metric
from .model import find_outliers
from .newton import LinearFit, choose_penalty, dispersion, fit_linear, objective_for
from .objectives import Absolute, Logistic, Squared
from .outliers import OutlierLimits
from .panel import Panel, Sheet
from .quadratic import Quadratic, anchor_point, expand, total
from .regression import NormalEquations
from .schedule import Schedule
from .shares import split_gain, use_of
from .truth import Array, HiddenLabels, Predictions, Truth

MAX_HARMFUL = 5  # owners tried for harm, at a fit each: the screen has already held the plain leaks


@dataclass(frozen=True, eq=False)
class Credit:
    """One entry per member. A copy has no share, and its original is judged as if the copy were absent."""

    originals: list[int]
    shares: Array
    loss_without: Array
    margins: Array  # half the 95% interval of `loss_without`
    unit: str  # the loss in which `loss_without` is stated


def credit_members(
    panel: Panel, schedule: Schedule, metric: Metric, parents: Mapping[int, Sequence[int]], weights: Array
) -> Credit:
    """`weights` are the members' in the published stack."""
    fit = _settled_fit(panel, metric)
    equations = NormalEquations.of(fit, panel)
    originals = near_copies(equations)
    kept, basis = np.unique(originals), _basis(equations.gram, originals, parents)
    use = use_of(equations, weights)
    for child in sorted(parents, reverse=True):
        use[list(parents[child])] += use[child]
    shares = _shares(equations, originals, basis, use)
    if not shares.any():  # nothing beats the constant, so there is no gain to split: the weights are all there is
        shares = np.bincount(originals, weights.clip(0), len(weights)) / (weights.clip(0).sum() or 1)
    loss_without, margins = np.zeros((2, panel.n_members))
    rises = _leave_one_out(fit, schedule, basis, fit.ridge[kept])
    unit, factors = _unit(fit, panel, total(fit.blocks.values()), rises[0])
    loss_without[kept], margins[kept] = factors * rises
    return Credit(originals, shares, loss_without, margins, unit)


def _settled_fit(panel: Panel, metric: Metric) -> LinearFit:
    """The solver stops renewing its Hessian early; credit must not depend on where."""
    fit = fit_linear(panel, metric)
    if isinstance(fit.objective, Squared):
        return fit
    return replace(fit, blocks=dict(zip(panel.blocks, expand(panel, fit.objective, fit.point), strict=True)))


def _shares(equations: NormalEquations, originals: list[int], basis: Array, use: Array, capped: bool = True) -> Array:
    """The use of a copy counts for its original."""
    kept, shares = np.unique(originals), np.zeros(len(originals))
    use = np.bincount(originals, use)[kept]
    shares[kept] = split_gain(equations.combined(basis), use, negligible(equations)[kept], capped=capped)
    return shares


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
    truth: Truth,
    members: Mapping[str, Predictions],
    owner: Mapping[str, str],
    hidden: HiddenLabels,
    weights: Mapping[str, float] | None = None,
) -> dict[str, float]:
    """Each owner's share of what the members explain on hidden test rows, by the same rules as a member's.

    Members come in order of arrival, and `weights` are theirs in the published stack. Out-of-fold predictions
    never raise a share, so faking them can only cost.
    """
    shares = dict.fromkeys((owner[name] for name in members), 0.0)
    tested = {name: (member.oof, member.test) for name, member in members.items() if member.test is not None}
    if not tested or not len(hidden.rows):
        return shares
    claimed, shown = _on_both_sides(truth, list(tested.values()), hidden)
    owners, of_member = np.unique([owner[name] for name in tested], return_inverse=True)
    harmful = _harmful_owners(claimed, shown, of_member)
    # Where the stack leaned on a harmful owner, its weights say nothing of the others.
    use, capped = np.ones(len(tested)), False
    if weights is not None and not harmful.any():
        use, capped = use_of(claimed, np.array([weights.get(name, 0.0) for name in tested])), True
    kept = np.flatnonzero(~harmful[of_member])
    originals = near_copies(shown.among(kept))
    earned = _shares(shown.among(kept), originals, np.eye(len(kept))[:, np.unique(originals)], use[kept], capped)
    return shares | dict(zip(owners.tolist(), np.bincount(of_member[kept], earned, len(owners)).tolist(), strict=True))


def _on_both_sides(
    truth: Truth, members: list[tuple[Array, Array]], hidden: HiddenLabels
) -> tuple[NormalEquations, NormalEquations]:
    """The equations of the out-of-fold rows and of the hidden rows, with members as the stack reads them."""
    metric, schedule = get_metric(truth.metric), Schedule.of(truth)
    conditioned = condition(truth, [oof for oof, _ in members], schedule.rows)
    panel, probabilities = make_panel(truth, conditioned.members, schedule), conditioned.probabilities
    tests = [test[hidden.rows] for _, test in members]
    limits = OutlierLimits.fit(panel.sheet, schedule.ordered, conditioned.replaced > 0)
    limits, outliers = find_outliers(limits, probabilities, tests)
    tests = limits.replaced(probabilities.apply(tests) if probabilities else tests, outliers)
    sheet = Sheet(panel.space, tests, np.arange(len(hidden.y)), np.array([0, len(hidden.y)]), hidden.y)
    # Around the consensus rather than the fitted stack, which a faked member would make degenerate.
    objective = Squared() if truth.task == "regression" else objective_for(panel, metric)
    blocks = expand(panel, objective, anchor_point(panel))
    penalties = choose_penalty(total(blocks), objective, len(tests))
    claimed = LinearFit(objective, anchor_point(panel), *penalties, dict(enumerate(blocks)))
    shown = Panel.whole(sheet)
    return NormalEquations.of(claimed, panel), NormalEquations.of(_settled_fit(shown, metric), shown)


def _harmful_owners(claimed: NormalEquations, shown: NormalEquations, owner: Array) -> Array:
    """A mask of the owners without whom weights from the out-of-fold rows do clearly better on hidden ones."""

    def weights_without(left_out: Array) -> Array:
        kept, weights = np.flatnonzero(~left_out[owner]), np.zeros(len(owner))
        weights[kept] = claimed.among(kept).non_negative_weights()
        return weights

    def explained(weights: Array) -> float:
        """At the best scale, since a leak inflates the weights' sum too."""
        return max(float(weights @ shown.moments), 0) ** 2 / float(weights @ shown.gram @ weights or 1)

    left_out = np.zeros(owner.max() + 1, bool)
    harmful, weights = left_out.copy(), weights_without(left_out)
    best, clearly = explained(weights), USEFUL**2 * shown.noise
    # One faker hides the next, so the heaviest owners are left out in turn, and the best point on the way is kept.
    for _ in range(min(MAX_HARMFUL, len(left_out) - 1)):
        left_out[np.where(left_out, -np.inf, np.bincount(owner, weights * claimed.moments)).argmax()] = True
        weights = weights_without(left_out)
        if explained(weights) > best + clearly:
            harmful, best = left_out.copy(), explained(weights)
    # An honest owner may have been heavier than a faker, and so left out before it.
    for suspect in np.flatnonzero(harmful):
        harmful[suspect] = False
        harmful[suspect] = explained(weights_without(harmful)) < best - clearly
    return harmful
