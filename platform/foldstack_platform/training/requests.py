"""Asking a stack to predict new rows, or to draw its decision boundary, and taking that back."""

from django.core.files import File
from django.http import StreamingHttpResponse

from foldstack_platform.accounts.models import User
from foldstack_platform.competitions.models import Competition
from foldstack_platform.errors import Conflict, Forbidden, TooMany, one_line
from foldstack_platform.files.storage import discard, download, store_upload
from foldstack_platform.jobs.models import PENDING, UNSUCCESSFUL, Job, Progress
from foldstack_platform.jobs.queue import cancel, enqueue
from foldstack_platform.stacks.models import Stack
from foldstack_platform.stacks.queries import get_stack, require_published
from foldstack_platform.submissions.models import Submission
from foldstack_platform.teams.access import locked, require_member
from foldstack_platform.teams.models import Membership
from foldstack_platform.training.models import Boundary, Prediction
from foldstack_platform.training.queries import R, Reach, get_run, reach_of
from foldstack_platform.training.tables import numeric_features, varying_features
from foldstack_stacking.problems import Choice, Problem, Refusal

MAX_WAITING = 5
NAMES_SHOWN = 10
CANCELLED = Problem("cancelled", "This was cancelled before it finished. Ask again to start anew.")


def request_prediction(*, actor: User, stack: Stack, rows: File, trainable_only: bool = False) -> Prediction:
    prediction = _draft(Prediction, actor, stack, trainable_only)
    prediction.rows_name = one_line(rows.name or "")
    prediction.rows_file = store_upload(rows)
    try:
        return _queue(prediction)
    finally:
        if prediction.pk is None:
            discard(prediction.rows_file.name)


def request_boundary(*, actor: User, stack: Stack, x: str, y: str, trainable_only: bool = False) -> Boundary:
    """A stack never changes, so asking again gives the same picture."""
    boundary = _draft(Boundary, actor, stack, trainable_only)
    varying = varying_features(stack.competition)
    if x == y or not {x, y} <= set(varying):
        is_constant = x != y and {x, y} <= set(numeric_features(stack.competition))
        known = ", ".join(varying[:NAMES_SHOWN]) or "none"
        message = f"Choose two different numeric features that each hold several values. The table has: {known}."
        raise Refusal.of("constant_feature" if is_constant else "bad_axes", message)
    boundary.x, boundary.y = x, y
    same = stack.boundary_runs.filter(x=x, y=y, trainable_only=boundary.trainable_only)
    return same.exclude(progress__in=UNSUCCESSFUL).first() or _queue(boundary)


def require_reach(stack: Stack, trainable_only: bool) -> Reach:
    reach = reach_of(stack)
    if not reach.trainable:
        raise Conflict.of(
            "no_trainable_members",
            f"No member of {stack.name} is a model that the workers can run. Train a base model, then refit.",
        )
    if reach.others and not trainable_only:
        examples = tuple(reach.others[:NAMES_SHOWN])
        message = (
            f"{len(reach.others)} of the stack's members came as prediction files, or can no longer be run, so "
            f"they cannot predict new rows: {', '.join(examples)}. Set trainable_only to use the stack "
            f"re-fitted on the other {len(reach.trainable)}."
        )
        offer = Choice("Re-fit on the trainable members alone", "trainable_only", "true")
        raise Conflict([Problem("untrainable_members", message, len(reach.others), examples, (offer,))])
    return reach


def _draft(kind: type[R], actor: User, stack: Stack, trainable_only: bool) -> R:
    require_published(get_stack(actor, stack.pk))
    return kind(stack=stack, author=actor, trainable_only=bool(require_reach(stack, trainable_only).others))


def _queue(run: R) -> R:
    stack = run.stack
    with locked(stack.competition):
        get_stack(run.author, stack.pk)  # it may have been deleted meanwhile
        if type(run).objects.filter(author=run.author, progress__in=PENDING).count() >= MAX_WAITING:
            raise TooMany.of("too_many_waiting", f"You have {MAX_WAITING} of these waiting. Wait, or cancel one.")
        run.save()
        enqueue(
            run.job_kind, run, competition_id=stack.competition_id, team_id=stack.team_id, priority=Job.Priority.AWAITED
        )
    return run


def may_cancel(seat: Membership, work: Submission | Prediction | Boundary) -> bool:
    """For work that the seat can see: an owner sees their own team's, and a host, who is an owner too, sees all."""
    return seat.is_owner or work.author_id == seat.user_id


def require_may_cancel(actor: User, competition: Competition, work: Submission | Prediction | Boundary) -> None:
    if not may_cancel(require_member(actor, competition), work):
        raise Forbidden.of("author_only", "Only its author, their team's owner or a host can cancel this.")


def cancel_run(*, actor: User, run: R) -> R:
    with locked(run.stack.competition) as competition:
        run = get_run(actor, type(run), run.pk)
        require_may_cancel(actor, competition, run)
        if not run.pending:
            raise Conflict.of("not_running", "It has already ended, so there is nothing to cancel.")
        cancel(run.jobs)
        run.finish(Progress.REJECTED, [CANCELLED])
    return run


def download_result(run: Prediction | Boundary) -> StreamingHttpResponse:
    if run.progress != Progress.DONE:
        raise Conflict.of("not_finished", f"This is {run.shown_state}, so there is nothing to download.")
    return download(run.result_file, "predictions.csv" if isinstance(run, Prediction) else "boundary.png")
