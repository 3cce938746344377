"""Finds members that repeat an earlier one."""

from collections.abc import Sequence

import numpy as np

from .space import evenly
from .truth import Array

SAME = 1e-3  # of the variance that matters: a difference that is only rounding or jitter
CLOSE = 2e-2  # a near-copy, unless its difference is measurably useful
USEFUL = 9.0  # a chi-square of one degree: three standard errors


def exact_copies(members: Sequence[Array], rows: Array) -> list[int]:
    """For each member, the earliest one that equals it on `rows`: itself, if it is no copy."""
    probe = evenly(rows, 256)
    seen: dict[bytes, list[int]] = {}
    originals = []
    for index, member in enumerate(members):
        alike = seen.setdefault(member[probe].astype(np.float32).tobytes(), [])
        original = next((other for other in alike if np.array_equal(members[other][rows], member[rows])), index)
        if original == index:
            alike.append(index)
        originals.append(original)
    return originals


def near_copies(gram: Array, pull: Array, noise: float, residual: float) -> list[int]:
    """For each member, the earliest one of which it is a rescaled or jittered copy, or itself.

    `gram` and `pull` are the centred normal equations, `noise` is one row's residual variance and `residual`
    its sum.
    Differences are weighed against the residual too: honest models of an easy target correlate at 0.999.
    """
    energy, originals = np.maximum(np.diag(gram), 1e-300), np.arange(len(pull))
    for member in range(1, len(pull)):
        earlier = np.flatnonzero(originals[:member] == np.arange(member))
        slope = gram[member, earlier] / energy[earlier]
        novel = np.maximum(energy[member] - slope * gram[member, earlier], 1e-300)
        distance = novel / np.minimum(energy[member], np.maximum(residual * slope**2, 1e-300))
        useless = np.square(pull[member] - slope * pull[earlier]) < USEFUL * noise * novel
        copied = (distance < SAME) | ((distance < CLOSE) & useless)
        if copied.any():
            originals[member] = earlier[copied.argmax()]
    return originals.tolist()
