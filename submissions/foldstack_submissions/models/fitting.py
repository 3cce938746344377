"""Fit an estimator and read its predictions in the canonical shape, in a subprocess or on a laptop."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from foldstack_stacking.folds import Split
from foldstack_stacking.metrics import get_metric
from foldstack_stacking.problems import Refusal
from foldstack_stacking.truth import Array, Task, Truth
from foldstack_submissions.wording import quoted

if TYPE_CHECKING:
    import pandas as pd

METHODS = ("predict_proba", "decision_function", "predict")


@dataclass(frozen=True)
class Goal:
    """What is to be predicted. Unlike `Truth` it holds no label, so a model may see it."""

    task: Task
    metric: str
    n_classes: int

    @classmethod
    def of(cls, truth: Truth) -> Self:
        return cls(truth.task, truth.metric, truth.n_classes)

    def shape(self, rows: int) -> tuple[int, ...]:
        return (rows, self.n_classes) if self.task == "multiclass" else (rows,)


@dataclass(frozen=True, eq=False)
class FoldData:
    """All that one fit is given."""

    goal: Goal
    train: pd.DataFrame
    y: Array  # of the training rows alone
    valid: pd.DataFrame
    test: pd.DataFrame | None

    @classmethod
    def of(cls, truth: Truth, features: pd.DataFrame, test: pd.DataFrame | None, split: Split) -> Self:
        train, valid = features.iloc[split.train], features.iloc[split.valid]
        return cls(Goal.of(truth), train, np.array(truth.y[split.train]), valid, test)


@dataclass(frozen=True, eq=False)
class FoldResult:
    valid: Array
    test: Array | None
    method: str  # which of METHODS gave the predictions
    fit_seconds: float
    predict_seconds: float  # for the validation and test rows together
    kept: bytes | None = None  # the fitted model; only `training.predict_rows` can use it


@dataclass(frozen=True, eq=False)
class Fitted:
    estimator: Any
    goal: Goal
    seen: Array | None  # the classes among its training rows

    @property
    def method(self) -> str:
        """Some estimators show their methods only once fitted."""
        for name in ("predict",) if self.goal.task == "regression" else METHODS:
            if hasattr(self.estimator, name):
                return name
        raise _not_estimator(self.estimator)

    def predict(self, frame: pd.DataFrame) -> Array:
        shape = self.goal.shape(len(frame))
        if not len(frame):
            return np.empty(shape)
        output = self._numbers(getattr(self.estimator, self.method)(frame), len(frame))
        if self.goal.task != "regression":
            output = self._for_classes(output)
        if output.shape != shape:
            raise self._wrong_shape(output.shape, shape)
        return output

    def _numbers(self, returned: Any, rows: int) -> Array:
        try:
            output = np.asarray(returned, dtype=np.float64)
        except (TypeError, ValueError):
            raise _bad_predictions(f"{self.method}() must return an array of numbers.") from None
        if output.ndim not in (1, 2) or len(output) != rows:
            raise self._wrong_shape(output.shape, self.goal.shape(rows))
        if bad := int((~np.isfinite(output)).reshape(rows, -1).any(axis=1).sum()):
            raise Refusal.of(
                "model_not_finite",
                f"{self.method}() returned NaN or infinity for {bad:,} of {rows:,} rows. "
                "Check how the model treats gaps and categories that it has not seen.",
            )
        return output[:, 0] if output.shape[1:] == (1,) else output

    def _for_classes(self, output: Array) -> Array:
        binary = self.goal.task == "binary"
        if self.method == "decision_function":
            if binary and output.ndim == 1 and get_metric(self.goal.metric).needs == "scores":
                return output
            output = _softmax(np.c_[np.zeros(len(output)), output] if output.ndim == 1 else output)
        elif output.ndim == 1:
            if self.method == "predict_proba" and len(self._classes) == 1:
                output = output[:, None]
            else:
                return output if binary else self._one_hot(output)
        table = self._spread(output)
        return table[:, 1] if binary else table

    @property
    def _classes(self) -> Array:
        return np.asarray(getattr(self.estimator, "classes_", self.seen))

    @property
    def _width(self) -> int:
        return max(2, self.goal.n_classes)

    def _spread(self, output: Array) -> Array:
        """One column for every class: those that the fold's training rows lack get 0."""
        if output.shape[1] != len(self._classes):
            if output.shape[1] == self._width:
                return output
            raise self._wrong_shape(output.shape, (len(output), self._width))
        table = np.zeros((len(output), self._width))
        table[:, self._indices(self._classes, "classes_")] = output
        return table

    def _one_hot(self, labels: Array) -> Array:
        return np.eye(self._width)[self._indices(labels, f"{self.method}()")]

    def _indices(self, labels: Array, source: str) -> Array:
        if not np.isin(labels, np.arange(self._width)).all():
            raise _bad_predictions(
                f"{source} must give the class numbers that fit() was given, 0 to {self._width - 1}. "
                "Use a classifier, best one with predict_proba()."
            )
        return labels.astype(int)

    def _wrong_shape(self, found: tuple[int, ...], expected: tuple[int, ...]) -> Refusal:
        return Refusal.of(
            "model_wrong_shape",
            f"{self.method}() returned shape {found} where {expected} was expected. "
            "Return one prediction for each row that it is given.",
        )


