"""Cross-validation of one level of learners, and of the final blend."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from .blend import Blend, Roles
from .copies import has_equal
from .learners.base import Learner
from .learners.corrector import Corrector
from .learners.linear import Linear
from .learners.registry import QUICK, SIMPLE
from .metrics import get_metric
from .newton import fit_linear
from .panel import PART_CELLS, Panel, Sheet
from .regression import NormalEquations
from .schedule import Schedule
from .space import Space
from .storage import Stored
from .threads import fit_in_threads
from .truth import Array, Truth

MOSTLY = 0.8  # of a learner's weight: with this much on one member, it has picked that member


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


def make_panel(truth: Truth, inputs: Sequence[Array], schedule: Schedule, features: Array | None = None) -> Panel:
    space = Space.fit(truth.task, get_metric(truth.metric), inputs, schedule.rows)
    return Panel.whole(Sheet(space, inputs, schedule.rows, schedule.edges, truth.y, features))


def fit_level(
    panel: Panel, schedule: Schedule, learners: list[Learner], untrained: Array | None = None
) -> tuple[Level, list[Array]]:
    """Fit the learners on all rows, and predict each fold from the others.

    A fold with nothing to train on takes its predictions from `untrained`.
    """
    outputs = [np.full(panel.sheet.members[0].shape, np.nan, panel.sheet.output_type) for _ in learners]
    correctors = [learner for learner in learners if isinstance(learner, Corrector)]
    for learner, output in zip(learners, outputs, strict=True):
        if learner not in correctors:  # the others are quick, and their folds start from this fit
            learner.learn(panel)
        if not learner.learns:
            _predict_into(output, learner, panel)

    def predict_fold(train: list[int], valid: list[int]) -> None:
        training, validation = panel.part(train), panel.part(valid)
        for learner, output in zip(learners, outputs, strict=True):
            if learner.learns and train:
                # In time order, even a starting point must not come from later rows.
                fitted = replace(learner).learn(training) if schedule.ordered else learner.refit(training)
                _predict_into(output, fitted, validation)
            elif learner.learns and untrained is not None:
                output[validation.rows] = untrained[validation.rows]

    fits: list[Callable[[], object]] = [partial(predict_fold, *split) for split in schedule.splits()]
    fits += [partial(corrector.learn, panel) for corrector in correctors]
    fit_in_threads(lambda fit: fit(), fits)
    return Level(panel.space, learners), outputs


def _predict_into(output: Array, learner: Learner, panel: Panel) -> None:
    for part in panel.small_parts():
        output[part.rows] = learner.apply(part)


def fit_levels(
    truth: Truth, panel: Panel, schedule: Schedule, plan: list[list[Learner]]
) -> tuple[list[Level], list[Array]]:
    """The fitted levels, and the out-of-fold predictions of all their learners in order."""
    level, below = fit_level(panel, schedule, plan[0])
    levels, outputs, validated = [level], list(below), schedule.validated()
    for learners in plan[1:]:
        upper = make_panel(truth, below, validated, panel.sheet.features)
        level, below = fit_level(upper, validated, learners, untrained=below[_roles(level.learners).pivot])
        levels.append(level)
        outputs += below
    return levels, outputs


def _roles(learners: list[Learner], first_level: int | None = None) -> Roles:
    """Learners of the first level start from the weights that they declare, and the pivot takes the rest."""
    first = learners[:first_level]
    kinds = [type(learner) for learner in first]
    pivot = kinds.index(Linear) if Linear in kinds else len(first) - 1
    prior = np.zeros(len(learners))
    if Linear in kinds:
        prior[: len(first)] = [learner.prior_weight for learner in first]
        prior[pivot] = 1 - prior.sum()
    else:
        prior[: len(first)] = 1 / len(first)
    return Roles(prior, pivot, [index for index, kind in enumerate(kinds) if kind in SIMPLE])


def arbitrary_picks(panel: Panel, learners: list[Learner]) -> tuple[int, ...]:
    """The simple learners that lean on one member where another is as good.

    Of two equal models the mean is the better bet, and which of them looks best is luck.
    """
    linear = next((learner for learner in learners if type(learner) is Linear), None)
    weights = {at: learner.member_weights() for at, learner in enumerate(learners) if type(learner) in SIMPLE}
    picks = {at: int(own.argmax()) for at, own in weights.items() if own is not None and own.max() >= MOSTLY}
    if linear is None or not picks:
        return ()
    equations = NormalEquations.of(fit_linear(panel, linear.scorer), panel)
    return tuple(at for at, member in picks.items() if has_equal(equations, member))


def fit_best_top(
    truth: Truth, schedule: Schedule, levels: list[Level], outputs: list[Array], arbitrary: tuple[int, ...]
) -> Top:
    """The blend of all learners, or of the quick ones if that validates better: more effort never scores worse."""
    learners = [learner for level in levels for learner in level.learners]
    top = fit_top(truth, outputs, schedule, replace(_roles(learners, len(levels[0].learners)), arbitrary=arbitrary))
    count = len(QUICK)
    if len(learners) <= count or tuple(map(type, learners[:count])) != QUICK:
        return top
    quick = fit_top(truth, outputs[:count], schedule, replace(_roles(learners[:count]), arbitrary=arbitrary))
    as_loss = get_metric(truth.metric).as_loss
    if as_loss(top.score) < as_loss(quick.score):
        return top
    quick.blend.weights = np.pad(quick.blend.weights, (0, len(learners) - count))
    return quick


def fit_top(truth: Truth, outputs: Sequence[Array], schedule: Schedule, roles: Roles) -> Top:
    """Choose what to publish on all rows, and cross-validate that.

    A simple learner that is published alone has its own out-of-fold predictions. For a blend, the weights and
    the choice of a simpler learner are made again without each fold. So are thresholds, in either case.
    """
    metric, panel = get_metric(truth.metric), make_panel(truth, outputs, schedule)
    published = Blend.fit(panel, metric, roles)
    predictions = np.full(outputs[0].shape, np.nan)
    decisions = predictions.copy() if metric.needs == "labels" else predictions

    def predict_fold(split: tuple[list[int], list[int]]) -> None:
        train, valid = split
        if published.simpler is not None:
            blend = published.retuned(panel.part(train), metric)
        else:
            blend = Blend.fit(panel.part(train), metric, roles) if train else Blend.untrained(roles, metric)
        for part in panel.part(valid).small_parts():
            predictions[part.rows] = predicted = blend.apply(part)
            if decisions is not predictions:
                decisions[part.rows] = blend.decide(predicted)

    # Each fold holds its training rows' predictions, so with many classes they take turns.
    fit_in_threads(predict_fold, schedule.splits(), predictions.size <= PART_CELLS)
    rows = np.flatnonzero(schedule.fold_of_rows(len(truth.y)) >= 0)
    score = metric.score(truth.y[rows], decisions if len(rows) == len(decisions) else decisions[rows])
    return Top(panel.space, published, predictions, decisions, score)
