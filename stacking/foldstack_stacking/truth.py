"""What predictions are judged against: the labels, the folds and the metric."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, get_args

from numpy.typing import NDArray

Array = NDArray[Any]
Task = Literal["regression", "binary", "multiclass"]
TASKS: tuple[Task, ...] = get_args(Task)


@dataclass(frozen=True, eq=False)
class Truth:
    """The training side of a competition.

    Predictions of it are shaped (rows,) for regression and binary tasks, where they are for class 1,
    and (rows, classes) otherwise. They may be NaN on rows that are never scored.
    """

    task: Task
    metric: str
    y: Array  # (rows,): float64 values, or class indices from 0
    folds: Array  # (rows, repeats) integers from 0; -1 marks a row that is never scored
    n_classes: int = 0
    ordered: bool = False  # each fold may be fitted on earlier folds only
    groups: Array | None = None  # (rows,) integer codes; a group is never split
    times: Array | None = None  # (rows,) integer ranks; equal times share a rank

    @cached_property
    def scored(self) -> Array:
        """Mask of the rows that have an out-of-fold prediction and count towards a score."""
        return self.folds[:, 0] >= 0


@dataclass(frozen=True, eq=False)
class Predictions:
    """One member: two arrays aligned to the competition's training and test rows."""

    oof: Array
    test: Array | None = None


@dataclass(frozen=True, eq=False)
class HiddenLabels:
    """The labels of some test rows, such as the public ones."""

    rows: Array  # positions among the test rows
    y: Array
