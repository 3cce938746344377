"""A fitted stack: everything needed to turn new member predictions into the stack's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from . import format_1, storage
from .blend import Blend
from .checks import check_predictions
from .conditioning import Probabilities
from .departure import DepartureLimit
from .inputs import as_frame, read_members, refuse_mixed_orders
from .learners import registry  # noqa: F401  (importing the learners lets storage rebuild them)
from .levels import Level
from .outliers import OutlierLimits
from .panel import Panel
from .problems import Refusal
from .space import Space
from .truth import Array, Task

if TYPE_CHECKING:
    import pandas as pd

BATCH_CELLS = 1 << 23


@dataclass(eq=False)
class Passthrough(storage.Stored):
    """The features that learners see beside the predictions."""

    columns: list[str]
    encoder: dict[str, Any]

    def transform(self, features: "pd.DataFrame | None") -> Array:
        from .encoding import TableEncoder

        missing = [column for column in self.columns if features is None or column not in features]
        if features is None or missing:
            message = f"This stack also reads the original features. Pass these columns: {', '.join(missing[:10])}."
            raise Refusal.of("features_needed", message)
        return TableEncoder.from_dict(self.encoder).transform(features[self.columns])


@dataclass(eq=False)
class FittedStack(storage.Stored):
    task: Task
    metric: str
    n_classes: int
    members: list[str]  # the names that `predict` needs; exact copies are not among them
    conditioner: Probabilities | None  # None for regression
    limits: OutlierLimits
    passthrough: Passthrough | None  # None where no published learner reads features
    levels: list[Level]
    space: Space
    blend: Blend
    departure: DepartureLimit | None = None

    def predict(self, members: Mapping[str, ArrayLike], features: Any = None) -> Array:
        """Values or probabilities for new rows, shaped like one member's."""
        return self.predict_and_count(members, features)[0]

    def predict_and_count(self, members: Mapping[str, ArrayLike], features: Any = None) -> tuple[Array, dict[str, int]]:
        """The predictions, and how many absurd values were replaced in each member that had any."""
        missing = [name for name in self.members if name not in members]
        if missing:
            message = f"The stack needs predictions from {len(missing)} more members: {', '.join(missing[:10])}."
            raise Refusal.of("missing_members", message)
        given = {name: members[name] for name in self.members}
        refuse_mixed_orders([*given.values(), features])
        # A stack that was fitted on raw scores takes them as a metric of ranks does.
        takes_scores = self.conditioner is not None and any(self.conditioner.maps)
        check = partial(check_predictions, replace(self, metric="roc_auc") if takes_scores else self, whole=False)
        arrays = read_members(given, self.task, self.n_classes, check)
        return self.predict_checked(list(arrays.values()), features)[:2]

    def predict_checked(self, members: Sequence[Array], features: Any) -> tuple[Array, dict[str, int], OutlierLimits]:
        """For checked arrays in the order of `self.members`. Also returns the limits as these rows widened them."""
        predictions = np.empty(members[0].shape)
        if not len(predictions):
            return predictions, {}, self.limits
        matrix = None if self.passthrough is None else self.passthrough.transform(as_frame(features, len(predictions)))
        limits, outliers = find_outliers(self.limits, self.conditioner, members)
        for rows in _batches(members):
            inputs = limits.replaced(_conditioned(self.conditioner, members, rows), outliers[:, rows])
            predictions[rows] = self._predict_batch(inputs, None if matrix is None else matrix[rows])
        if self.conditioner is not None:
            outliers |= self.conditioner.clipped_rows(members)
        counts = zip(self.members, outliers.sum(axis=1).tolist(), strict=True)
        return predictions, {name: count for name, count in counts if count}, limits

    def _predict_batch(self, members: list[Array], features: Array | None) -> Array:
        inputs, outputs = members, []
        for level, needed in zip(self.levels, learners_in_use(self.levels, self.blend), strict=True):
            inputs = level.predict(inputs, features, needed)
            outputs += inputs
        predictions = self.blend.apply(Panel.of(self.space, outputs[: len(self.space.floors)]))
        if self.departure is None:
            return predictions
        return self.departure.apply(Panel.of(self.levels[0].space, members), predictions)

    def decide(self, predictions: Array) -> Array:
        """What a submission holds: the predictions, or for a label metric the tuned decision as 0/1 or one-hot."""
        return self.blend.decide(np.asarray(predictions))

    def to_bytes(self) -> bytes:
        return storage.dump(self)

    @classmethod
    def from_bytes(cls, data: bytes) -> "FittedStack":
        model: FittedStack = storage.load(data)
        if "leash" in vars(model):
            bounds = vars(model).pop("conditioner") if model.task == "regression" else None
            model.limits = format_1.outlier_limits(vars(model).pop("leash"), bounds, model.n_classes)
            vars(model).setdefault("conditioner", None)
        return model


def find_outliers(
    limits: OutlierLimits, conditioner: Probabilities | None, members: Sequence[Array]
) -> tuple[OutlierLimits, Array]:
    """The limits as these rows widen them, and a mask of the values beyond, shaped (members, rows)."""
    batches = (limits.strays(_conditioned(conditioner, members, rows), rows.start) for rows in _batches(members))
    return limits.judge(np.concatenate(list(batches)), len(members[0]))


def _batches(members: Sequence[Array]) -> list[slice]:
    step = max(256, BATCH_CELLS // (len(members) * members[0][0].size))
    return [slice(start, start + step) for start in range(0, len(members[0]), step)]


def _conditioned(conditioner: Probabilities | None, members: Sequence[Array], rows: slice) -> list[Array]:
    batch = [values[rows] for values in members]
    return batch if conditioner is None else conditioner.apply(batch)


def split_by_level(levels: list[Level], values: Array) -> list[Array]:
    return np.split(values, np.cumsum([len(level.learners) for level in levels])[:-1])


def learners_in_use(levels: list[Level], blend: Blend) -> list[list[bool]]:
    """Per level, the learners that the blend uses, itself or through a higher level."""
    weights = split_by_level(levels, blend.weights)
    highest = max(depth for depth, own in enumerate(weights) if own.any())
    return [[depth < highest or bool(weight) for weight in own] for depth, own in enumerate(weights)]
