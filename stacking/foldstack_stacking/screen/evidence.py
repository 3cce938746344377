"""Measure what one member knows about the labels that a crowd of other members does not."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foldstack_stacking.formulas import are_probabilities
from foldstack_stacking.regression import non_negative_weights
from foldstack_stacking.screen import estimates
from foldstack_stacking.screen.estimates import TINY, Estimate, row_products
from foldstack_stacking.screen.sample import TARGET, Sample
from foldstack_stacking.truth import Array

MAX_PANEL = 100
ROWS_PER_PANELLIST = 8
ROWS_PER_STRAGGLER = 12
MIN_ROWS = 40  # in one fold, or in public: with fewer, the errors themselves are unreliable


@dataclass(frozen=True, eq=False)
class Evidence:
    """Regress both the member and the target on the crowd.

    What remains of the member is its *novelty*, and what remains of the target the crowd's *error*.
    """

    sample: Sample
    member: int
    crowd: Array

    @cached_property
    def panel(self) -> Array:
        size = min(MAX_PANEL, self.sample.oof.n_rows // ROWS_PER_PANELLIST)
        if len(self.crowd) <= size:
            return self.crowd
        return _select_panel(self.sample.oof.covariance, self.member, self.crowd, size)

    @cached_property
    def weights(self) -> Array:
        """The two combinations of members that give the novelty and the error."""
        covariance = self.sample.oof.covariance
        among = covariance[np.ix_(self.panel, self.panel)]
        weights = np.zeros((2, len(covariance)))
        weights[0, self.member] = weights[1, TARGET] = 1
        towards = covariance[np.ix_(self.panel, np.array([self.member, TARGET]))]
        weights[:, self.panel] = -np.linalg.solve(among + 1e-10 * np.diag(among.diagonal()), towards).T
        return weights

    @cached_property
    def moments(self) -> Array:
        return self.weights @ self.sample.oof.covariance @ self.weights.T

    @cached_property
    def overlap(self) -> float:
        """The correlation of novelty and error; its square is the share of the error that the member removes."""
        variances = self.moments.diagonal()
        if (variances < 1e-9 * self.sample.oof.spread[[self.member, TARGET]] ** 2).any():
            return 0.0
        return float(self.moments[0, 1] / np.sqrt(variances.prod()))

    @cached_property
    def residuals(self) -> Array:
        return self.sample.oof.combine(self.weights)

    @cached_property
    def insight(self) -> Estimate:
        """The overlap on Fisher's scale, with its error."""
        novelty, error = self.residuals
        found = estimates.correlation(novelty, error, self.sample.groups)
        return Estimate(found.value, found.error / np.sqrt(1 - len(self.panel) / len(error)))

    @cached_property
    def own_slope(self) -> float:
        """The factor that puts the member alone on the target's scale."""
        covariance = self.sample.oof.covariance
        return float(covariance[self.member, TARGET] / covariance[self.member, self.member])

    @property
    def echo(self) -> float:
        """How much of the crowd's error shows in the member: a row's own label's weight in a leak."""
        return float(self.moments[0, 1] / self.moments[1, 1]) * self.own_slope

    @cached_property
    def weight(self) -> Estimate:
        """The member's weight in the best blend with the crowd, whose weights may be negative."""
        novelty, error = self.residuals
        return estimates.slope(novelty, error, self.sample.groups)

    @cached_property
    def leverage(self) -> Estimate:
        """The member's weight, over the weight that it earns alone or with nobody subtracted, whichever is more.

        A model that uses what it knows earns at most 1. A leak earns more: subtracting the crowd leaves the label.
        """
        earned = self.own_slope
        if self.weight.value > earned:
            kept = np.r_[self.member, self.panel]
            covariance = self.sample.oof.covariance
            earned = max(earned, non_negative_weights(covariance[np.ix_(kept, kept)], covariance[kept, TARGET])[0])
        return Estimate(self.weight.value / earned, self.weight.error / earned)

    @property
    def following(self) -> float:
        """The member's slope on the crowd's best blend: about 1 for a model that knows what the crowd knows."""
        covariance = self.sample.oof.covariance
        explained = covariance[TARGET, TARGET] - self.moments[1, 1]
        return float(-self.weights[1, self.panel] @ covariance[self.panel, self.member] / (explained + TINY))

    @property
    def total_weight(self) -> float:
        """The member's and the crowd's weights together: well over 1 where they know different things."""
        return 1 + self.weight.value * (1 / self.own_slope - self.following)

    @property
    def tested(self) -> bool:
        return bool(self.sample.tested[self.member] and self.sample.tested[self.panel].all())

    @cached_property
    def fading(self) -> Estimate | None:
        """The log of the novelty's variance, out-of-fold over test. Real knowledge is there on both sides."""
        if self.sample.test is None or not self.tested:
            return None
        on_test = self.sample.test.combine(self.weights[:1])[0]
        return estimates.log_variance(self.residuals[0], self.sample.groups) - estimates.log_variance(on_test)

    @cached_property
    def wandering(self) -> Estimate | None:
        """The log of the member's squared distance from the crowd's best blend, test over out-of-fold.

        Averaging fold models, or a refit on more rows, brings an honest model closer: for it this is at most 0.
        """
        if self.sample.test is None or not self.tested:
            return None
        apart = self.weights[1:].copy()
        apart[0, [TARGET, self.member]] = 0, 1
        on_test, out_of_fold = (side.combine(apart)[0] for side in (self.sample.test, self.sample.oof))
        return estimates.log_variance(on_test) - estimates.log_variance(out_of_fold, self.sample.groups)

    @property
    def crowd_is_flawless(self) -> bool:
        """Whether a blend of the crowd gets all but a couple of rows' classes right."""
        missed = np.abs(self.residuals[1]).max(axis=1) > 0.5
        return self.sample.truth.task != "regression" and bool(np.count_nonzero(missed) < 3)

    @property
    def is_best(self) -> bool:
        return bool((self.sample.skill[self.member] > self.sample.skill[self.crowd]).all())

    @cached_property
    def peers(self) -> Array:
        """Everyone else with test predictions: not just the crowd, which peeling may have thinned to nobody."""
        return np.setdiff1d(np.flatnonzero(self.sample.tested & self.sample.informative), self.member)

    @cached_property
    def usual_narrowing(self) -> float:
        """The typical peer's spread, out-of-fold over test."""
        oof, test = self.sample.oof, self.sample.test
        if test is None or not len(self.peers):
            return 1.0
        return float(np.median(oof.spread[self.peers] / test.spread[self.peers]))

    @cached_property
    def narrowing(self) -> Estimate | None:
        """The log of the variance that the member shares with the target, over its whole variance on the test rows.

        Averaging fold models removes only noise, which the target does not share, so for an honest model this is
        at most 0. Where the others' test predictions narrow too, the rows differ, and that much is forgiven.
        """
        oof, test = self.sample.oof, self.sample.test
        if test is None or not self.sample.tested[self.member] or not len(self.peers):
            return None
        shared = oof.covariance[self.member, TARGET] / (oof.spread[self.member] * oof.spread[TARGET])
        fall = estimates.log_variance(oof.values[self.member], self.sample.groups)
        fall -= estimates.log_variance(test.values[self.member])
        return Estimate(fall.value + 2 * np.log(max(abs(shared), TINY) / max(self.usual_narrowing, 1)), fall.error)

    @cached_property
    def doubt(self) -> Estimate | None:
        """The log of the error that a classifier expects on the test rows, over its out-of-fold error."""
        oof, test = self.sample.oof, self.sample.test
        if self.sample.truth.task == "regression" or test is None or not self.sample.tested[self.member]:
            return None
        before, after = oof.raw(self.member), test.raw(self.member)
        if not are_probabilities(after):
            return None
        missed = before - oof.raw(TARGET)
        claimed = max(row_products(before, 1 - before), row_products(missed, missed), key=np.sum)
        # One wrong row's worth, so that a spotless small sample does not pass for certainty.
        claimed = claimed + 1 / len(claimed)
        rise = estimates.log_mean(row_products(after, 1 - after).clip(0)) - estimates.log_mean(claimed)
        peers = self.panel[self.sample.tested[self.panel]]
        expected = [(s.means * (1 - s.means)).sum(axis=1)[peers] - s.spread[peers] ** 2 for s in (test, oof)]
        usual = np.median((expected[0] + 1e-6) / (expected[1].clip(0) + 1e-6)) if len(peers) else 1.0
        return Estimate(rise.value - np.log(np.clip(usual, 1, 3)), rise.error)

    @cached_property
    def floor(self) -> tuple[float, int]:
        """The least probability that the member gives a true class, and how firmly the rows rest on it.

        An honest model's worst rows thin out towards zero. A row's own label lifts them all to one level.
        """
        if self.sample.truth.task == "regression":
            return 0.0, 0
        target = self.sample.oof.raw(TARGET)
        predicted = self.sample.oof.raw(self.member)
        own = np.sort(_of_true_class(predicted, target))
        lowest = np.minimum(predicted, 1 - predicted).min() if target.shape[1] == 1 else predicted.min()
        if own[0] > 0.05 and lowest > own[0] - 0.03:  # clipping or smoothing lifts the wrong classes too
            return float(own[0]), 0
        # Rows with equal features can crowd a row out of its own neighbours, so a few may lie far below.
        below = np.count_nonzero(own < own.min() + 0.06)
        least = float(own[below]) if ROWS_PER_STRAGGLER * below < len(own) and own[0] < 0.01 else float(own[0])
        resting, above = np.histogram(own, least + np.array([0, 0.06, 0.12]))[0]
        stragglers = np.count_nonzero(own < least)
        if stragglers and (ROWS_PER_STRAGGLER * stragglers > resting or least - own[stragglers - 1] < 0.06):
            return float(own[0]), 0
        if resting <= 0.6 * above or resting + above > len(own) / 3:  # a timid model keeps most rows that low
            return least, 0
        crowd_below = np.count_nonzero(_of_true_class(target - self.residuals[1], target) < least)
        # Votes put rows on exactly one level, which is firmer evidence than rows merely near it.
        weight = 3 if np.count_nonzero(np.abs(own - least) < 1e-6) == resting > 1 else 1
        return least, weight * int(min(crowd_below, resting))

    @cached_property
    def public_insight(self) -> Estimate | None:
        if self.sample.public is None or self.sample.public.n_rows < MIN_ROWS or not self.tested:
            return None
        found = estimates.correlation(*self.sample.public.combine(self.weights))
        # Public rows come in groups too, though nothing says which.
        clustering = self.insight.error / estimates.correlation(*self.residuals).error
        return Estimate(found.value, found.error * clustering)

    @property
    def public_loss(self) -> Estimate:
        """The fall in the covariance of novelty and error on the public rows. Noisier labels leave it alone."""
        assert self.sample.public is not None
        shown = estimates.mean(row_products(*self.sample.public.combine(self.weights)))
        return estimates.mean(row_products(*self.residuals), self.sample.groups) - shown

    @property
    def public_error_ratio(self) -> float:
        """The member's own squared error on the public rows, over its out-of-fold error."""
        assert self.sample.public is not None
        sides = (self.sample.public, self.sample.oof)
        missed = [side.values[self.member] * self.own_slope - side.values[TARGET] for side in sides]
        return float(np.mean(missed[0] ** 2) / (np.mean(missed[1] ** 2) + TINY))


def _of_true_class(probabilities: Array, target: Array) -> Array:
    if target.shape[1] == 1:
        return 1 - np.abs(target - probabilities)[:, 0]
    return row_products(probabilities, target)


def _select_panel(covariance: Array, member: int, crowd: Array, size: int) -> Array:
    """Forward selection of those that best explain the member and the target, in turn."""
    kept = np.r_[crowd, member, TARGET]
    towards = covariance[np.ix_(kept[-2:], kept)].copy()
    variances = covariance.diagonal()[kept]
    left = variances.copy()
    factors = np.zeros((size, len(kept)))
    chosen = []
    for step in range(size):
        usable = left[:-2] > 1e-9 * variances[:-2]
        if not usable.any():
            break
        pick = np.argmax(np.where(usable, towards[step % 2, :-2] ** 2 / left[:-2].clip(TINY), -1))
        factors[step] = (covariance[kept[pick], kept] - factors[:, pick] @ factors) / np.sqrt(left[pick])
        towards -= np.outer(factors[step, -2:], factors[step])
        left -= factors[step] ** 2
        chosen.append(pick)
    return crowd[chosen]
