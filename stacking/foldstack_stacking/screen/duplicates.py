"""Find predictions that were already submitted, allowing for the rounding of a file format."""

from collections.abc import Iterable, Mapping

import numpy as np

from foldstack_stacking.screen.sample import pick_rows
from foldstack_stacking.truth import Array, Predictions, Truth

PROBE_ROWS = 64
BLOCK_ROWS = 16_384


def find_duplicates(truth: Truth, members: Mapping[str, Predictions], of: Iterable[str]) -> dict[str, str]:
    """For each member named in `of`, the earliest one before it with the same out-of-fold and test values."""
    names = list(members)
    scored = np.flatnonzero(truth.scored)
    rows = pick_rows(scored, PROBE_ROWS)
    probes = np.array([member.oof[rows].ravel()[-4 * PROBE_ROWS :] for member in members.values()])
    found = {}
    for name in of:
        position = names.index(name)
        tolerance = 1e-5 * probes[position].std() + 2e-7 * np.abs(probes[position]).max()
        alike = np.abs(probes[:position] - probes[position]).max(axis=1) <= tolerance
        for earlier in (names[i] for i in np.flatnonzero(alike)):
            if earlier not in found and _same(members[name], members[earlier], truth.scored, tolerance):
                found[name] = earlier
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
