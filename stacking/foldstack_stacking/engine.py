"""Arrays in, stack out."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from . import inputs
from .conditioning import condition
from .contributions import credit_members
from .copies import exact_copies
from .departure import DepartureLimit
from .learners.base import Learner
from .levels import Level, Top, arbitrary_picks, fit_best_top, fit_levels, make_panel
from .metrics import get_metric
from .model import FittedStack, learners_in_use
from .outliers import OutlierLimits
from .plan import Columns, Effort, check_settings, plan_levels, plan_passthrough
from .problems import Problem, Refusal
from .result import StackResult
from .schedule import Schedule
from .summary import Summary, member_weights
from .threads import blas_threads_for
from .truth import Array, Predictions, Task, Truth

if TYPE_CHECKING:
    import pandas as pd

Parents = Mapping[str, Sequence[str]]

# So many members judge one another well enough, and reference models would take longer than a quick refit.
CROWD = 20


def stack(
    oof: Mapping[str, Any],
    y: Any,
    folds: Any,
    *,
    task: Task,
    metric: str | None = None,
    test: Mapping[str, Any] | None = None,
    features: Any = None,
    test_features: Any = None,
    effort: Effort = "full",
    ordered: bool = False,
    groups: Any = None,
    times: Any = None,
    screen: bool = True,
    parents: Parents | None = None,
    learners: Sequence[str | Learner] | None = None,
    levels: int | None = None,
    passthrough: Columns = "all",
    budget: float = 1.0,
    seed: int = 0,
) -> StackResult:
    """Screen the members for leaks, and stack those that pass.

    `oof` and `test` map each member's name to predictions shaped (rows,) or (rows, classes), with classes
    in sorted order. `folds` is (rows,) or (rows, repeats), and -1 marks a row that is never scored.
    With `ordered`, each fold is fitted on earlier ones only. Raises `Refusal`, a `ValueError`, on bad input.
    Rows go by position: `foldstack.stack` matches pandas indexes first, and then calls this.
    """
    check_settings(effort, levels, budget)
    named = inputs.by_name(oof, "oof")
    truth, classes = inputs.widen_classes(*inputs.read_truth(y, folds, task, metric, ordered, groups, times), named)
    members = inputs.read_predictions(truth, named, test)
    frame, test_frame = inputs.read_features(members, features, test_features)
    wants_references = effort == "full" or len(members) < CROWD
    with blas_threads_for(len(members)):
        held = _screen(truth, members, frame if wants_references else None, test_frame, parents) if screen else {}
        result = fit_stack(
            truth,
            {name: member for name, member in members.items() if name not in held},
            features=frame,
            test_features=test_frame,
            effort=effort,
            parents=parents,
            learners=learners,
            levels=levels,
            passthrough=passthrough,
            budget=budget,
            seed=seed,
        )
    result.classes, result.held, result.held_because = classes, list(held), held
    return result


def _screen(
    truth: Truth,
    members: Mapping[str, Predictions],
    features: "pd.DataFrame | None",
    test_features: "pd.DataFrame | None",
    parents: Parents | None,
) -> dict[str, tuple[Problem, ...]]:
    from .screen import screen_members

    references = None
    if features is not None:
        from .screen.references import train_references

        references = train_references(truth, features, test_features)
    verdicts = screen_members(truth, members, references=references, parents=parents)
    held = {name: verdict.problems for name, verdict in verdicts.items() if verdict.held}
    if len(held) == len(members):
        message = "The screen held every member. Mend them, or pass screen=False if you are sure of them."
        raise Refusal([Problem("all_members_held", message), *(problems[0] for problems in held.values())])
    return held


def fit_stack(
    truth: Truth,
    members: Mapping[str, Predictions],
    *,
    features: "pd.DataFrame | None" = None,
    test_features: "pd.DataFrame | None" = None,
    effort: Effort = "full",
    parents: Parents | None = None,
    learners: Sequence[str | Learner] | None = None,
    levels: int | None = None,
    passthrough: Columns = "all",
    budget: float = 1.0,
    seed: int = 0,
) -> StackResult:
    """Stack members that are already checked and admitted, given in order of arrival."""
    check_settings(effort, levels, budget)
    if not members:
        raise Refusal.of("no_members", "There is nothing to stack yet. Add a member first.")
    metric, schedule = get_metric(truth.metric, truth.task), Schedule.of(truth)
    oof = {name: np.asarray(member.oof) for name, member in members.items()}
    kept, distinct = np.unique(exact_copies(list(oof.values()), schedule.rows), return_inverse=True)
    names = [list(oof)[index] for index in kept]
    plan = plan_levels(
        truth,
        schedule,
        len(names),
        effort=effort,
        learners=learners,
        levels=levels,
        budget=budget,
        seed=seed,
    )
    frame = inputs.as_frame(features, len(truth.y)) if any(item.uses_features for item in plan[0]) else None
    encoder = None if frame is None else plan_passthrough(frame, passthrough)
    given = [test for name in names if (test := members[name].test) is not None]
    tests = [np.asarray(test) for test in given] if len(given) == len(names) else []

    conditioned = condition(truth, [oof[name] for name in names], schedule.rows, tests)
    panel = make_panel(truth, conditioned.members, schedule, encoder.transform(frame) if encoder else None)
    fitted, outputs = fit_levels(truth, panel, schedule, plan)
    top = fit_best_top(truth, schedule.validated(), fitted, outputs, arbitrary_picks(panel, fitted[0].learners))
    model = FittedStack(
        truth.task,
        metric.name,
        truth.n_classes,
        names,
        conditioned.probabilities,
        OutlierLimits.fit(panel.sheet, schedule.ordered, conditioned.replaced > 0),
        encoder if _reads_features(fitted, top) else None,
        fitted,
        top.space,
        top.blend,
        DepartureLimit.fit(truth, panel, fitted[0], top),
    )
    credit = credit_members(panel, schedule, metric, _positions(parents, list(oof), distinct), member_weights(model))
    del panel  # the one large array of a refit is not needed to predict

    predictions, replaced_in_test = None, dict[str, int]()
    if tests:
        # The stored stack keeps what the test rows showed of its members, so that it predicts any part of them alike.
        predictions, replaced_in_test, model.limits = model.predict_checked(tests, test_features)
    replaced = {
        name: {"oof": count, "test": replaced_in_test.get(name, 0)}
        for name, count in zip(names, conditioned.replaced.tolist(), strict=True)
        if count or name in replaced_in_test
    }
    summary = Summary(
        truth, schedule, effort, model, oof, conditioned.members, distinct.tolist(), outputs, top, credit, replaced
    )
    return _result(summary, predictions)


def _reads_features(levels: list[Level], top: Top) -> bool:
    return any(
        learner.uses_features and used
        for level, flags in zip(levels, learners_in_use(levels, top.blend), strict=True)
        for learner, used in zip(level.learners, flags, strict=True)
    )


def _positions(parents: Parents | None, names: list[str], distinct: Array) -> dict[int, list[int]]:
    """Parents by position among the distinct members. One that is not in the stack is ignored."""
    position = dict(zip(names, distinct.tolist(), strict=True))
    first = {index: name for name, index in reversed(position.items())}
    return {
        index: [position[parent] for parent in (parents or {}).get(name, ()) if parent in position]
        for index, name in first.items()
    }


def _result(summary: Summary, predictions: Array | None) -> StackResult:
    model, zeros = summary.model, dict.fromkeys(summary.members, 0.0)
    return StackResult(
        model,
        *summary.method,
        cv_score=summary.top.score,
        weights=zeros | dict(zip(model.members, member_weights(model).tolist(), strict=True)),
        contributions=zeros | dict(zip(model.members, summary.credit.shares.tolist(), strict=True)),
        replaced=summary.replaced,
        oof_predictions=summary.top.predictions,
        oof_decisions=summary.top.decisions,
        test_predictions=predictions,
        test_decisions=None if predictions is None else model.decide(predictions),
        describe=summary.as_dict,
    )
