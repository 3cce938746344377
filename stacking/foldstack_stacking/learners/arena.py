"""Scores averages of members on the competition's own metric, fast enough to search among them."""

from functools import cached_property

import numpy as np

from .. import formulas
from ..metrics import Metric
from ..panel import Panel
from ..quadratic import squared_blocks, total
from ..space import evenly
from ..truth import Array

MAX_ROWS = 40_000
MIN_ROWS = 2_000
MAX_CELLS = 8_000_000
CELLS_PER_ROUND = 160_000
MIN_SHORTLIST = 4


class Arena:
    """Squared error, where the members' Gram matrix of errors scores every average exactly."""

    def __init__(self, errors: Array) -> None:
        self.errors = errors

    @cached_property
    def solo_losses(self) -> Array:
        return np.diag(self.errors)

    def promise(self, counts: Array) -> Array:
        """The squared error after adding each member to an average, up to a shift and a scale."""
        return 2 * self.errors @ counts + np.diag(self.errors)

    def climb(self, rounds: int, allowed: Array) -> Array:
        """Add the best member, with replacement, `rounds` times. Returns the best weights on the way."""
        counts = np.zeros(len(self.errors))
        best, best_loss = counts, np.inf
        for size in range(1, rounds + 1):
            member, loss = self.best_addition(counts, allowed)
            counts[member] += 1
            if size == 1 or loss < best_loss - 1e-12 * abs(best_loss):
                best, best_loss = counts / size, loss
        return best

    def best_addition(self, counts: Array, allowed: Array) -> tuple[int, float]:
        promise = self.promise(counts)
        member = allowed[promise[allowed].argmin()]
        return member, (counts @ self.errors @ counts + promise[member]) / (counts.sum() + 1) ** 2


class MetricArena(Arena):
    """Any metric, on a sample of rows. The Gram matrix shortlists members; the metric decides."""

    def __init__(self, panel: Panel, metric: Metric) -> None:
        self.metric, log_loss = metric, metric.name == "log_loss"
        width = 1 if log_loss else panel.width
        limit = int(np.clip(MAX_CELLS // (panel.n_members * width), MIN_ROWS, MAX_ROWS))
        picked = evenly(np.arange(len(panel)), limit)
        picked = picked[np.argsort(panel.rows[picked])]
        rows, self.y = panel.rows[picked], panel.y[picked]
        columns = (member.take(rows, axis=0) for member in panel.sheet.members)
        if log_loss:
            # Only the true class's probability matters, and -log(x) is near (x - 2)^2 / 2 around x = 1.
            own = (formulas.true_class_probability(self.y, column) for column in columns)
            self.values = np.stack(list(own), dtype=np.float32).clip(formulas.EPSILON, None)
            errors = self.values / self.values.mean(axis=0) - 2
        else:
            self.values = np.stack(list(columns), dtype=np.float64)
            errors = self.values - (self.y if width == 1 else self.y[:, None] == np.arange(width))
        errors = errors.reshape(len(errors), -1)
        super().__init__((errors @ errors.T).astype(np.float64))
        self.shortlist = max(MIN_SHORTLIST, CELLS_PER_ROUND * (4 if log_loss else 1) // errors.shape[1])

    def loss(self, blend: Array) -> float:
        if self.metric.name == "log_loss":
            return -float(np.log(blend).sum(dtype=np.float64))
        return float(np.nan_to_num(self.metric.loss(self.y, blend)))

    @cached_property
    def solo_losses(self) -> Array:
        return np.array([self.loss(values) for values in self.values])

    def best_addition(self, counts: Array, allowed: Array) -> tuple[int, float]:
        if not counts.any():
            member = allowed[self.solo_losses[allowed].argmin()]
            return member, self.solo_losses[member]
        used, share = np.flatnonzero(counts), 1 / float(counts.sum() + 1)
        so_far = np.tensordot(counts[used].astype(self.values.dtype), self.values[used], 1)
        # Ties, which step-like metrics are full of, go to the member with the better squared error.
        candidates = allowed[np.argsort(self.promise(counts)[allowed], kind="stable")[: self.shortlist]]
        losses = [self.loss((so_far + self.values[member]) * share) for member in candidates]
        return candidates[np.argmin(losses)], min(losses)


def is_squared(metric: Metric) -> bool:
    return metric.objective in ("squared", "squared_log")


def arena_for(panel: Panel, metric: Metric) -> Arena:
    def build() -> Arena:
        if not is_squared(metric):
            return MetricArena(panel, metric)
        count = panel.n_members
        origin = total(squared_blocks(panel)).moved(np.zeros(count + 1))
        gradient = origin.gradient[:count]
        return Arena(origin.hessian[:count, :count] + gradient[:, None] + gradient + 2 * origin.loss)

    return panel.cached(("arena", metric.name), build)
