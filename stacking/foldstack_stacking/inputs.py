"""Reads the arguments of `foldstack.stack` in the forms that people have them."""

from collections.abc import Callable, Mapping
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from .checks import check_predictions
from .metrics import DEFAULT_METRIC, get_metric
from .problems import Problem, Refusal
from .schedule import scored_rows
from .threads import map_in_threads
from .truth import TASKS, Array, Predictions, Task, Truth

if TYPE_CHECKING:
    import pandas as pd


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
        values = as_numbers(y, "y")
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
    table = as_numbers(folds, "folds")
    if table.ndim not in (1, 2) or len(table) != rows or not table.size:
        message = f"folds is shaped {table.shape}. Give a fold number for each of the {rows:,} rows of y."
        raise Refusal.of("bad_shape", message)
    if not ((table == np.floor(table)) & (table >= -1) & (table < 1e7)).all():
        raise Refusal.of("bad_folds", "Folds are small whole numbers from 0, or -1 for a row that is never scored.")
    return table.astype(np.int32).reshape(rows, -1)


def as_numbers(values: Any, name: str) -> Array:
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
    if len(named) < len(list(members.items())):
        raise Refusal.of("repeated_names", f"Two members of {argument} have the same name. Give each its own.")
    return named


def read_members(
    members: Mapping[str, Any],
    task: Task,
    n_classes: int,
    check: Callable[[Array, str], Array],
    rows: int | None = None,
) -> dict[str, Array]:
    """Canonical arrays of one length, each as `check` returns it for its name. Every member's faults are told."""
    tail = (n_classes,) if task == "multiclass" else ()
    arrays: dict[str, Array] = {}
    problems: list[Problem] = []
    for name, values in members.items():
        try:
            arrays[name] = _read_member(name, values, rows, tail, task)
            rows = len(arrays[name])
        except Refusal as refusal:
            problems += refusal.problems

    def faults(name: str) -> tuple[Problem, ...]:
        try:
            arrays[name] = check(arrays[name], repr(name))
        except Refusal as refusal:
            return refusal.problems
        return ()

    problems += chain(*map_in_threads(faults, list(arrays), sum(array.size for array in arrays.values())))
    if problems:
        raise Refusal(problems)
    return arrays


def _read_member(name: str, values: Any, rows: int | None, tail: tuple[int, ...], task: Task) -> Array:
    array = as_numbers(values, repr(name))
    if not tail and (array.shape[1:] == (1,) or (task == "binary" and array.shape[1:] == (2,))):
        array = array[:, -1]
    expected = (len(np.atleast_1d(array)) if rows is None else rows, *tail)
    if array.shape != expected:
        message = f"{name!r} is shaped {array.shape}, not {expected}. Give one prediction for each row."
        raise Refusal.of("bad_shape", message)
    return array


def read_predictions(truth: Truth, oof: Mapping[str, Any], test: Any) -> dict[str, Predictions]:
    scored_rows(truth)
    check = partial(check_predictions, truth, folds_summed=int(truth.folds.max() + 1) * truth.folds.shape[1])
    arrays = read_members(oof, truth.task, truth.n_classes, partial(check, needed=truth.scored), len(truth.y))
    if test is None:
        return {name: Predictions(array) for name, array in arrays.items()}
    named = by_name(test, "test")
    if unpaired := sorted(set(named) ^ set(arrays)):
        message = f"oof and test must name the same members. These are in only one: {', '.join(unpaired[:10])}."
        raise Refusal.of("unpaired_members", message)
    tests = read_members(named, truth.task, truth.n_classes, partial(check, noun="test row"))
    return {name: Predictions(array, tests[name]) for name, array in arrays.items()}


def refuse_mixed_orders(inputs: list[Any]) -> None:
    """A fitted stack reads rows by position, which would be wrong where pandas indexes show other orders."""
    indexes = [item.index for item in inputs if hasattr(item, "iloc")]
    for index in indexes[1:]:
        if len(index) == len(indexes[0]) and not index.equals(indexes[0]) and index.isin(indexes[0]).all():
            message = "The indexes list the same rows in different orders. Put all in one order, with .loc[index]."
            raise Refusal.of("mixed_orders", message)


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
