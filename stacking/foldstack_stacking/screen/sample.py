"""A fixed sample of rows from every member, so that the screen's cost does not grow with the table."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foldstack_stacking.formulas import are_probabilities
from foldstack_stacking.screen.estimates import TINY, row_products
from foldstack_stacking.truth import Array, HiddenLabels, Predictions, Truth

CELLS = 1_600_000  # members x rows x width, on each side
MIN_ROWS, MAX_ROWS = 2_000, 20_000
RARE_ROWS = 150  # wanted from the rarer class of a binary task
MAX_WIDTH = 10  # further classes are merged into these, which keeps both honest skill and leaks
MAX_FOLDS = 20
TARGET = -1  # the labels are kept as one more member, after the last


@dataclass(frozen=True, eq=False)
class Side:
    """The members on one set of rows: `values` (members + 1, rows, width) is centred on `means`."""

    values: Array
    means: Array

    @classmethod
    def centring(cls, values: Array) -> "Side":
        # A matrix product sums over rows far faster than `mean` does along a middle axis.
        means = np.full(values.shape[1], 1 / values.shape[1]) @ values
        values -= means[:, None]
        return cls(values, means)

    @property
    def n_rows(self) -> int:
        return self.values.shape[1]

    @cached_property
    def covariance(self) -> Array:
        flat = self.values.reshape(len(self.values), -1)
        return flat @ flat.T / self.n_rows

    @cached_property
    def spread(self) -> Array:
        return np.sqrt(self.covariance.diagonal()) + TINY

    def raw(self, member: int) -> Array:
        return self.values[member] + self.means[member]

    def combine(self, weights: Array) -> Array:
        """Weighted sums of the members: (sums, members + 1) weights give (sums, rows, width)."""
        return np.tensordot(weights, self.values, axes=1)


@dataclass(frozen=True, eq=False)
class Sample:
    """Members by position. Rows are sorted by fold; test values are zero where `tested` is false."""

    truth: Truth
    oof: Side
    test: Side | None
    public: Side | None
    tested: Array
    folds: list[slice]
    groups: Array | None

    @cached_property
    def within_folds(self) -> Array:
        """Correlations without the folds' own levels, which even a constant model gets wrong way round."""
        covariance = self.oof.covariance.copy()
        for fold in self.folds:
            size = fold.stop - fold.start
            means = np.full(size, 1 / size) @ self.oof.values[:, fold]
            covariance -= means @ means.T * (size / self.oof.n_rows)
        varies = covariance.diagonal() > 1e-9 * self.oof.covariance.diagonal() + 1e-20
        spread = np.sqrt(np.where(varies, covariance.diagonal(), np.inf))
        return covariance / np.outer(spread, spread)

    @cached_property
    def fold_errors(self) -> Array:
        """Shaped (members + 1, folds): each one's mean squared error, once it is put on the target's scale."""
        covariance = self.oof.covariance
        slopes = covariance[TARGET] / (covariance.diagonal() + TINY)
        errors = []
        for fold in self.folds:
            flat = self.oof.values[:, fold].reshape(len(covariance), -1)
            squares = np.einsum("ij,ij->i", flat, flat)
            missed = slopes**2 * squares - 2 * slopes * (flat @ flat[TARGET]) + squares[TARGET]
            errors.append(missed / (fold.stop - fold.start))
        return np.transpose(errors).clip(1e-12 * covariance[TARGET, TARGET] + TINY)

    @cached_property
    def folds_differ(self) -> bool:
        """Whether the folds are periods or groups: by declaration, or because the labels' level or spread says so."""
        if self.truth.ordered or self.groups is not None:
            return True
        target = self.oof.values[TARGET]
        terms = np.c_[target, row_products(target, target)]
        terms -= terms.mean(axis=0)
        gaps = [terms[fold].sum(axis=0) / np.sqrt(fold.stop - fold.start) for fold in self.folds]
        return bool((np.abs(gaps) > 3.5 * terms.std(axis=0) + 1e-9 * np.abs(terms).max()).any())

    @property
    def skill(self) -> Array:
        return self.within_folds[TARGET, :TARGET]

    @property
    def chance(self) -> float:
        """The standard error of a correlation between unrelated predictions."""
        return 1 / np.sqrt(self.oof.n_rows)

    @cached_property
    def informative(self) -> Array:
        return self.skill > 3 * self.chance


