"""The jobs that apply a stack to rows it has not seen: a contributor's table, or a grid to draw."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import pandas as pd

from foldstack_platform.competitions.data import load_layout
from foldstack_platform.fields import finite
from foldstack_platform.files.cache import load_array
from foldstack_platform.files.sources import source_of
from foldstack_platform.files.storage import scratch_folder, store_written
from foldstack_platform.jobs.leases import Lease
from foldstack_platform.stacks.arrays import load_model
from foldstack_platform.submissions.models import Submission
from foldstack_platform.submissions.screening import parents_among
from foldstack_platform.training.fitting import predict_member
from foldstack_platform.training.models import Boundary, Prediction
from foldstack_platform.training.requests import require_reach
from foldstack_platform.training.tables import all_features, load_conventions, sample_features
from foldstack_stacking.engine import fit_stack
from foldstack_stacking.model import FittedStack
from foldstack_stacking.plan import Effort
from foldstack_stacking.problems import Refusal
from foldstack_stacking.report.words import replaced_sentence
from foldstack_stacking.truth import Array, Predictions
from foldstack_submissions.export import write_predictions
from foldstack_submissions.limits import check_stack_size
from foldstack_submissions.models.boundary import draw, make_grid
from foldstack_submissions.models.new_rows import read_new_rows
from foldstack_submissions.rows import ids_of_new_rows

MEMBERS_DRAWN = 8


@dataclass(frozen=True)
class Runnable:
    """A stack whose every member is a trained model."""

    model: FittedStack
    members: dict[str, Submission]
    weights: dict[str, float]
    cv_score: float | None

    def ask_members(self, rows: pd.DataFrame, lease: Lease) -> dict[str, Array]:
        check_stack_size(len(rows), self.model.n_classes, len(self.model.members))
        return {key: self._ask(key, rows, lease) for key in self.model.members}

    def _ask(self, key: str, rows: pd.DataFrame, lease: Lease) -> Array:
        try:
            return predict_member(self.members[key].training, rows, lease)
        except Refusal as refusal:
            raise Refusal(replace(p, message=f"{key}: {p.message}") for p in refusal.problems) from refusal

    @property
    def facts(self) -> dict[str, Any]:
        members = [{"name": name, "weight": weight} for name, weight in self.weights.items()]
        return {"members": members, "cv_score": self.cv_score}


def predict_new_rows(prediction: Prediction, lease: Lease) -> None:
    competition = prediction.stack.competition
    layout = load_layout(competition)
    with scratch_folder() as folder:
        source = source_of(prediction.rows_file, prediction.rows_name, folder)
        new = read_new_rows(
            source, sample_features(competition), layout.id_columns("test"), load_conventions(competition)
        )
    ids, rows = ids_of_new_rows(new.table, layout), new.features
    stack = _runnable(prediction)
    predictions, replaced = stack.model.predict_and_count(stack.ask_members(rows, lease), rows)
    decisions = stack.model.decide(predictions)
    told = replaced_sentence({"replaced": {key: {"test": count} for key, count in replaced.items()}})
    remarks = [*new.table.remarks, *filter(None, [told])]
    result = store_written(partial(write_predictions, layout, ids, decisions))
    with lease.finishing():
        prediction.finish(result_file=result, n_rows=len(rows), remarks=remarks, **stack.facts)


def draw_boundary(boundary: Boundary, lease: Lease) -> None:
    competition = boundary.stack.competition
    layout, features = load_layout(competition), all_features(competition)
    grid = make_grid(features, boundary.x, boundary.y)
    stack = _runnable(boundary)
    members = stack.ask_members(grid.rows, lease)
    # Not by weight: a linear stack may give its worst member a large negative one.
    sign = -1 if layout.metric.greater_is_better else 1
    best = sorted(members, key=lambda key: sign * (stack.members[key].cv_score or 0))[:MEMBERS_DRAWN]
    title = boundary.stack.name + (", trainable members" if boundary.trainable_only else "")
    panels = [
        (title, stack.model.predict(members, grid.rows)),
        *((boundary.stack.names[key], members[key]) for key in best),
    ]
    result = store_written(partial(draw, grid, panels, features, layout))
    with lease.finishing():
        boundary.finish(result_file=result, **stack.facts)


def _runnable(run: Prediction | Boundary) -> Runnable:
    stack = run.stack
    members = require_reach(stack, run.trainable_only).trainable
    if not run.trainable_only:
        model = load_model(stack)
        return Runnable(model, members, dict(stack.members.values_list("key", "weight")), stack.cv_score)
    result = fit_stack(
        load_layout(stack.competition).truth,
        {key: Predictions(load_array(submission.oof_array)) for key, submission in members.items()},
        features=all_features(stack.competition),
        effort=cast(Effort, stack.effort),
        parents=parents_among(members),
        **stack.options,
    )
    return Runnable(result.model, members, dict(result.weights), finite(result.cv_score))
