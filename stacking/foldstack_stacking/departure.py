"""Keeps a regression stack near its best member, where it has not shown that it beats that member.

Small weights on other members are then mostly luck. They cost nothing while the members agree, but on new rows
where one extrapolates and the others cannot, they would multiply a gap far wider than any that was validated.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .comparison import PairedTest
from .copies import has_equal
from .learners.averages import BestSingle
from .levels import Level, Top
from .metrics import get_metric
from .newton import fit_linear
from .outliers import SLACK
from .panel import Panel
from .regression import NormalEquations
from .storage import Stored
from .truth import Array, Truth

MARGINS = 1.5  # of a 95% interval, so three standard errors: the gain that frees a stack, being the best of several


@dataclass(eq=False)
class DepartureLimit(Stored):
    member: int
    limit: float  # in link space

    @classmethod
    def fit(cls, truth: Truth, panel: Panel, level: Level, top: Top) -> Self | None:
        """None unless one member is clearly the best, and the stack is not clearly better."""
        picks = [learner.weights_ for learner in level.learners if isinstance(learner, BestSingle)]
        if truth.task != "regression" or not picks or panel.n_members == 1:
            return None
        member, metric = int(picks[0].argmax()), get_metric(truth.metric)
        rows = np.flatnonzero(np.isfinite(top.predictions))
        stacked, alone = top.predictions[rows], panel.sheet.members[member][rows]
        test = PairedTest(metric, truth.y[rows], None if truth.groups is None else truth.groups[rows])
        gap = test.difference(test.measure(stacked), test.measure(alone))
        gain = gap.value if metric.greater_is_better else -gap.value
        if gain > MARGINS * (gap.high - gap.value):
            return None
        if has_equal(NormalEquations.of(fit_linear(panel, metric), panel), member):
            return None
        return cls(member, SLACK * float(np.abs(panel.space.link(stacked) - panel.space.link(alone)).max()))

    def apply(self, panel: Panel, predictions: Array) -> Array:
        """`panel` holds the members that gave the stack's `predictions`."""
        space = panel.space
        alone = space.link(panel.member(self.member))
        departure = space.link(predictions) - alone
        held = space.unlink(alone + departure.clip(-self.limit, self.limit))
        return np.where(np.abs(departure) > self.limit, held, predictions)
