"""Link space: where members' predictions add up. Logits, log-probabilities or standardised values."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from . import formulas
from .metrics import Metric
from .objectives import sigmoid, softmax
from .storage import Stored
from .truth import Array, Task

SAMPLE_CELLS = 2_000
ANCHORS = 5
FLOOR = 1e-6
COARSEST_FLOOR = 0.02


def evenly(rows: Array, limit: int) -> Array:
    """At most `limit` of the rows, spread over all of them."""
    return rows if len(rows) <= limit else rows[np.arange(limit) * len(rows) // limit]


@dataclass(eq=False)
class Space(Stored):
    """The map between predictions and margins. It is fitted on predictions alone, never on labels."""

    task: Task
    logarithmic: bool  # regression on log(1 + value)
    floors: Array  # per member: what is added to a probability before its logarithm
    anchors: Array  # an odd number of the most central members
    centre: float = 0.0
    scale: float = 1.0

    @classmethod
    def fit(cls, task: Task, metric: Metric, members: Sequence[Array], rows: Array) -> Self:
        rows = evenly(rows, max(200, SAMPLE_CELLS // members[0][0].size))
        sample = [member[rows] for member in members]
        floors = np.array([0.0 if task == "regression" else _floor(values) for values in sample])
        space = cls(task, metric.objective == "squared_log", floors, np.zeros(1, np.intp))
        links = np.stack([space.link(values, index).ravel() for index, values in enumerate(sample)], axis=1)
        middle = np.sort(links, axis=1)[:, len(members) // 2]
        count = min(ANCHORS, len(members) - 1 + len(members) % 2)
        space.anchors = np.argsort(np.abs(links - middle[:, None]).mean(axis=0), kind="stable")[:count]
        if task == "regression":
            space.centre = float(middle.mean())
            space.scale = float(np.median(links.std(axis=0))) or float(links.std()) or 1.0
        return space

    @property
    def is_affine(self) -> bool:
        """Whether a mean of margins is the margin of the mean."""
        return self.task == "regression" and not self.logarithmic

    def link(self, values: Array, member: int | None = None) -> Array:
        if self.task == "regression":
            margin = np.subtract(formulas.log_values(values) if self.logarithmic else values, self.centre, dtype=float)
            margin *= 1 / self.scale
            return margin
        floor = np.float32(FLOOR if member is None else self.floors[member])
        odds = values.astype(np.float32) + floor
        if self.task == "binary":
            odds /= (1 - values).astype(np.float32) + floor
        return np.log(odds, out=odds)

    def unlink(self, margin: Array) -> Array:
        margin = np.asarray(margin, dtype=np.float64)
        if self.task != "regression":
            return sigmoid(margin) if self.task == "binary" else softmax(margin)
        values = margin * self.scale + self.centre
        return np.expm1(np.clip(values, 0, 700)) if self.logarithmic else values

    def target(self, y: Array) -> Array:
        """Labels as an objective takes them."""
        if self.task == "regression":
            return self.link(y)
        return y.astype(np.float64 if self.task == "binary" else np.intp)


def _floor(probabilities: Array) -> float:
    """A vote count of zero means "less than one vote", not "impossible": floor it at half a vote."""
    doubt = np.minimum(probabilities, 1 - probabilities)
    if (doubt <= 0).mean() < 0.01:
        return FLOOR
    return float(np.clip(doubt[doubt > 0].min(initial=1) / 2, FLOOR, COARSEST_FLOOR))
