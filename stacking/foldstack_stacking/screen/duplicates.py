"""Find predictions that were already submitted, allowing for the rounding of a file format."""

from collections.abc import Sequence

import numpy as np

from foldstack_stacking.screen.sample import pick_rows
from foldstack_stacking.truth import Array, Predictions, Truth

PROBE_ROWS = 64
BLOCK_ROWS = 16_384


def find_duplicates(truth: Truth, members: Sequence[Predictions], start: int = 0) -> dict[int, int]:
    """For members from position `start` on, the earliest one with the same out-of-fold and test values."""
    rows = pick_rows(np.flatnonzero(truth.scored), PROBE_ROWS)
    probes = np.array([member.oof[rows].ravel()[: 4 * PROBE_ROWS] for member in members])
    found: dict[int, int] = {}
    for j in range(start, len(members)):
        tolerance = 1e-5 * probes[j].std() + 2e-7 * np.abs(probes[j]).max()
        for earlier in np.flatnonzero(np.abs(probes[:j] - probes[j]).max(axis=1) <= tolerance).tolist():
            if earlier not in found and _same(members[j], members[earlier], truth.scored, tolerance):
                found[j] = earlier
                break
    return found


def _same(a: Predictions, b: Predictions, scored: Array, tolerance: float) -> bool:
    if a.test is None or b.test is None:
        return a.test is b.test and _close(a.oof, b.oof, tolerance, scored)
    return _close(a.test, b.test, tolerance) and _close(a.oof, b.oof, tolerance, scored)


def _close(a: Array, b: Array, tolerance: float, counted: Array | None = None) -> bool:
    for start in range(0, len(a), BLOCK_ROWS):
        block = slice(start, start + BLOCK_ROWS)
        if np.array_equal(a[block], b[block]):
            continue
        close = np.isclose(a[block], b[block], rtol=2e-7, atol=tolerance)
        if not (close if counted is None else close[counted[block]]).all():
            return False
    return True
