"""Columns that the label alone gives away: transforms, bins, class weights, and the votes behind it."""

import numpy as np

from ..truth import Array, Task
from .finding import FEWEST_ROWS, Derived, chance, decisions, printed_step, rank_correlation, sample_rows

MOST_VOTERS = 20  # finer shares than this are what a forest's trees give
SHORTEST_RUN = 5  # rows between two turns of a function of the target; noise turns at once
FEW_MISTAKES = 10


def find_from_label(task: Task, y: Array, values: Array) -> Derived | None:
    if len(y) < FEWEST_ROWS:
        return None
    # A sample clears nearly every column. A finding must hold on all rows, since a good model errs on few.
    rows, check = sample_rows(task, y), _of_target if task == "regression" else _of_class
    with np.errstate(all="ignore"):
        found = check(y[rows], values[rows]) and check(y, values)
    return None if found and task == "multiclass" and _only_misses_rare_classes(y, values) else found


def _of_target(y: Array, values: Array) -> Derived | None:
    present = ~np.isnan(values)
    if 2 * np.count_nonzero(present) <= len(y):
        return None
    y, values = y[present], values[present].clip(-1e30, 1e30)
    if _is_centred_like_errors(y, values):
        return Derived("residuals, which are centred on zero where the target is not")
    order = np.argsort(y)
    y, values = y[order], values[order]
    if not _is_function(y, values):
        return None
    if _is_coarser(y, values):
        return Derived("the target, binned, rounded or clipped")
    errors = values - y
    size = np.sqrt(np.mean(errors**2)) / y.std()
    is_rough = np.abs(np.diff(errors)).mean() > 0.2 * np.abs(errors - np.median(errors)).mean()
    if size < (0.2 if is_rough else 0.01):
        return None  # a model whose errors are too small to swap two rows
    # On the target's own scale it could also be a shrunken fit of a target that has no noise.
    return Derived("the target, transformed", certain=not size < 0.7)


def _is_centred_like_errors(y: Array, values: Array) -> bool:
    """A model on another scale keeps its target's sign, and a linear one that strays over zero keeps its mean."""
    sign = np.sign(y.mean())
    return bool(
        np.mean(sign * y < 0) < 0.01
        and np.mean(sign * values < 0) > 0.25
        and abs(values.mean()) < 0.25 * abs(y.mean())
        and abs(values.mean()) < chance(len(y)) * values.std()
        and abs(rank_correlation(y, values)) > chance(len(y))
    )


def _is_function(y: Array, values: Array) -> bool:
    """For rows sorted by `y`: equal targets have equal values, which rise or fall in long runs."""
    steps = np.diff(values)
    moves = np.flatnonzero(steps)
    if not len(moves) or (np.diff(y)[moves] == 0).any():
        return False
    turns = moves[np.diff(np.sign(steps[moves]), prepend=0) != 0]
    return bool((np.diff(turns) >= SHORTEST_RUN).all())


def _is_coarser(y: Array, values: Array) -> bool:
    """For rows sorted by `y`: whether different targets share a value, as no close model's do."""
    errors = values - y
    merged = np.diff(values)[np.diff(y) != 0] == 0
    step = printed_step(values)
    is_rounded = step > printed_step(y) and np.abs(errors).max() <= 0.5001 * step
    is_clipped = np.mean(errors == 0) > 0.5 and (merged[:2].all() or merged[-2:].all())
    return bool(is_rounded or is_clipped or merged.mean() > 0.2)


def _of_class(y: Array, values: Array) -> Derived | None:
    _, first, classes = np.unique(y, return_index=True, return_inverse=True)
    if len(y) >= 2 * len(first) and (values == values[first][classes]).all():
        return Derived("one value for each true class") if (values[first] != values[0]).any() else None
    truth = y[:, None] == np.arange(values.shape[1]) if values.ndim == 2 else y == 1
    if values.ndim == 1 and y.max() > 1:
        return None
    if _has_the_signs_of_residuals(truth, values):
        return Derived("residuals, whose sign is the true class")
    return Derived("the votes that the label was taken from") if _are_votes(y, values) else None


def _has_the_signs_of_residuals(truth: Array, values: Array) -> bool:
    signed = np.where(truth, values, -values)
    return bool(values.min() < 0 <= signed.min() and signed.max() <= 1 and np.median(signed) < 0.5)


def _are_votes(y: Array, values: Array) -> bool:
    """Shares of a few voters, with many close calls, and never wrong. A model loses some of its close calls."""
    votes = values if values.ndim == 2 else np.column_stack([1 - values, values])
    if not votes.min() >= 0 or (votes[np.arange(len(y)), y] < votes.max(axis=1)).any():
        return False
    shares = votes / votes.sum(axis=1, keepdims=True)
    second, best = np.partition(shares, -2, axis=1)[:, -2:].T
    close = best[best - second < 0.34]  # two votes to one, or closer
    counts = close[:, None] * np.arange(2, MOST_VOTERS + 1)
    on_grid = (np.abs(counts - counts.round()) < 0.002).any(axis=1)
    return bool(len(close) >= FEWEST_ROWS and on_grid.mean() > 0.8)


def _only_misses_rare_classes(y: Array, values: Array) -> bool:
    """Hard labels that are right but for a class of a few rows are one value for each class too."""
    return 0 < int(np.count_nonzero(decisions("multiclass", values) != y)) < min(FEW_MISTAKES, 0.05 * len(y))
