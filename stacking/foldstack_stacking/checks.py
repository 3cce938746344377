"""Whether a model's values suit the metric. Uploads, trained models and `stack` all pass through here."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from .decisions import are_labels
from .metrics import get_metric
from .problems import Problem, Refusal
from .truth import Array, Task

LARGEST = 1e30  # past this a value is an overflow, and its square fits no float32
ROUNDING = 1e-5  # what float32 arithmetic leaves
PRINTED_ROUNDING = 0.05  # what a few printed decimals leave in a row's sum
RowNamer = Callable[[Array], tuple[str, ...]]


class Goal(Protocol):
    """What the values are for: a `Truth`, or a fitted stack."""

    @property
    def task(self) -> Task: ...

    @property
    def metric(self) -> str: ...


def _row_numbers(rows: Array) -> tuple[str, ...]:
    return tuple(map(str, rows[:5]))


def check_predictions(
    goal: Goal,
    values: Array,
    name: str,
    *,
    needed: Array | None = None,
    noun: str = "row",
    name_rows: RowNamer = _row_numbers,
    folds_summed: int = 0,
    whole: bool = True,
) -> Array:
    """The values, ready to stack, or a refusal with every kind of fault that they have.

    Rows outside the mask `needed` come back as NaN. `name_rows` gives a few ids for row positions.
    `folds_summed` is the number of fits, where a sum over them is a likely slip.
    Values that are not the `whole` of a model's output may be a few sure rows, so they may all be 0 or 1.
    """
    needed = None if needed is None or needed.all() else needed
    if needed is not None:
        values = np.where(needed.reshape(-1, *[1] * (values.ndim - 1)), values, np.nan)
    judged = values if needed is None else values[needed]
    problems = []
    low, high = judged.min(initial=np.inf), judged.max(initial=-np.inf)
    if not (low >= -LARGEST and high <= LARGEST):
        finite = np.asarray((np.abs(values) <= LARGEST).reshape(len(values), -1).all(axis=1))
        problems.append(_not_finite(~finite if needed is None else ~finite & needed, name, noun, name_rows))
        judged = values[finite]
        low, high = judged.min(initial=np.inf), judged.max(initial=-np.inf)
    metric = get_metric(goal.metric)
    if len(judged) and (metric.needs == "probabilities" or (metric.needs, goal.task) == ("labels", "binary")):
        if low < -ROUNDING or high > 1 + ROUNDING:
            problems.append(_not_probabilities(metric.label, judged, name, folds_summed))
        elif metric.needs == "probabilities" and whole and are_labels(judged):
            message = (
                f"{name} holds hard labels, and {metric.label} needs probabilities. "
                "Send the output of predict_proba, not of predict."
            )
            problems.append(Problem("hard_labels", message))
        elif values.ndim > 1:
            problems += row_sum_problems(values, name, noun, name_rows)
        if not problems:
            return _as_probabilities(values.clip(0, 1) if low < 0 or high > 1 else values)
    if problems:
        raise Refusal(problems)
    return values


def row_sum_problems(values: Array, name: str, noun: str, name_rows: RowNamer) -> list[Problem]:
    """For probabilities with a column for each class. Rows that are not finite are another fault."""
    sums = _row_sums(values)
    rows = np.flatnonzero((np.abs(sums - 1) > PRINTED_ROUNDING) & (np.abs(sums) <= LARGEST))
    if not len(rows):
        return []
    shown = name_rows(rows)
    message = (
        f"In {name}, the probabilities of {_some_rows(rows, noun, shown)} sum to about "
        f"{np.median(sums[rows]):.3g}, not 1. They were probably divided by the wrong "
        "number of folds or repeats, or a class is missing. Divide each row by its sum."
    )
    return [Problem("row_sums", message, len(rows), shown)]


def _row_sums(values: Array) -> Array:
    with np.errstate(all="ignore"):
        return values @ np.ones(values.shape[1], values.dtype)


def _as_probabilities(values: Array) -> Array:
    """Left as they are, rows that sum to 1.04 would buy a better log loss."""
    if values.ndim == 1:
        return values
    sums = _row_sums(values)
    return values / sums[:, None] if (np.abs(sums - 1) > ROUNDING).any() else values


def _some_rows(rows: Array, noun: str, shown: tuple[str, ...]) -> str:
    ids = ", ".join(f"'{one}'" for one in shown)
    return f"{len(rows):,} {noun}{'s' * (len(rows) != 1)} (ids: {ids})"


def _not_finite(bad: Array, name: str, noun: str, name_rows: RowNamer) -> Problem:
    rows = np.flatnonzero(bad)
    shown = name_rows(rows)
    message = (
        f"{name} has an empty, NaN, infinite or unknown prediction for {_some_rows(rows, noun, shown)}. "
        "Predict every row: nothing is filled in for you."
    )
    return Problem("not_finite", message, len(rows), shown)


def _not_probabilities(metric: str, values: Array, name: str, folds_summed: int) -> Problem:
    low, high = values.min(), values.max()
    fact = f"{name} has values from {low:.4g} to {high:.4g}, and {metric} needs probabilities from 0 to 1."
    if low >= 0 and 1.5 < high <= folds_summed + ROUNDING:
        return Problem("summed_over_folds", f"{fact} They look summed over the folds. Divide by their number.")
    if low >= 0 and 10 < high <= 100 + ROUNDING:
        return Problem("percentages", f"{fact} They look like percentages. Divide by 100.")
    if low > -0.5 and high < 1.5:
        return Problem("out_of_range", f"{fact} They look like a regression's output. Clip or calibrate them.")
    link = "a softmax" if values.ndim > 1 else "a sigmoid"
    cure = "log probabilities. Apply exp" if high <= 0 else f"logits or raw scores. Apply {link}, or use predict_proba"
    return Problem("logits", f"{fact} They look like {cure}.")
