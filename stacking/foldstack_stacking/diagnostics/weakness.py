"""Where the loss is: which classes, target ranges and feature slices carry more than their share."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import formulas
from ..metrics import Metric, get_metric
from ..truth import Array, Truth
from .slices import feature_slices, ranges

if TYPE_CHECKING:
    import pandas as pd

Spot = dict[str, Any]
SHOWN_CLASSES = 6
SHOWN_SLICES = 6
MAX_FEATURES = 500
FEATURE_CELLS = 2_000_000
MIN_SLICE_ROWS = 20
FALSE_ALARM = 0.05  # the chance of reporting any feature slice where there is nothing to find
CLEAR_LEAN = 3.0  # standard errors
VALUE_LOSSES = {
    "squared": ("squared error", formulas.squared_errors),
    "absolute": ("absolute error", formulas.absolute_errors),
    "squared_log": ("squared log error", formulas.squared_log_errors),
}


def row_losses(metric: Metric, y: Array, predictions: Array, decisions: Array) -> tuple[str, Array]:
    """The loss of single rows that is nearest to the metric, and its name."""
    if metric.needs == "values":
        name, loss = VALUE_LOSSES[metric.objective]
        return name, loss(y, predictions)
    if metric.needs == "labels":
        return "wrong decisions", 1 - formulas.hits(y, decisions)
    if metric.needs == "ranking" and metric.influence:
        return f"{metric.label} shortfall", 1 - metric.influence(y, predictions)
    if metric.needs == "probabilities" and metric.influence:
        return metric.label.lower(), metric.influence(y, predictions)
    if formulas.are_probabilities(predictions):
        return "log loss", formulas.log_losses(y, predictions)
    return "ranking error", _misranked(y, predictions)


def _misranked(y: Array, scores: Array) -> Array:
    """For each row, the share of other classes' rows that score higher for its class."""
    columns = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
    errors = np.zeros(len(y))
    for label in np.unique(y):
        own, column = y == label, columns[:, int(label)]
        others = np.sort(column[~own])
        errors[own] = (len(others) - np.searchsorted(others, column[own], "right")) / max(1, len(others))
    return errors


def _standard_errors(values: Array) -> float:
    """How far the mean is from zero. By the slice's own spread, so that one wild row makes no finding."""
    return float(values.mean() * math.sqrt(len(values)) / max(values.std(), 1e-100))


@dataclass(frozen=True, eq=False)
class Losses:
    values: Array
    errors: Array | None  # prediction minus truth, where that has a direction

    @cached_property
    def mean(self) -> float:
        return float(self.values.mean())

    def of(self, part: Array) -> "Losses":
        return Losses(self.values[part], None if self.errors is None else self.errors[part])

    def spot(self, label: str, part: Array) -> Spot:
        own = self.of(part)
        row_share, ratio = len(part) / len(self.values), own.mean / self.mean
        return {"label": label, "row_share": row_share, "loss_share": row_share * ratio, "ratio": ratio}

    def lean(self, part: Array) -> float | None:
        """The mean error, where it is beyond noise."""
        if self.errors is None or abs(_standard_errors(self.errors[part])) < CLEAR_LEAN:
            return None
        return float(self.errors[part].mean())


def find_weaknesses(
    truth: Truth,
    rows: Array,
    predictions: Array,
    decisions: Array,
    classes: Sequence[str],
    features: "pd.DataFrame | None",
) -> dict[str, Any]:
    """`predictions` and `decisions` are those of `rows`. Perfect predictions have no spots."""
    y, regression = truth.y[rows], truth.task == "regression"
    name, values = row_losses(get_metric(truth.metric), y, predictions, decisions)
    directed = regression or (predictions.ndim == 1 and formulas.are_probabilities(predictions))
    losses = Losses(values, predictions - y if directed else None)
    found = {"loss": name, "rows": len(rows), "by": "range" if regression else "class", "target": [], "slices": []}
    if not values.any():
        return found
    return found | {
        "target": _target_ranges(losses, y) if regression else _classes(losses, y, decisions, classes),
        "slices": [] if features is None else _slices(losses, features, rows),
        "features": 0 if features is None else min(features.shape[1], MAX_FEATURES),
    }


def _target_ranges(losses: Losses, y: Array) -> list[Spot]:
    return [losses.spot(label, part) | {"lean": losses.lean(part)} for label, part in ranges(y)]


def _classes(losses: Losses, y: Array, decisions: Array, classes: Sequence[str]) -> list[Spot]:
    decided, spots = formulas.decide(decisions), []
    names_mistakes = decisions.ndim == 2 or formulas.are_probabilities(decisions)
    for label in np.unique(y).astype(int):
        part = np.flatnonzero(y == label)
        spot, wrong = losses.spot(classes[label], part), decided[part][decided[part] != label]
        if names_mistakes and len(wrong):
            counts = np.bincount(wrong)
            spot |= {"mistaken_for": classes[int(counts.argmax())], "mistaken_share": float(counts.max() / len(part))}
        spots.append(spot)
    return sorted(spots, key=_excess, reverse=True)[:SHOWN_CLASSES]


def _excess(spot: Spot) -> float:
    return spot["loss_share"] - spot["row_share"]


def _slices(losses: Losses, features: "pd.DataFrame", rows: Array) -> list[Spot]:
    """Each feature's worst slice, among those that stand out by more than the search itself would explain."""
    features = features.iloc[:, :MAX_FEATURES]
    kept = np.sort(np.random.default_rng(0).permutation(len(rows))[: FEATURE_CELLS // max(1, features.shape[1])])
    losses = losses.of(kept)
    tried = list(_candidates(losses, features.iloc[rows[kept]])) if losses.mean else []
    threshold = NormalDist().inv_cdf(1 - FALSE_ALARM / max(1, len(tried)))
    worst: dict[str, Spot] = {}
    for spot in sorted((spot for evidence, spot in tried if evidence > threshold), key=_excess, reverse=True):
        worst.setdefault(spot["feature"], spot)
    return list(worst.values())[:SHOWN_SLICES]


def _candidates(losses: Losses, features: "pd.DataFrame") -> Iterator[tuple[float, Spot]]:
    for name, column in features.items():
        for label, part in feature_slices(column):
            if MIN_SLICE_ROWS <= len(part) < len(column):
                spot = losses.spot(label, part) | {"feature": str(name), "lean": losses.lean(part)}
                yield _standard_errors(losses.values[part] - losses.mean), spot
