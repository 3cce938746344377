"""How the meta-learners are cross-validated: the scored rows, sorted into folds and blocks."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from .folds import make_folds
from .problems import Refusal
from .truth import Array, Truth

MAX_FOLDS = 10
HOLDOUT_FOLDS = 5
BLOCKS = 20


@dataclass(frozen=True, eq=False)
class Schedule:
    """Each fold is cut into a few blocks, whose differences give the contributions their intervals."""

    rows: Array  # scored rows, sorted by block
    edges: Array  # block b is rows[edges[b] : edges[b + 1]]
    fold_of_block: Array
    ordered: bool

    @classmethod
    def of(cls, truth: Truth) -> Self:
        rows = scored_rows(truth)
        groups = None if truth.groups is None else truth.groups[rows]
        fold, ordered = _compact(truth.folds[rows, 0]), truth.ordered
        if not fold.any():
            ordered = ordered or truth.times is not None
            fold = _split_holdout(truth, rows, groups, ordered)
        n_folds = int(fold.max()) + 1
        if n_folds > MAX_FOLDS:
            fold, n_folds = fold * MAX_FOLDS // n_folds, MAX_FOLDS
        per_fold = BLOCKS // n_folds
        cell = (fold * per_fold + _block_in_fold(len(rows), groups, per_fold)).astype(np.int8)
        sizes = np.bincount(cell)
        edges = np.concatenate([[0], np.cumsum(sizes[sizes > 0])])
        return cls(rows[np.argsort(cell, kind="stable")], edges, np.flatnonzero(sizes) // per_fold, ordered)

    @property
    def can_validate(self) -> bool:
        return bool(self.fold_of_block.any())

    def splits(self) -> Iterator[tuple[list[int], list[int]]]:
        """The training and validation blocks of each fold. The first ordered fold has nothing to train on."""
        folds = self.fold_of_block
        for fold in np.unique(folds):
            train = folds < fold if self.ordered else folds != fold
            yield np.flatnonzero(train).tolist(), np.flatnonzero(folds == fold).tolist()

    def rows_of(self, blocks: list[int]) -> Array:
        return np.concatenate([self.rows[:0], *(self.rows[self.edges[at] : self.edges[at + 1]] for at in blocks)])

    def validated(self) -> "Schedule":
        """The rows on which the learners have out-of-fold predictions."""
        if not (self.ordered and self.can_validate):
            return self
        first = int(np.count_nonzero(self.fold_of_block == 0))
        start = self.edges[first]
        return Schedule(self.rows[start:], self.edges[first:] - start, self.fold_of_block[first:], True)

    def fold_of_rows(self, n_rows: int) -> Array:
        fold = np.full(n_rows, -1, np.int8)
        fold[self.rows] = np.repeat(self.fold_of_block, np.diff(self.edges))
        return fold


def scored_rows(truth: Truth) -> Array:
    if not truth.scored.any():
        raise Refusal.of("no_scored_rows", "Every row's fold is -1, so nothing can be scored. Check the folds.")
    return np.flatnonzero(truth.scored)


def _compact(numbers: Array) -> Array:
    return (np.cumsum(np.bincount(numbers) > 0) - 1)[numbers]


def _block_in_fold(n_rows: int, groups: Array | None, per_fold: int) -> Array:
    units = np.arange(n_rows) if groups is None else np.unique(groups, return_inverse=True)[1]
    return np.random.default_rng(0).integers(per_fold, size=units.max() + 1, dtype=np.int8)[units]


def _split_holdout(truth: Truth, rows: Array, groups: Array | None, ordered: bool) -> Array:
    """As many folds as the holdout's groups and times allow; one if it cannot be split at all."""
    times = None if truth.times is None else truth.times[rows]
    for n_folds in range(HOLDOUT_FOLDS, 1, -1):
        try:
            scheme = "time" if ordered else "stratified"
            folds = make_folds(truth.y[rows], truth.task, scheme=scheme, n_folds=n_folds, groups=groups, times=times)
        except Refusal:
            continue
        return folds[:, 0].astype(np.intp) + ordered
    return np.zeros(len(rows), np.intp)
