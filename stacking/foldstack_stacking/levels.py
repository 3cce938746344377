"""Cross-validation of one level of learners, and of the final blend."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .blend import Blend
from .learners.base import Learner
from .metrics import get_metric
from .panel import Panel, Sheet
from .schedule import Schedule
from .space import Space
from .storage import Stored
from .truth import Array, Truth


@dataclass(eq=False)
class Level(Stored):
    """Learners fitted on the outputs of the level below."""

    space: Space
    learners: list[Learner]

    def predict(self, inputs: Sequence[Array], features: Array | None, needed: Sequence[bool]) -> list[Array]:
        """One output per learner. Those not `needed` are skipped, and hold a placeholder of the right shape."""
        panel = Panel.of(self.space, inputs, features)
        pairs = zip(self.learners, needed, strict=True)
        return [learner.apply(panel) if wanted else inputs[0] for learner, wanted in pairs]


@dataclass(frozen=True, eq=False)
class Top:
    """The final blend with its out-of-fold predictions, which are NaN on rows that were not validated."""

    space: Space
    blend: Blend
    predictions: Array
    decisions: Array
    score: float


def make_panel(
    truth: Truth, inputs: Sequence[Array], schedule: Schedule, features: Array | None = None
) -> Panel:
    space = Space.fit(truth.task, get_metric(truth.metric), inputs, schedule.rows)
    return Panel.whole(Sheet(space, inputs, schedule.rows, schedule.edges, truth.y, features))


def fit_level(
    panel: Panel, schedule: Schedule, learners: list[Learner], untrained: Array | None = None
) -> tuple[Level, list[Array]]:
    """Fit the learners on all rows, and predict each fold from the others.

    A fold with nothing to train on takes its predictions from `untrained`.
    """
    outputs = [np.full(panel.sheet.members[0].shape, np.nan) for _ in learners]
    for learner, output in zip(learners, outputs, strict=True):
        learner.learn(panel)
        if not learner.learns:
            output[panel.rows] = learner.apply(panel)
    for train, valid in schedule.splits():
        training, validation = panel.part(train), panel.part(valid)
        for learner, output in zip(learners, outputs, strict=True):
            if learner.learns and train:
                # In time order, even a starting point must not come from later rows.
                fitted = replace(learner).learn(training) if schedule.ordered else learner.refit(training)
                output[validation.rows] = fitted.apply(validation)
            elif learner.learns and untrained is not None:
                output[validation.rows] = untrained[validation.rows]
    return Level(panel.space, learners), outputs


def fit_top(
    truth: Truth, outputs: Sequence[Array], schedule: Schedule, simple: list[int], default: int
) -> Top:
    """Cross-validate the blend's weights, the choice of a simpler learner and the thresholds, all as one.

    The learner numbered `default` predicts a fold that has nothing to train on.
    """
    metric, panel = get_metric(truth.metric), make_panel(truth, outputs, schedule)
    predictions = np.full(outputs[0].shape, np.nan)
    decisions = predictions.copy() if metric.needs == "labels" else predictions
    for train, valid in schedule.splits():
        blend = (
            Blend.fit(panel.part(train), metric, simple)
            if train
            else Blend.alone(len(outputs), default, metric)
        )
        validation = panel.part(valid)
        predictions[validation.rows] = predicted = blend.apply(validation)
        decisions[validation.rows] = blend.decide(predicted)
    rows = np.sort(schedule.rows)
    score = metric.score(truth.y[rows], decisions[rows])
    return Top(panel.space, Blend.fit(panel, metric, simple), predictions, decisions, score)
