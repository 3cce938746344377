"""What stacks stored in format 1 held in place of `OutlierLimits`, and how that becomes them."""

import numpy as np

from .outliers import SPANS_AT_EDGE, Consensus, OutlierLimits
from .space import Space
from .storage import Stored
from .truth import Array

NORMAL_EDGE = 1.28  # the outer tenth of standardised values


class Bounds(Stored):
    """Per member, the labels' range with twice its width added on each side."""

    low: Array
    high: Array


class Leash(Stored):
    """Per member, the greatest distance from the consensus that needed no excuse."""

    space: Space
    reach: Array


def outlier_limits(leash: Leash, bounds: Bounds | None, n_classes: int) -> OutlierLimits:
    """The format kept no member's record, so each has the benefit of the doubt."""
    space, count = leash.space, len(leash.reach)
    if bounds is None:
        centre = np.asarray(0.0 if space.task == "binary" else -np.log(n_classes))
        limits = leash.reach if count > 2 else np.full(count, np.inf)
        return OutlierLimits(Consensus(space, centre, centre, centre), limits, np.full(count, np.inf), np.inf)
    low, high = np.median(bounds.low), np.median(bounds.high)
    ends = space.link(low + (high - low) * np.array([0.4, 0.6]))
    span, edge = float(np.ptp(ends)), np.asarray(NORMAL_EDGE * (count > 1))
    consensus = Consensus(space, np.asarray(0.0), -edge, edge, float(np.abs(ends).max()) or np.inf)
    limits = leash.reach if count > 2 else np.full(count, max(leash.reach.max(), span))
    return OutlierLimits(consensus, limits, np.full(count, SPANS_AT_EDGE * span), span)
