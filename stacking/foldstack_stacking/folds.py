"""Making folds, and the one definition of which rows a model is fitted on."""

import hashlib
import heapq
from typing import NamedTuple

import numpy as np

from .problems import Refusal
from .truth import Array, Task

SCHEMES = ("shuffled", "stratified", "grouped", "time", "holdout")
MAX_FOLDS = 100
MAX_REPEATS = 20
REGRESSION_STRATA = 20


class Split(NamedTuple):
    repeat: int
    fold: int
    train: Array  # row positions
    valid: Array


def splits(folds: Array, ordered: bool = False) -> list[Split]:
    """Every fit of a cross-validation. Rows marked -1 always train; ordered folds train on earlier ones."""
    folds = np.asarray(folds).reshape(len(folds), -1)
    return [
        Split(
            repeat,
            int(fold),
            np.flatnonzero(column < fold if ordered else column != fold),
            np.flatnonzero(column == fold),
        )
        for repeat, column in enumerate(folds.T)
        for fold in np.unique(column[column >= 0])
    ]


def fingerprint(folds: Array) -> str:
    """A short digest of a fold assignment, the same on every platform."""
    table = np.ascontiguousarray(folds, dtype="<i4").reshape(len(folds), -1)
    return hashlib.sha256(repr(table.shape).encode() + table.tobytes()).hexdigest()[:16]


def make_folds(
    y: Array,
    task: Task,
    *,
    scheme: str,
    n_folds: int = 5,
    repeats: int = 1,
    groups: Array | None = None,
    times: Array | None = None,
    holdout: float = 0.2,
    seed: int = 0,
) -> Array:
    """Fold numbers shaped (rows, repeats), where -1 marks a row that is never scored.

    Under every scheme a group stays whole. Under `time` and `holdout` equal times stay together too.
    """
    _check_settings(scheme, n_folds, repeats, groups, times, holdout)
    y, random = np.asarray(y), np.random.default_rng(seed)
    if scheme == "holdout":
        folds = _holdout(y, task, holdout, groups, times, random)[:, None]
    elif scheme == "time":
        moments = _moments(np.arange(len(y)) if times is None else times, groups)
        folds = _consecutive_blocks(moments, n_folds + 1)[:, None] - 1
    else:
        strata = np.zeros(len(y), np.intp) if scheme == "shuffled" else _strata(y, task)
        folds = np.column_stack([_deal(strata, groups, n_folds, random) for _ in range(repeats)])
    return folds.astype(np.int32)


def _check_settings(
    scheme: str, n_folds: int, repeats: int, groups: Array | None, times: Array | None, holdout: float
) -> None:
    if scheme not in SCHEMES:
        message = f"There is no fold scheme called {scheme!r}. Choose one of: {', '.join(SCHEMES)}."
        raise Refusal.of("unknown_fold_scheme", message)
    if scheme != "holdout" and not 2 <= n_folds <= MAX_FOLDS:
        raise Refusal.of("bad_fold_count", f"Ask for 2 to {MAX_FOLDS} folds, not {n_folds}.")
    if not 1 <= repeats <= MAX_REPEATS:
        raise Refusal.of("bad_repeats", f"Ask for 1 to {MAX_REPEATS} repeats, not {repeats}.")
    if repeats > 1 and scheme in ("time", "holdout"):
        raise Refusal.of("bad_repeats", f"The {scheme} scheme cannot be repeated. Set repeats to 1.")
    if scheme == "holdout" and not 0 < holdout < 1:
        raise Refusal.of("bad_holdout", f"The holdout is a share between 0 and 1, such as 0.2, not {holdout}.")
    if scheme == "grouped" and groups is None:
        raise Refusal.of("groups_needed", "Grouped folds need to know each row's group. Name a group column.")
    if times is not None and scheme not in ("time", "holdout"):
        message = f"The {scheme} scheme would fit on later rows. Choose time or holdout, or drop the time column."
        raise Refusal.of("times_ignored", message)


def _codes(values: Array) -> Array:
    return np.unique(values, return_inverse=True)[1]


def _require(count: int, needed: int, unit: str) -> None:
    if count < needed:
        message = f"These folds need at least {needed} {unit}, and the data has {count}. Ask for fewer folds."
        raise Refusal.of("too_few_for_folds", message)