def pick_rows(rows: Array, size: int) -> Array:
    if len(rows) <= size:
        return rows
    return rows[np.sort(np.random.default_rng(0).choice(len(rows), size, replace=False, shuffle=False))]


def draw_sample(
    truth: Truth, members: Sequence[Predictions], public: HiddenLabels | None = None, size: int | None = None
) -> Sample:
    size = size or sample_size(truth, len(members))
    rows = pick_rows(np.flatnonzero(truth.scored), size)
    fold = np.unique(truth.folds[rows, 0], return_inverse=True)[1]
    fold = fold * min(fold.max() + 1, MAX_FOLDS) // (fold.max() + 1)
    rows = rows[np.argsort(fold, kind="stable")]
    sizes = np.bincount(fold)
    tests = [member.test for member in members]
    n_test = max((len(test) for test in tests if test is not None), default=0)
    public_side = None
    if public is not None and len(public.rows) and n_test:
        kept = pick_rows(np.arange(len(public.rows)), size)
        public_side = _gather(truth, tests, public.rows[kept], public.y[kept])
    return Sample(
        truth,
        oof=_gather(truth, [member.oof for member in members], rows, truth.y[rows]),
        test=_gather(truth, tests, pick_rows(np.arange(n_test), size), None) if n_test else None,
        public=public_side,
        tested=np.array([test is not None and n_test > 0 for test in tests]),
        folds=[slice(end - n, end) for n, end in zip(sizes, sizes.cumsum(), strict=True)],
        groups=None if truth.groups is None else np.unique(truth.groups[rows], return_inverse=True)[1],
    )


def _width(truth: Truth) -> int:
    return min(truth.n_classes, MAX_WIDTH) if truth.task == "multiclass" else 1


def sample_size(truth: Truth, n_members: int) -> int:
    size = int(np.clip(CELLS // (n_members * _width(truth)), MIN_ROWS, MAX_ROWS))
    if truth.task != "binary":
        return size
    positives = int(np.count_nonzero(truth.y))
    rarer = max(1, min(positives, len(truth.y) - positives))
    return int(np.clip(RARE_ROWS * len(truth.y) // rarer, size, 5 * size))


def _gather(truth: Truth, arrays: Sequence[Array | None], rows: Array, y: Array | None) -> Side:
    width = _width(truth)
    values = np.zeros((len(arrays) + 1, len(rows), width))
    merge = np.eye(width)[np.arange(truth.n_classes) % width] if truth.n_classes > MAX_WIDTH else None
    for into, array in zip(values, arrays, strict=False):
        if array is not None:
            taken = array.take(rows, axis=0).reshape(len(rows), -1)
            into[:] = taken if merge is None else taken @ merge
            if truth.task == "regression" or not are_probabilities(into):
                _tame(into)
    if y is not None:
        values[TARGET] = np.eye(width)[y % width] if truth.task == "multiclass" else y[:, None]
        if truth.task == "regression":
            _tame(values[TARGET])
    return Side.centring(values)


def _tame(values: Array) -> None:
    """Pull in the few wild values that would otherwise decide every statistic."""
    probe = np.sort(values[:: len(values) // 2_000 + 1], axis=None)
    tail = max(len(probe) // 100, min(5, len(probe) // 20))
    low, high = probe[tail], probe[-1 - tail]
    span = high - low or 1e12
    values.clip(low - span, high + span, out=values)
