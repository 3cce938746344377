"""Keeping the order of the test rows from telling their hidden labels, as that of a file sorted by class does."""

import math
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foldstack_stacking.problems import Problem
from foldstack_stacking.truth import Array

from .host_files import HostFiles
from .layout import Layout
from .rows import take_rows
from .solution import Solution
from .wording import quoted

# In standard deviations. About one file in a thousand that is in random order goes beyond it in some check.
BEYOND_CHANCE = 4.0
# A handful of rows cannot reach that. They tell if they are wholly sorted, and chance would do so this rarely.
RARELY = 1e-3
# Quantities are judged by their quarter.
QUANTILES = (0.25, 0.5, 0.75)
# Sorting ids is slow, and a pattern in them shows in this many.
MAX_IDS_SORTED = 20_000
# Rows that are sorted by fewer periods than this could be sorted by label within each.
MIN_PERIODS = 3


@dataclass(frozen=True, eq=False)
class Serving:
    order: Array | None  # the host's row in each served place, where that is not the host's order
    follows_sample: bool  # whether submissions keep the order of the host's sample
    notes: list[Problem]

    def apply(self, files: HostFiles, layout: Layout) -> tuple[HostFiles, Layout]:
        """Both, with the test rows in the served order."""
        sample, index, order = layout.sample, layout.test_index, self.order
        if sample and not self.follows_sample:
            sample = replace(sample, order=None)
        if order is None or index is None:
            return files, replace(layout, sample=sample)
        if sample and sample.order is not None:
            sample = replace(sample, order=np.argsort(order)[sample.order])
        test = files.test and take_rows(files.test, order)
        # Row numbers are given out after the shuffle, or they would tell the old order.
        layout = replace(layout, sample=sample, test_index=index if index.numbered else index.take(order))
        return replace(files, test=test), layout


def plan_serving(files: HostFiles, layout: Layout, solution: Solution, seed: int, hosted: bool) -> Serving:
    """Choose the order in which the test rows are served, and say what the host's own files give away.

    A workspace's team has the host's own files and predicts in their order, so that order is kept for it.
    """
    index, sample = layout.test_index, layout.sample
    assert index is not None
    rows, notes = np.arange(len(index)), []
    # With no ids and no test file, a row's place is all that says which it is, so the rows cannot be moved.
    movable = bool(files.test) or not index.numbered
    may_shuffle = hosted and movable and not (files.test and layout.truth.ordered)
    listing = files.test or (files.sample if sample and sample.id_columns else None) or files.solution
    shuffle = listing is files.solution and movable
    if listing and not shuffle and _tells(solution, layout, rows):
        shuffle = may_shuffle
        notes.append(_order_note(listing.name, may_shuffle))
    follows_sample = not shuffle
    if files.sample and sample and sample.order is not None:
        told = _tells(solution, layout, sample.order)
        follows_sample = not (told and hosted)
        notes += [_order_note(files.sample.name, hosted)] * told
    if _ids_tell(solution, layout):
        message = (
            f"The test rows' ids in {quoted(index.names)} tell their labels, as ids that were given out class by class "
            "do, and every member sees them. Give the rows random ids, and create the competition again."
        )
        notes.append(Problem("ids_tell_labels", message))
    # Not the stream that splits public from private rows, which the served order would then give away.
    return Serving(np.random.default_rng([seed, 1]).permutation(rows) if shuffle else None, follows_sample, notes)


def _order_note(file: str, shuffled: bool) -> Problem:
    cure = (
        "The rows are served shuffled, and predictions without ids must follow the served order. Hand out the "
        "server's files, never your own copy."
        if shuffled
        else "To keep them hidden, give the rows random ids, shuffle them, and create the competition again."
    )
    return Problem("order_tells_labels", f"The order of the rows in {file} tells their labels. {cure}")


def _ids_tell(solution: Solution, layout: Layout) -> bool:
    index = layout.test_index
    # An id that is made of features tells no more than they do.
    if index is None or index.numbered or len(index.names) > 1 or index.names[0] in layout.feature_columns:
        return False
    rows = np.arange(len(index))[:: math.ceil(len(index) / MAX_IDS_SORTED)]
    ids = index.ids.take(rows)
    keys = pa.table({"length": pc.utf8_length(ids), "text": ids, "ending": pc.utf8_reverse(ids)})
    # As numbers sort, by how they begin (cat_7.jpg), and by how they end (7_cat.jpg).
    sorts = (["length", "text"], ["text"], ["ending"])
    orders = (pc.sort_indices(keys, [(key, "ascending") for key in sort]).to_numpy() for sort in sorts)
    by_number = rows[next(orders)]
    if _is_time_order(solution, by_number):
        return False
    return _tells(solution, layout, by_number) or any(_tells(solution, layout, rows[order]) for order in orders)


