"""Choosing the rows to look at, and putting them in bins."""

import numpy as np

from ..truth import Array, Truth

MAX_CELLS = 1_000_000
MIN_ROWS = 2_000


def sample_rows(truth: Truth, oof: Array, limit: int) -> Array:
    """At most `limit` rows that have a prediction. They are drawn at random, since a file's order may be periodic."""
    rows = np.flatnonzero(truth.scored)
    limit = min(limit, max(MIN_ROWS, MAX_CELLS // oof[0].size))
    if len(rows) > limit:
        rows = np.sort(np.random.default_rng(0).choice(rows, limit, replace=False, shuffle=False))
    return rows[np.isfinite(oof[rows] if oof.ndim == 1 else oof[rows, 0])]


def quantile_bins(values: Array, count: int) -> list[Array]:
    """Positions in at most `count` bins of about equal size, lowest first. Equal values share a bin."""
    order = np.argsort(values)
    ordered = values[order]
    starts = np.flatnonzero(ordered[1:] != ordered[:-1]) + 1
    if len(starts) >= count:
        edges = ordered[np.arange(1, count) * len(values) // count]
        # A value common enough to be two edges, such as zero, gets a bin of its own.
        common = edges[1:][edges[1:] == edges[:-1]]
        starts = np.union1d(np.searchsorted(ordered, edges), np.searchsorted(ordered, common, "right"))
    return [part for part in np.split(order, starts) if len(part)]
