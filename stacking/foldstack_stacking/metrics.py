"""The metrics that a competition can be scored by. To add one, add an entry to `METRICS`."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np

from . import formulas
from .problems import Refusal
from .truth import Array, Task

Needs = Literal["values", "probabilities", "scores", "labels", "ranking"]
Objective = Literal["squared", "absolute", "squared_log", "likelihood"]
RowTerms = Callable[[Array, Array], Array]

REGRESSION: tuple[Task, ...] = ("regression",)
CLASSIFICATION: tuple[Task, ...] = ("binary", "multiclass")


@dataclass(frozen=True)
class Metric:
    name: str
    label: str
    greater_is_better: bool
    tasks: tuple[Task, ...]
    needs: Needs
    formula: Callable[[Array, Array], float]
    objective: Objective = "likelihood"  # the smooth loss that meta-learners minimise for it
    influence: RowTerms | None = None  # row terms whose mean varies as the score does
    of_confusion: Callable[[Array], Array] | None = None  # label metrics: the score of confusion matrices

    def score(self, y: Array, predictions: Array) -> float:
        """The score in its natural sign, or NaN where these labels leave it undefined."""
        if not len(y):
            return math.nan
        return float(self.formula(np.asarray(y), np.asarray(predictions, dtype=np.float64)))

    def loss(self, y: Array, predictions: Array) -> float:
        return self.as_loss(self.score(y, predictions))

    def as_loss(self, score: float) -> float:
        """The distance from a perfect score, so that lower is always better."""
        return 1 - score if self.greater_is_better else score


def _mean_of(terms: RowTerms) -> dict[str, Any]:
    return {"formula": lambda y, predictions: terms(y, predictions).mean(), "influence": terms}


def _root_mean_of(terms: RowTerms) -> dict[str, Any]:
    def influence(y: Array, predictions: Array) -> Array:
        squares = terms(y, predictions)
        return squares / (2 * math.sqrt(squares.mean()) or 1)

    return {"formula": lambda y, predictions: math.sqrt(terms(y, predictions).mean()), "influence": influence}


def _regression(name: str, label: str, objective: Objective, parts: dict[str, Any]) -> Metric:
    return Metric(name, label, False, REGRESSION, "values", objective=objective, **parts)


def _label_metric(
    name: str, label: str, of_confusion: Callable[[Array], Array], influence: RowTerms | None = None
) -> Metric:
    def formula(y: Array, predictions: Array) -> float:
        n_classes = 2 if predictions.ndim == 1 else predictions.shape[1]
        return float(of_confusion(formulas.confusion(y, formulas.decide(predictions), n_classes)))

    return Metric(name, label, True, CLASSIFICATION, "labels", formula, influence=influence, of_confusion=of_confusion)


def _map_at(k: int) -> Metric:
    terms = partial(formulas.reciprocal_ranks, k=k)
    return Metric(f"map@{k}", f"MAP@{k}", True, ("multiclass",), "ranking", **_mean_of(terms))


METRICS: dict[str, Metric] = {
    metric.name: metric
    for metric in (
        _regression("rmse", "RMSE", "squared", _root_mean_of(formulas.squared_errors)),
        _regression("mse", "MSE", "squared", _mean_of(formulas.squared_errors)),
        _regression("mae", "MAE", "absolute", _mean_of(formulas.absolute_errors)),
        _regression("rmsle", "RMSLE", "squared_log", _root_mean_of(formulas.squared_log_errors)),
        Metric(
            "r2",
            "R²",
            True,
            REGRESSION,
            "values",
            objective="squared",
            **_mean_of(formulas.explained_variance_terms),
        ),
        Metric("log_loss", "Log loss", False, CLASSIFICATION, "probabilities", **_mean_of(formulas.log_losses)),
        Metric("brier", "Brier score", False, CLASSIFICATION, "probabilities", **_mean_of(formulas.brier_losses)),
        Metric(
            "roc_auc",
            "ROC AUC",
            True,
            CLASSIFICATION,
            "scores",
            formulas.roc_auc,
            influence=formulas.auc_influence,
        ),
        Metric(
            "gini",
            "Gini",
            True,
            ("binary",),
            "scores",
            lambda y, scores: 2 * formulas.roc_auc(y, scores) - 1,
            influence=lambda y, scores: 2 * formulas.auc_influence(y, scores),
        ),
        Metric(
            "average_precision",
            "Average precision",
            True,
            CLASSIFICATION,
            "scores",
            formulas.average_precision,
        ),
        _label_metric("accuracy", "Accuracy", formulas.accuracy, formulas.hits),
        _label_metric("balanced_accuracy", "Balanced accuracy", formulas.balanced_accuracy),
        _label_metric("f1", "F1", formulas.f1),
        _label_metric("f1_macro", "Macro F1", formulas.macro_f1),
        _label_metric("mcc", "Matthews correlation", formulas.matthews),
        _label_metric("qwk", "Quadratic weighted kappa", formulas.quadratic_kappa),
        _map_at(3),
    )
}

DEFAULT_METRIC: dict[Task, str] = {"regression": "rmse", "binary": "log_loss", "multiclass": "log_loss"}

ALIASES = {
    "root_mean_squared_error": "rmse",
    "mean_squared_error": "mse",
    "mean_absolute_error": "mae",
    "root_mean_squared_log_error": "rmsle",
    "r2_score": "r2",
    "logloss": "log_loss",
    "cross_entropy": "log_loss",
    "brier_score": "brier",
    "auc": "roc_auc",
    "normalized_gini": "gini",
    "ap": "average_precision",
    "pr_auc": "average_precision",
    "f1_score": "f1",
    "macro_f1": "f1_macro",
    "matthews_corrcoef": "mcc",
    "kappa": "qwk",
    "quadratic_kappa": "qwk",
    "quadratic_weighted_kappa": "qwk",
}


def get_metric(name: str, task: Task | None = None) -> Metric:
    """Look a metric up by its name or an alias, and check that it can score `task`."""
    key = re.sub(r"[\s-]+", "_", str(name).strip().lower())
    cutoff = re.fullmatch(r"map_?(?:@|at)?_?([1-9]\d{0,3})", key)
    metric = _map_at(int(cutoff[1])) if cutoff else METRICS.get(ALIASES.get(key, key))
    if metric is not None and (task is None or task in metric.tasks):
        return metric
    cure = f"Choose one of: {', '.join(m.name for m in METRICS.values() if task is None or task in m.tasks)}."
    if metric is None:
        raise Refusal.of("unknown_metric", f"There is no metric called {name!r}. {cure}")
    raise Refusal.of("metric_task_mismatch", f"{metric.label} cannot score a {task} task. {cure}")


def constant_prediction(metric: Metric, y: Array, width: int) -> Array:
    """The best prediction that ignores the row: a scalar, or `width` class shares."""
    if metric.objective == "absolute":
        return np.asarray(np.median(y))
    if metric.objective == "squared_log":
        return np.asarray(np.expm1(np.log1p(y).mean()))
    return np.asarray(y.mean()) if width == 1 else np.bincount(y, minlength=width) / len(y)
