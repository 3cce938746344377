"""Reads the arguments of `foldstack.stack` in the forms that people have them."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from .metrics import DEFAULT_METRIC, get_metric
from .problems import Problem, Refusal
from .schedule import scored_rows
from .truth import TASKS, Array, Predictions, Task, Truth

if TYPE_CHECKING:
    import pandas as pd

ROUNDING = 1e-3


def read_truth(
    y: Any, folds: Any, task: Task, metric: str | None, ordered: bool, groups: Any, times: Any
) -> tuple[Truth, list[Any]]:
    """The truth, and the class labels in column order."""
    if task not in TASKS:
        raise Refusal.of("unknown_task", f"There is no task called {task!r}. Choose one of: {', '.join(TASKS)}.")
    scorer = get_metric(metric or DEFAULT_METRIC[task], task)
    labels, classes = _read_labels(_column(y, "y"), task)
    if scorer.objective == "squared_log" and labels.min() < 0:
        raise Refusal.of("negative_labels", "RMSLE needs labels of zero or more. Use rmse, or shift the labels.")
    codes = [
        None if values is None else _codes(_column(values, name, len(labels)), name)[1]
        for name, values in (("groups", groups), ("times", times))
    ]
    return Truth(task, scorer.name, labels, _read_folds(folds, len(labels)), len(classes), ordered, *codes), classes


def _column(values: Any, name: str, rows: int | None = None) -> Array:
    array = np.asarray(values)
    array = array[:, 0] if array.shape[1:] == (1,) else array
    if array.ndim != 1 or not len(array) or len(array) != (rows or len(array)):
        raise Refusal.of("bad_shape", f"{name} is shaped {array.shape}. Give one value for each training row.")
    return array


def _codes(values: Array, name: str) -> tuple[Array, Array]:
    try:
        if not (values != values).any():
            return np.unique(values, return_inverse=True)
    except TypeError:
        pass  # None and pandas' NA neither compare nor sort
    raise Refusal.of("missing_values", f"{name} has gaps, or mixes text and numbers. Fill or drop those rows.")


def _read_labels(y: Array, task: Task) -> tuple[Array, list[Any]]:
    if task == "regression":
        values = _numbers(y, "y")
        if not np.isfinite(values).all():
            raise Refusal.of("missing_values", "y has gaps or infinite values. Fill or drop those rows.")
        return values, []
    classes, codes = _codes(y, "y")
    if len(classes) < 2 or (task == "binary" and len(classes) > 2):
        wanted = "exactly" if task == "binary" else "at least"
        message = f"A {task} task needs {wanted} 2 classes, and y has {len(classes)}. Check y and the task."
        raise Refusal.of("bad_class_count", message)
    return codes, classes.tolist()


def _read_folds(folds: Any, rows: int) -> Array:
    table = _numbers(folds, "folds")
    if table.ndim not in (1, 2) or len(table) != rows or not table.size:
        message = f"folds is shaped {table.shape}. Give a fold number for each of the {rows:,} rows of y."
        raise Refusal.of("bad_shape", message)
    if not ((table == np.floor(table)) & (table >= -1) & (table < 1e7)).all():
        raise Refusal.of("bad_folds", "Folds are small whole numbers from 0, or -1 for a row that is never scored.")
    return table.astype(np.int32).reshape(rows, -1)


def _numbers(values: Any, name: str) -> Array:
    try:
        array = np.asarray(values)
        return array if array.dtype == np.float32 and name != "y" else array.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise Refusal.of("not_numbers", f"{name} must hold numbers only, in rows of equal length.") from error


def widen_classes(truth: Truth, classes: list[Any], oof: Mapping[str, Any]) -> tuple[Truth, list[Any]]:
    """Where members have columns for classes that y lacks, whole-number labels are column positions."""
    width = np.shape(next(iter(oof.values())))[1:]
    if truth.task != "multiclass" or not width or width[0] <= len(classes):
        return truth, classes
    if not all(label in range(width[0]) for label in classes):
        return truth, classes
    y = np.array(classes, dtype=np.intp)[truth.y]
    widened = Truth(truth.task, truth.metric, y, truth.folds, width[0], truth.ordered, truth.groups, truth.times)
    return widened, list(range(width[0]))


def by_name(members: Any, argument: str) -> dict[str, Any]:
    """A mapping, or a DataFrame with one column per member."""
    named = {str(name): values for name, values in members.items()} if hasattr(members, "items") else {}
    if not named:
        raise Refusal.of("no_members", f"{argument} must map at least one member's name to its predictions.")
    return named


def read_members(
    members: Mapping[str, Any], n_classes: int, task: Task, scored: Array | None = None
) -> dict[str, Array]:
    """Canonical arrays of one length, finite on the `scored` rows (on all, without it)."""
    arrays: dict[str, Array] = {}
    problems: list[Problem] = []
    rows = None if scored is None else len(scored)
    for name, values in members.items():
        try:
            arrays[name] = _read_member(name, values, rows, (n_classes,) if task == "multiclass" else (), task)
            rows = len(arrays[name])
            _check_finite(name, arrays[name], scored)
        except Refusal as refusal:
            problems += refusal.problems
    if problems:
        raise Refusal(problems)
    return arrays


def _read_member(name: str, values: Any, rows: int | None, tail: tuple[int, ...], task: Task) -> Array:
    array = _numbers(values, repr(name))
    if not tail and (array.shape[1:] == (1,) or (task == "binary" and array.shape[1:] == (2,))):
        array = array[:, -1]
    expected = (len(np.atleast_1d(array)) if rows is None else rows, *tail)
    if array.shape != expected:
        message = f"{name!r} is shaped {array.shape}, not {expected}. Give one prediction for each row."
        raise Refusal.of("bad_shape", message)
    return array


def _check_finite(name: str, array: Array, scored: Array | None) -> None:
    if np.isfinite(array).all():
        return
    bad = ~np.isfinite(array).reshape(len(array), -1).all(axis=1)
    rows = np.flatnonzero(bad if scored is None else bad & scored)
    if len(rows):
        message = f"{name!r} is NaN or infinite on {len(rows):,} rows (first: row {rows[0]}). Predict every row."
        raise Refusal([Problem("not_finite", message, len(rows), tuple(map(str, rows[:5])))])


def read_predictions(truth: Truth, oof: Mapping[str, Any], test: Any) -> dict[str, Predictions]:
    rows = scored_rows(truth)
    arrays = read_members(oof, truth.n_classes, truth.task, truth.scored)
    if get_metric(truth.metric).needs == "probabilities":
        faults = (_probability_fault(name, array, rows) for name, array in arrays.items())
        if problems := [fault for fault in faults if fault]:
            raise Refusal(problems)
    if test is None:
        return {name: Predictions(array) for name, array in arrays.items()}
    named = by_name(test, "test")
    if unpaired := sorted(set(named) ^ set(arrays)):
        message = f"oof and test must name the same members. These are in only one: {', '.join(unpaired[:10])}."
        raise Refusal.of("unpaired_members", message)
    tests = read_members(named, truth.n_classes, truth.task)
    return {name: Predictions(array, tests[name]) for name, array in arrays.items()}


def _probability_fault(name: str, array: Array, rows: Array) -> Problem | None:
    values = array if len(rows) == len(array) else array[rows]
    if values.min() < -ROUNDING or values.max() > 1 + ROUNDING:
        fault = f"runs from {values.min():.3g} to {values.max():.3g}"
    elif values.ndim == 2 and np.abs(np.einsum("nk->n", values) - 1).max() > 0.02:
        fault = "has rows that do not sum to 1"
    else:
        return None
    message = f"{name!r} {fault}, and this metric needs probabilities. Pass the output of predict_proba."
    return Problem("not_probabilities", message)


def as_frame(features: Any, rows: int) -> "pd.DataFrame | None":
    """A DataFrame with text column names."""
    if features is None:
        return None
    import pandas as pd

    frame = pd.DataFrame(features).rename(columns=str).reset_index(drop=True)
    if len(frame) != rows:
        message = f"The features have {len(frame):,} rows, and their predictions {rows:,}. Give one row for each."
        raise Refusal.of("bad_shape", message)
    return frame


def read_features(
    members: Mapping[str, Predictions], features: Any, test_features: Any
) -> tuple["pd.DataFrame | None", "pd.DataFrame | None"]:
    first = next(iter(members.values()))
    frame = as_frame(features, len(first.oof))
    if frame is None or first.test is None:
        return frame, None
    test_frame = as_frame(test_features, len(first.test))
    if test_frame is None or not set(frame.columns) <= set(test_frame.columns):
        message = "With features and test predictions, pass test_features too, with the same columns."
        raise Refusal.of("features_needed", message)
    return frame, test_frame[frame.columns]