def _strata(y: Array, task: Task) -> Array:
    if task != "regression":
        return _codes(y)
    return np.searchsorted(np.quantile(y, np.linspace(0, 1, REGRESSION_STRATA + 1)[1:-1]), y)


def _shuffled_within(strata: Array, random: np.random.Generator) -> Array:
    shuffled = random.permutation(len(strata))
    return shuffled[np.argsort(strata[shuffled], kind="stable")]


def _deal(strata: Array, groups: Array | None, n_folds: int, random: np.random.Generator) -> Array:
    """Deal rows like cards, one stratum after another, so that both strata and sizes come out even."""
    if groups is not None:
        return _deal_groups(strata, _codes(groups), n_folds, random)
    _require(len(strata), n_folds, "rows")
    fold = np.empty(len(strata), np.intp)
    fold[_shuffled_within(strata, random)] = np.arange(len(strata)) % n_folds
    return fold


def _deal_groups(strata: Array, groups: Array, n_folds: int, random: np.random.Generator) -> Array:
    """Give each group to the smallest fold so far: outsize groups first, the rest stratum by stratum."""
    sizes = np.bincount(groups)
    _require(len(sizes), n_folds, "groups")
    outsize = sizes > len(groups) / (10 * n_folds)
    stratum = np.rint(np.bincount(groups, strata) / sizes)
    # The jitter lets repeats differ even where every group has its own size.
    turn = np.where(outsize, -sizes * random.uniform(0.7, 1.3, len(sizes)), stratum)
    filled = [(0, fold) for fold in range(n_folds)]
    fold_of_group = np.empty(len(sizes), np.intp)
    for group in _shuffled_within(turn, random):
        size, fold = filled[0]
        fold_of_group[group] = fold
        heapq.heapreplace(filled, (size + int(sizes[group]), fold))
    return fold_of_group[groups]


def _moments(times: Array, groups: Array | None) -> Array:
    """Number from 0 the stretches of time that can be parted without cutting a group or an instant."""
    ranks = _codes(times)
    if groups is None:
        return ranks
    groups = _codes(groups)
    last_of_group = np.zeros(groups.max() + 1, np.intp)
    np.maximum.at(last_of_group, groups, ranks)
    reach = np.zeros(ranks.max() + 1, np.intp)
    np.maximum.at(reach, ranks, last_of_group[groups])
    closes = np.maximum.accumulate(reach) == np.arange(len(reach))
    if closes.sum() < 2:
        message = (
            "The groups overlap in time, so no cut keeps both the groups whole and the order of time. "
            "Drop the group column or the time column."
        )
        raise Refusal.of("groups_overlap_in_time", message)
    return (np.cumsum(closes) - closes)[ranks]


def _cut(moments: Array, shares: Array, unit: str = "distinct times") -> Array:
    """Number consecutive blocks that end near the given cumulative shares of the rows. None is empty."""
    ends = np.cumsum(np.bincount(moments))
    _require(len(ends), len(shares) + 1, unit)
    cuts: list[int] = []
    for done, share in enumerate(shares):
        nearest = int(np.abs(ends - share * len(moments)).argmin()) + 1
        cuts.append(min(max(nearest, cuts[-1] + 1 if cuts else 1), len(ends) - len(shares) + done))
    return np.searchsorted(cuts, moments, side="right")


def _consecutive_blocks(moments: Array, n_blocks: int) -> Array:
    return _cut(moments, np.arange(1, n_blocks) / n_blocks)


def _holdout(
    y: Array, task: Task, share: float, groups: Array | None, times: Array | None, random: np.random.Generator
) -> Array:
    kept = np.array([1 - share])
    if times is not None:
        return _cut(_moments(times, groups), kept) - 1
    if groups is not None:
        groups = _codes(groups)
        return _cut(random.permutation(groups.max() + 1)[groups], kept, "groups") - 1
    _require(len(y), 2, "rows")
    held = min(max(round(share * len(y)), 1), len(y) - 1)
    evenly_spaced = ((np.arange(held) + 0.5) * len(y) / held).astype(np.intp)
    fold = np.full(len(y), -1)
    fold[_shuffled_within(_strata(y, task), random)[evenly_spaced]] = 0
    return fold
