"""The contract that every meta-learner keeps."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from ..metrics import DEFAULT_METRIC, Metric, get_metric
from ..panel import Panel, Sheet
from ..problems import Refusal
from ..space import Space
from ..storage import Stored
from ..truth import TASKS, Array, Task

BLOCKS = 5
PIECE_CELLS = 1 << 22


@dataclass(eq=False)
class Learner(Stored, ABC):
    """Combines members' predictions, with scikit-learn's manners.

    `fit` and `predict` take arrays. Inside a stack, `learn` and `apply` do the same on panels, which
    share their work among folds and learners. `budget` scales the work of the costly learners.
    """

    name: ClassVar[str]
    label: ClassVar[str]
    tasks: ClassVar[tuple[Task, ...]] = TASKS
    uses_features: ClassVar[bool] = False
    prior_weight: ClassVar[float] = 0.0  # in the final blend, beside the linear stack, before any evidence
    learns: ClassVar[bool] = True  # False where labels play no part, so that folds need no refit

    task: Task = "regression"
    metric: str | None = None
    budget: float = 1.0
    seed: int = 0

    @abstractmethod
    def learn(self, panel: Panel) -> Self: ...

    @abstractmethod
    def apply(self, panel: Panel) -> Array: ...

    def member_weights(self) -> Array | None:
        """How much each member counts, or None where the learner has no linear part."""
        return None

    def refit(self, part: Panel) -> Self:
        """A new learner with these settings, fitted on a part of the panel that this one was fitted on."""
        return replace(self).learn(part)

    def fit(self, oof: ArrayLike, y: ArrayLike, features: ArrayLike | None = None) -> Self:
        """Learn from `oof`, shaped (rows, members[, classes]), values or class indices `y`, and numeric features."""
        self.check_task()
        members, labels = _members(oof), np.asarray(y, np.float64 if self.task == "regression" else np.intp)
        rows = np.random.default_rng(self.seed).permutation(len(labels))
        edges = np.unique(np.arange(BLOCKS + 1) * len(rows) // BLOCKS)
        self.space_ = Space.fit(self.task, self.scorer, members, rows)
        return self.learn(Panel.whole(Sheet(self.space_, members, rows, edges, labels, _matrix(features))))

    def predict(self, oof: ArrayLike, features: ArrayLike | None = None) -> Array:
        """Values or probabilities, shaped like one member's."""
        return self.apply(Panel.of(self.space_, _members(oof), _matrix(features)))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def set_params(self, **params: Any) -> Self:
        vars(self).update(replace(self, **params).get_params())
        return self

    def check_task(self) -> None:
        if self.task not in self.tasks:
            message = f"The learner {self.name!r} does not suit a {self.task} task. Leave it out."
            raise Refusal.of("learner_task_mismatch", message)

    @property
    def scorer(self) -> Metric:
        return get_metric(self.metric or DEFAULT_METRIC[self.task], self.task)


class PiecewiseLearner(Learner):
    """A learner that needs all members' predictions side by side, and so predicts a piece at a time."""

    @abstractmethod
    def apply_piece(self, piece: Panel) -> Array: ...

    def row_cells(self, panel: Panel) -> int:
        return panel.n_members * panel.width + panel.n_features

    def apply(self, panel: Panel) -> Array:
        limit = max(64, PIECE_CELLS // self.row_cells(panel))
        return np.concatenate([self.apply_piece(piece) for piece in panel.pieces(limit)])


def _members(oof: ArrayLike) -> list[Array]:
    return list(np.ascontiguousarray(np.swapaxes(np.asarray(oof, dtype=np.float64), 0, 1)))


def _matrix(features: ArrayLike | None) -> Array | None:
    return None if features is None else np.asarray(features, dtype=np.float32)
