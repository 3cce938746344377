"""Taking base models in, and stopping them."""

from collections.abc import Mapping
from typing import Any

from django.core.files import File

from foldstack_platform.accounts.models import User
from foldstack_platform.competitions.data import load_layout
from foldstack_platform.competitions.models import Competition
from foldstack_platform.errors import Conflict, TooMany, one_line, validate
from foldstack_platform.files.storage import discard, store_upload
from foldstack_platform.jobs.models import UNSUCCESSFUL, Progress
from foldstack_platform.jobs.queue import enqueue
from foldstack_platform.submissions.intake import take_in
from foldstack_platform.submissions.models import Submission
from foldstack_platform.submissions.queries import get_submission
from foldstack_platform.teams.access import locked, require_competitor
from foldstack_platform.training.models import Fit, Training
from foldstack_platform.training.queries import training_of
from foldstack_platform.training.requests import require_may_cancel
from foldstack_platform.training.tables import require_features, sample_features
from foldstack_platform.training.workers import code_refusal, worker_libraries
from foldstack_stacking.problems import Problem, Refusal
from foldstack_submissions.models.assembly import plan_fits
from foldstack_submissions.models.model import HEAD_BYTES, file_kind, from_catalogue
from foldstack_submissions.models.starters import starter_set

CANCELLED = Problem("cancelled", "Training was cancelled. It costs no quota.")


def submit_model(
    *,
    actor: User,
    competition: Competition,
    name: str,
    model: File | None = None,
    catalogue: str = "",
    parameters: Mapping[str, Any] | None = None,
    test_from: str = Training.TestFrom.FOLDS,
    notes: str = "",
    code_url: str = "",
    idempotency_key: str = "",
) -> Submission:
    """Queue one job for each fold of a contributed file, or of a built-in model."""
    require_competitor(actor, competition)
    require_features(competition)
    training = Training(test_from=test_from)
    source = _describe(training, competition, model, catalogue, parameters)
    validate(training)
    plan = plan_fits(load_layout(competition).truth, training.test_from)
    draft = Submission(
        source=source, name=name.strip(), notes=notes, code_url=code_url, idempotency_key=idempotency_key
    )

    def start(submission: Submission) -> None:
        training.submission = submission
        training.save()
        for repeat, fold in plan:
            fit = Fit.objects.create(training=training, repeat=repeat, fold=fold)
            enqueue("fit", fit, competition_id=competition.pk, team_id=submission.team_id)

    training.model_file = store_upload(model)
    try:
        return take_in(actor, competition, draft, start)
    finally:
        if training.pk is None:  # refused, or a repeat of an earlier upload
            discard(training.model_file.name)


def _describe(
    training: Training,
    competition: Competition,
    model: File | None,
    catalogue: str,
    parameters: Mapping[str, Any] | None,
) -> str:
    """Fill in what the model is, and return its kind."""
    if model is None:
        chosen = from_catalogue(catalogue, parameters, worker_libraries())
        training.catalogue, training.parameters = chosen.name, dict(chosen.parameters)
        return chosen.kind
    if parameters:
        raise Refusal.of("bad_parameter", "Parameters are for built-in models. Set a file's own inside it.")
    training.model_name = one_line(model.name or "")
    kind = file_kind(training.model_name, model.read(HEAD_BYTES), model.size)
    if refusal := code_refusal(competition):
        raise refusal
    return kind


def train_starters(*, actor: User, competition: Competition) -> list[Submission]:
    """Submit the starters that the team lacks, as many as its quota allows."""
    team = require_competitor(actor, competition).team
    starters = starter_set(load_layout(competition).truth, sample_features(competition))
    submitted: list[Submission] = []
    # One lock for all, so that a double click cannot train the set twice. No file is stored under it.
    with locked(competition):
        live = team.submissions.filter(withdrawn_at=None).exclude(progress__in=UNSUCCESSFUL)
        present = list(live.values_list("training__catalogue", "training__parameters"))
        for name, model, parameters in starters:
            if (model, parameters) in present:
                continue
            try:
                submitted.append(
                    submit_model(
                        actor=actor, competition=competition, name=name, catalogue=model, parameters=parameters
                    )
                )
            except TooMany:
                if not submitted:
                    raise
                break
    if not submitted:
        raise Conflict.of("starters_present", "Your team already has every model of the starter set.")
    return submitted


def cancel_training(*, actor: User, submission: Submission) -> Submission:
    with locked(submission.competition) as competition:
        submission = get_submission(actor, submission.pk)
        require_may_cancel(actor, competition, submission)
        training = training_of(submission)
        if not submission.pending:
            raise Conflict.of("not_running", "Its training has already ended. You can withdraw it instead.")
        training.stop(Progress.REJECTED, [CANCELLED])
    return submission