def _is_time_order(solution: Solution, order: Array) -> bool:
    times = solution.times
    return times is not None and times.max() + 1 >= MIN_PERIODS and bool((np.diff(times[order]) >= 0).all())


def _tells(solution: Solution, layout: Layout, order: Array) -> bool:
    """Whether the labels follow a pattern in this order, beyond what the served times and groups already say."""
    in_time, order = _is_time_order(solution, order), order[solution.counted[order]]
    known = [codes[order] for codes in (solution.groups, solution.times) if codes is not None]
    if known and _is_sorted_within(np.column_stack(known), solution.y[order]):
        return True
    if in_time:
        return False
    if solution.groups is not None:
        order = order[np.sort(np.unique(solution.groups[order], return_index=True)[1])]
    y = solution.y[order]
    if layout.classes:
        return has_pattern(y)
    # A value that most rows share, such as a cap, is then a class of its own.
    cuts = np.quantile(y, QUANTILES)
    return has_pattern(np.searchsorted(cuts, y) + (y >= cuts[0]) * (cuts[0] == cuts[-1]))


def _is_sorted_within(keys: Array, y: Array) -> bool:
    """Whether the rows of each group and period are sorted by label, as when a query lists its right answer first."""
    blocks = np.unique(keys, axis=0, return_inverse=True)[1].ravel()
    order = np.argsort(blocks, kind="stable")
    same_block, steps = np.diff(blocks[order]) == 0, np.diff(y[order].astype(float))
    if (steps[same_block] > 0).any() and (steps[same_block] < 0).any():
        return False
    runs = np.diff(np.flatnonzero(np.r_[True, ~same_block | (steps != 0), True]))
    log_factorials = np.cumsum(np.log(np.arange(1, len(y) + 1)))
    sorted_orders, orders = (log_factorials[sizes - 1].sum() for sizes in (runs, np.bincount(blocks)))
    return bool(sorted_orders - orders < math.log(RARELY / 2))


def has_pattern(labels: Array) -> bool:
    """Whether a sequence of classes is sorted, comes in runs, alternates, or drifts from start to end."""
    _, codes, counts = np.unique(labels, return_inverse=True, return_counts=True)
    if len(counts) < 2:
        return False
    departures = (_neighbours_agree(codes, counts, 1), _neighbours_agree(codes, counts, 2), _drift(codes, counts))
    return max(departures) > BEYOND_CHANCE or _is_wholly_sorted(codes, counts)


def _neighbours_agree(codes: Array, counts: Array, lag: int) -> float:
    """The runs test, in standard deviations either way."""
    n, shares = len(codes), counts / len(codes)
    expected = (n - lag) * np.sum(shares * (counts - 1) / (n - 1))
    squares, cubes = np.sum(shares**2), np.sum(shares**3)
    # With a rare class the variance is near zero, and one chance pair would count as a pattern without the 1.
    variance = n * (squares - 2 * cubes + squares**2) + 1
    return float(abs(np.count_nonzero(codes[lag:] == codes[:-lag]) - expected) / math.sqrt(variance))


def _drift(codes: Array, counts: Array) -> float:
    """The Kruskal-Wallis test of the classes' positions, in standard deviations (Wilson and Hilferty's)."""
    n, freedom = len(codes), len(counts) - 1
    offsets = np.bincount(codes, np.arange(n) - (n - 1) / 2)
    chi_square = 12 / (n * (n + 1)) * np.sum(offsets**2 / counts)
    spread = 2 / (9 * freedom)
    return float((np.cbrt(chi_square / freedom) - 1 + spread) / math.sqrt(spread))


def _is_wholly_sorted(codes: Array, counts: Array) -> bool:
    if np.count_nonzero(np.diff(codes)) >= len(counts):
        return False
    sorted_orders = math.lgamma(len(counts) + 1) + sum(math.lgamma(count + 1) for count in counts)
    return sorted_orders - math.lgamma(len(codes) + 1) < math.log(RARELY)
