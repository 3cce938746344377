"""A fitted stack: everything needed to turn new member predictions into the stack's."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from . import storage
from .blend import Blend
from .conditioning import Bounds, Leash, Probabilities
from .inputs import as_frame, read_members
from .learners import registry  # noqa: F401  (importing the learners lets storage rebuild them)
from .levels import Level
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
    conditioner: Probabilities | Bounds
    leash: Leash
    passthrough: Passthrough | None  # None where no published learner reads features
    levels: list[Level]
    space: Space
    blend: Blend

    def predict(self, members: Mapping[str, ArrayLike], features: Any = None) -> Array:
        """Values or probabilities for new rows, shaped like one member's."""
        missing = [name for name in self.members if name not in members]
        if missing:
            message = f"The stack needs predictions from {len(missing)} more members: {', '.join(missing[:10])}."
            raise Refusal.of("missing_members", message)
        arrays = list(read_members({name: members[name] for name in self.members}, self.n_classes, self.task).values())
        count = len(arrays[0])
        if not count:
            return np.empty(arrays[0].shape)
        matrix = None if self.passthrough is None else self.passthrough.transform(as_frame(features, count))
        step = max(256, BATCH_CELLS // (len(arrays) * arrays[0][0].size))
        batches = (slice(start, start + step) for start in range(0, count, step))
        return np.concatenate(
            [
                self._predict_batch([array[rows] for array in arrays], None if matrix is None else matrix[rows])
                for rows in batches
            ]
        )

    def _predict_batch(self, inputs: list[Array], features: Array | None) -> Array:
        inputs, outputs = self.leash.apply(self.conditioner.apply(inputs)), []
        for level, needed in zip(self.levels, learners_in_use(self.levels, self.blend), strict=True):
            inputs = level.predict(inputs, features, needed)
            outputs += inputs
        return self.blend.apply(Panel.of(self.space, outputs[: len(self.space.floors)]))

    def decide(self, predictions: Array) -> Array:
        """What a submission holds: the predictions, or for a label metric the tuned decision as 0/1 or one-hot."""
        return self.blend.decide(np.asarray(predictions))

    def to_bytes(self) -> bytes:
        return storage.dump(self)

    @classmethod
    def from_bytes(cls, data: bytes) -> "FittedStack":
        return storage.load(data)


def split_by_level(levels: list[Level], values: Array) -> list[Array]:
    return np.split(values, np.cumsum([len(level.learners) for level in levels])[:-1])


def learners_in_use(levels: list[Level], blend: Blend) -> list[list[bool]]:
    """Per level, the learners that the blend uses, itself or through a higher level."""
    weights = split_by_level(levels, blend.weights)
    highest = max(depth for depth, own in enumerate(weights) if own.any())
    return [[depth < highest or bool(weight) for weight in own] for depth, own in enumerate(weights)]