def fit_fold(estimator: Any, data: FoldData) -> tuple[Fitted, FoldResult]:
    _check_estimator(estimator, data.goal.task)
    seen = None if data.goal.task == "regression" else np.unique(data.y)
    started = time.perf_counter()
    try:
        estimator.fit(data.train, data.y)
    except (TypeError, ValueError) as error:
        if columns := list(data.train.select_dtypes(exclude=["number", "bool"]).columns):
            error.add_note(
                f"The features {quoted(columns)} are not numbers. If the model takes only numbers, wrap it: "
                "skrub.tabular_pipeline(model)."
            )
        raise
    trained = time.perf_counter()
    fitted = Fitted(estimator, data.goal, seen)
    valid = fitted.predict(data.valid)
    # A copy, since a model may write to the frame it is given, and the next fold needs it too.
    test = None if data.test is None else fitted.predict(data.test.copy())
    return fitted, FoldResult(valid, test, fitted.method, trained - started, time.perf_counter() - trained)


def _check_estimator(estimator: Any, task: Task) -> None:
    if isinstance(estimator, type) or not hasattr(estimator, "fit"):
        raise _not_estimator(estimator)
    if task == "regression" and hasattr(estimator, "predict_proba"):
        raise Refusal.of("model_wrong_task", "The model is a classifier, but the target is a number. Use a regressor.")
    if frozen := next(_frozen_parts(estimator, set()), None):
        raise Refusal.of(
            "model_prefit",
            f"The model holds a frozen or prefit part ({frozen}). It would not be retrained on each fold, "
            "so its predictions would not be out of fold. Use the plain estimator.",
        )


def _frozen_parts(part: Any, seen: set[int]) -> Iterator[str]:
    """Looks inside lists and dictionaries too, such as a search's grid, which get_params(deep=True) skips."""
    if isinstance(part, Mapping):
        children = list(part.values())
    elif isinstance(part, list | tuple):
        children = list(part)
    elif hasattr(part, "get_params") and not isinstance(part, type) and id(part) not in seen:
        seen.add(id(part))
        settings = part.get_params(deep=False)
        frozen = any(kind.__name__ == "FrozenEstimator" for kind in type(part).__mro__)
        if frozen or settings.get("prefit") or str(settings.get("cv")) == "prefit":
            yield type(part).__name__
        children = list(settings.values())
    else:
        return
    for child in children:
        yield from _frozen_parts(child, seen)


def _softmax(scores: Array) -> Array:
    weights = np.exp(scores - scores.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


def _not_estimator(estimator: Any) -> Refusal:
    return Refusal.of(
        "model_not_estimator",
        f"The model is a {type(estimator).__name__}, not an object with fit() and predict(). "
        "Give an instance of an estimator, such as Ridge().",
    )


def _bad_predictions(message: str) -> Refusal:
    return Refusal.of("model_bad_predictions", message)
