"""Whether a member's test predictions belong with its out-of-fold ones.

Other members are the witnesses: two models that agree on the training rows should agree on the test rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foldstack_stacking.problems import Problem
from foldstack_stacking.screen.estimates import TINY, correlation, log_variance, row_products, slope
from foldstack_stacking.screen.sample import TARGET, Sample, Side
from foldstack_stacking.truth import Array

MAX_WITNESSES = 32
MIN_TEST_ROWS = 20
MIN_AGREEMENT = 0.3
REDO = "Predict the test rows with the models that made the out-of-fold predictions, and average the folds."
TEST_ORDER = "The test rows are probably in another order. Add the id column, or keep the test file's order."


@dataclass(frozen=True, eq=False)
class Pairing:
    sample: Sample
    test: Side
    members: Array  # positions, in arrival order, of those with test predictions and no fault so far
    references: Array  # the positions among them that are beyond doubt

    @cached_property
    def informative(self) -> Array:
        return self.members[self.sample.informative[self.members]]

    @cached_property
    def agreement(self) -> Array:
        return self.test.covariance / np.outer(self.test.spread, self.test.spread)

    @cached_property
    def witnesses(self) -> Array:
        """The largest party that still agrees on the test rows. References, then seniority, settle a split."""
        seats = np.argsort(-self.sample.skill[self.informative], kind="stable")[:MAX_WITNESSES]
        panel = np.union1d(self.informative[seats], np.intersect1d(self.references, self.informative))
        if not len(panel):
            return panel
        pairs = np.ix_(panel, panel)
        agrees = self.agreement[pairs] >= 0.5 * self.sample.within_folds[pairs]
        votes = np.where(np.isin(panel, self.references) & ~self.collapsed[panel], MAX_WITNESSES, 1.0)
        if self.sample.public is not None:
            shown = self.sample.public.covariance[TARGET, panel] / self.sample.public.spread[panel]
            votes *= 1 + 10 * (shown / self.sample.public.spread[TARGET]).clip(0)
        return panel[agrees[np.argmax(agrees @ votes)]]

    @cached_property
    def shift(self) -> Array:
        """How far each member's level moves on the test rows, in the target's or its own spread."""
        oof = self.sample.oof
        same_units = self.sample.truth.task == "regression" or (np.abs(oof.means - 0.5) <= 0.5).all(axis=1)
        unit = np.maximum(oof.spread, np.where(same_units, oof.spread[TARGET], 0))
        return (self.test.means - oof.means) / unit[:, None]

    @cached_property
    def stretch(self) -> Array:
        return np.log(self.test.spread / self.sample.oof.spread)

    @cached_property
    def signal_lost(self) -> Array:
        """How far each member's log spread falls below that of its signal, which averaging the folds cannot remove."""
        shared = self.sample.within_folds[:, [*self.informative, TARGET]].copy()
        shared[self.informative, np.arange(len(self.informative))] = np.nan
        return np.log(np.nanmedian(shared, axis=1).clip(TINY)) - self.stretch

    @cached_property
    def collapsed(self) -> Array:
        """Those left with under half of their signal's variance, as when a feature is empty in the test rows."""
        return self.signal_lost > np.log(2) / 2

    @cached_property
    def drifting(self) -> bool:
        """Whether the test rows are of another kind, so that honest models may part ways on them."""
        if self.sample.truth.ordered or not len(self.witnesses):
            return self.sample.truth.ordered
        # A third of the witnesses is enough, since not every model uses the feature that moved. One may be at fault.
        shifts = np.sort(np.linalg.norm(self.shift[self.witnesses], axis=1))[::-1]
        shift = shifts[min(max(1, len(shifts) // 3), len(shifts) - 1)]
        stretch = np.median(self.stretch[self.witnesses])
        # Smaller changes count where the rows are many enough to be sure of them.
        noticed = max(0.1, 3.5 * np.hypot(self.sample.chance, 1 / np.sqrt(self.test.n_rows)))
        # Leaks narrow on the test rows too, but a reference cannot leak.
        sure = np.intersect1d(self.references, self.informative)
        changes = np.linalg.norm(self.shift[sure], axis=1), self.stretch[sure], self.signal_lost[sure]
        moved = shift > min(0.2, noticed) or stretch > min(0.25, noticed) or stretch < -0.25
        return bool(moved or (np.array(changes) > noticed).any())

    def faults(self) -> Iterator[tuple[int, Problem]]:
        for j in self.members:
            others = self.witnesses[self.witnesses != j]
            problem = self._oof_order(j, others)
            if self.sample.informative[j]:
                problem = problem or self._scale(j, others) or self._test_order(j, others)
            if problem:
                yield int(j), problem

    def _agreements(self, member: int, others: Array) -> tuple[float, float]:
        before, after = self.sample.within_folds[member, others], self.agreement[member, others]
        return float(np.median(before)), float(np.median(after))

    def _oof_order(self, member: int, others: Array) -> Problem | None:
        if not len(others) or self.sample.within_folds[member, member] == 0:
            return None
        before, after = self._agreements(member, others)
        # Averaging the folds removes noise, but even a very noisy model keeps a quarter of its agreement.
        if after < MIN_AGREEMENT or before > after / 4 + self.sample.chance:
            return None
        if np.arctanh(0.99 * after) - before < 5 * np.hypot(
            self.sample.chance, 1 / np.sqrt(self.test.values[member].size)
        ):
            return None
        # A model may go wild in one period, which ruins its agreement overall. A wrong order shows in every fold.
        oof = self.sample.oof.values[[member, others[np.argmax(self.agreement[member, others])]]]
        parts = (oof[:, fold] - oof[:, fold].mean(axis=1, keepdims=True) for fold in self.sample.folds)
        if any(correlation(*part).low(3) > after / 2 for part in parts):
            return None
        return Problem(
            "wrong_row_order",
            f"The test predictions agree with other models (correlation {after:.2f}) but the out-of-fold "
            f"ones do not ({before:.2f}). The out-of-fold rows are probably in another order, such as fold "
            "by fold. Write each prediction beside the id of the row that it was made for.",
        )

    def _test_order(self, member: int, others: Array) -> Problem | None:
        # Collapsed predictions agree with nothing, and no change of order collapses them.
        others = others[~self.collapsed[others]]
        if not len(others) or self.collapsed[member]:
            return None
        before, after = self._agreements(member, others)
        error = np.hypot(self.sample.chance, 1 / np.sqrt(self.test.n_rows))
        kept = 0.15 if self.drifting else 0.45
        if before < MIN_AGREEMENT or after > kept * before or np.arctanh(before * 0.99) - after < 5 * error:
            return None
        if self.drifting and self._follows_anyone(member, kept * before):
            return None
        # A few wild values also ruin a correlation, but they leave the ranks alone.
        closest = others[np.argmax(self.sample.within_folds[member, others])]
        ranks = [_ranks(self.test.values[j]) for j in (member, closest)]
        if np.tanh(correlation(*ranks).low(3)) > kept * before:
            return None
        cure = TEST_ORDER if after > -before / 2 else "The test file is probably for the other class or sign."
        return Problem(
            "test_mismatch",
            f"The out-of-fold predictions agree with other models (correlation {before:.2f}) but the test "
            f"predictions do not ({after:.2f}). {cure}",
        )

    def _follows_anyone(self, member: int, least: float) -> bool:
        """Under drift honest models part ways, even in opposite directions. A wrong order is related to nothing."""
        others = self.informative[self.informative != member]
        sure = np.intersect1d(others, self.references)
        agreements = self.agreement[member, sure if len(sure) else others]
        if self.sample.truth.task == "regression":  # a classifier that opposes everyone has the other class
            agreements = np.abs(agreements)
        return bool(agreements.max() > max(least, 4 / np.sqrt(self.test.n_rows)))

    def _scale(self, member: int, others: Array) -> Problem | None:
        oof = self.sample.oof
        n_folds = len(self.sample.folds)
        ratio = float(np.exp(self.stretch[member]))
        level = np.linalg.norm(self.test.means[member] / ratio - oof.means[member]) / oof.spread[member]
        summed = n_folds > 2 and abs(np.log(ratio / n_folds)) < 0.35 and level < 0.3
        sure = np.intersect1d(others, self.references)
        if not (summed and not self.sample.truth.ordered) and not self._rescaled(member, others, sure):
            return None
        if self.drifting and self._extrapolates(member, summed):
            return None
        if summed:
            return Problem(
                "test_summed",
                f"The test predictions are {ratio:.1f} times the size of the out-of-fold ones. They were "
                f"probably summed over the {n_folds} folds. Divide them by the number of folds.",
            )
        return Problem(
            "test_scale",
            f"The test predictions are on another scale: they average {self.test.means[member].mean():.4g} "
            f"with {ratio:.2g} times the spread, where the out-of-fold ones average "
            f"{oof.means[member].mean():.4g}. Apply the same transformation to both files.",
        )

    def _extrapolates(self, member: int, summed: bool) -> bool:
        """Whether it follows a trend past the training rows, where trees stop at the edge of what they saw."""
        others = self.informative[self.informative != member]
        if not len(others):
            return False
        # Where all the test rows lie beyond, every model moves the same way, and none can tell how far is right.
        direction = self.shift[member] / (np.linalg.norm(self.shift[member]) + TINY)
        beyond = (self.shift[others] @ direction > 0.2).all() and self.collapsed[self.informative].any()
        if beyond and not summed:
            return True
        return self._matches_where_familiar(member, others[np.argmax(self.sample.within_folds[member, others])])

    def _matches_where_familiar(self, member: int, closest: int) -> bool:
        """Another scale moves every row. A trend leaves alone those whose predictions are like out-of-fold ones."""
        low, high = np.quantile(self.sample.oof.raw(member), [0.02, 0.98])
        slopes, gaps = [], []
        for side in (self.sample.oof, self.test):
            own, other = side.raw(member), side.raw(closest)
            familiar = ((low <= own) & (own <= high)).all(axis=1)
            if familiar.sum() < MIN_TEST_ROWS:
                return False
            own, other = own[familiar], other[familiar]
            slopes.append(slope(own - own.mean(axis=0), other - other.mean(axis=0)).value)
            gaps.append((own - other).mean(axis=0))
        moved = np.linalg.norm(gaps[1] - gaps[0]) / self.sample.oof.spread[member]
        return bool(0.4 * slopes[0] < slopes[1] < 2 * slopes[0] and moved < 0.75)

    def _rescaled(self, member: int, others: Array, sure: Array) -> bool:
        """Whether level or spread changed, and not as it did for the other models."""
        peers = sure if len(sure) else others
        usual_shift = np.median(self.shift[peers], axis=0) if len(peers) else 0.0
        usual_stretch = float(np.median(self.stretch[peers])) if len(peers) else 0.0
        slack = 6 if self.sample.truth.ordered else 3 if self.drifting or not len(peers) else 1
        shift = min(np.linalg.norm(self.shift[member]), np.linalg.norm(self.shift[member] - usual_shift))
        if shift > 0.5 * slack + 4 / np.sqrt(min(self.test.n_rows, self.sample.oof.n_rows)):
            return True
        # Averaging the folds may remove all of a member's noise, so only its signal must survive.
        signal = np.median(self.sample.within_folds[member, others if len(others) else [TARGET]])
        grown = self.stretch[member] - max(0, usual_stretch)
        shrunk = np.log(max(signal, TINY)) - self.stretch[member] + min(0, usual_stretch)
        excess = max(grown - np.log(1.3 + 0.3 * slack), shrunk - np.log(1.5 + slack))
        if excess < 0:
            return False
        change = log_variance(self.test.values[member]) - log_variance(self.sample.oof.values[member])
        return bool(excess > change.error and abs(change.value) > 4 * change.error)


def pair_up(sample: Sample, members: Array, references: Array) -> Pairing | None:
    if sample.test is None or sample.test.n_rows < MIN_TEST_ROWS:
        return None
    return Pairing(sample, sample.test, members[sample.tested[members]], references)


def find_strays(pairing: Pairing) -> Iterator[tuple[int, Problem]]:
    """Members whose test predictions are far from everyone's: partly shuffled, shifted, or another model's."""
    sample, members, witnesses = pairing.sample, pairing.informative, pairing.witnesses
    if len(witnesses) < 3 or pairing.drifting:
        return
    before, after = (_distances(side, members, witnesses) for side in (sample.oof, pairing.test))
    errors = _distances(sample.oof, members, np.array([TARGET]))[:, 0]
    # The second nearest, so that one fault made twice does not vouch for itself.
    near, far = np.sort(before)[:, 1], np.sort(after)[:, 1]
    allowed = 5 * near * max(1, np.median(far / (near + TINY))) + 0.5 * np.maximum(errors, np.median(errors))
    for row in np.flatnonzero(far > allowed):
        gaps = pairing.test.raw(members[row]) - pairing.test.raw(witnesses[np.argsort(after[row])[1]])
        squares = np.sort(row_products(gaps, gaps))
        if squares[: -max(10, len(squares) // 30)].mean() > allowed[row]:
            yield (
                int(members[row]),
                Problem(
                    "test_mismatch",
                    f"The test predictions lie {np.sqrt(far[row] / (near[row] + TINY)):.1f} times as far from "
                    f"the closest other models as the out-of-fold ones do. {REDO}",
                ),
            )


def fails_in_public(sample: Sample, member: int) -> Problem | None:
    if sample.public is None or not sample.tested[member] or not sample.informative[member]:
        return None
    shown, spread = sample.public.covariance[member, TARGET], sample.public.spread
    if shown / (spread[member] * spread[TARGET]) > 0.15 * sample.skill[member]:
        return None
    # A wrong order keeps the level and the spread. Where they moved, the model met rows of another kind.
    moved = np.linalg.norm(sample.public.means[member] - sample.oof.means[member]) / sample.oof.spread[member]
    if moved > 0.5 or not 0.7 * sample.skill[member] < spread[member] / sample.oof.spread[member] < 1.5:
        return None
    own, target = sample.public.values[[member, TARGET]]
    claimed = correlation(sample.oof.values[member], sample.oof.values[TARGET], sample.groups)
    if (claimed - correlation(own, target)).low(5) < 0.1 or correlation(_ranks(own), target).low(3) > 0:
        return None
    return Problem(
        "test_mismatch",
        f"The out-of-fold predictions have skill, but on the public rows the test predictions have none. "
        f"{TEST_ORDER} If the order is right, check the out-of-fold predictions for a leak.",
    )


def _distances(side: Side, rows: Array, columns: Array) -> Array:
    """Mean squared differences between members; infinite from a member to itself."""
    variances = side.spread**2
    levels = ((side.means[rows, None] - side.means[columns]) ** 2).sum(axis=2)
    squares = variances[rows, None] + variances[columns] - 2 * side.covariance[np.ix_(rows, columns)] + levels
    return np.where(rows[:, None] == columns, np.inf, squares.clip(0))


def _ranks(values: Array) -> Array:
    ranks = np.column_stack([np.searchsorted(np.sort(column), column) for column in values.T])
    return ranks - ranks.mean(axis=0)
