"""Taking uploads in: one transaction charges the quota, saves the row and queues its job."""

from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from typing import TypeVar

from django.core.files import File

from foldstack_platform.accounts.models import User
from foldstack_platform.arrival import arrived_at
from foldstack_platform.competitions.models import Competition
from foldstack_platform.errors import Conflict, TooMany, one_line, validate
from foldstack_platform.files.storage import discard, file_fields, store_upload
from foldstack_platform.jobs.models import PENDING, UNSUCCESSFUL
from foldstack_platform.jobs.queue import enqueue
from foldstack_platform.submissions.models import Batch, Submission, Trial
from foldstack_platform.teams.access import locked, require_competitor, require_member
from foldstack_platform.teams.models import Team
from foldstack_platform.teams.quotas import require_quota
from foldstack_stacking.problems import Refusal
from foldstack_submissions.limits import MAX_MEMBERS

LONGEST_LANDING = timedelta(minutes=10)
MAX_PENDING = 20  # dry runs, or bulk uploads, that one team may have waiting

U = TypeVar("U", Submission, Batch, Trial)


def submit_predictions(
    *,
    actor: User,
    competition: Competition,
    name: str,
    oof: File,
    test: File | None = None,
    options: Mapping[str, str] | None = None,
    notes: str = "",
    code_url: str = "",
    parents: Sequence[int] = (),
    idempotency_key: str = "",
) -> Submission:
    draft = Submission(
        name=name.strip(), notes=notes, code_url=code_url, options=dict(options or {}), idempotency_key=idempotency_key
    )

    def start(submission: Submission) -> None:
        _declare_parents(submission, parents)
        queue_job("score", submission)

    return take_in(actor, competition, draft, start, oof=oof, test=test)


def submit_batch(
    *, actor: User, competition: Competition, oof: File, test: File | None = None, idempotency_key: str = ""
) -> Batch:
    """A zip of many pairs of files, or one wide pair with a column per model."""
    draft = Batch(idempotency_key=idempotency_key)
    return take_in(actor, competition, draft, lambda batch: queue_job("split", batch), oof=oof, test=test)


def start_trial(
    *,
    actor: User,
    competition: Competition,
    oof: File,
    test: File | None = None,
    options: Mapping[str, str] | None = None,
) -> Trial:
    """A dry run: every check but those on hidden rows, for no quota."""
    draft = Trial(options=dict(options or {}))
    return take_in(actor, competition, draft, lambda trial: queue_job("trial", trial), oof=oof, test=test)


def queue_job(kind: str, upload: Submission | Batch | Trial) -> None:
    enqueue(kind, upload, competition_id=upload.competition_id, team_id=upload.team_id)


def take_in(
    actor: User,
    competition: Competition,
    draft: U,
    start: Callable[[U], None],
    *,
    oof: File | None = None,
    test: File | None = None,
) -> U:
    """Save `draft` for the actor's team, and call `start` in the same transaction to queue its work.

    The actor is its author, unless it has one.
    An upload repeated under the same idempotency key returns the first one instead.
    """
    draft.author_id = draft.author_id or actor.pk
    draft.competition, draft.created_at = competition, arrived_at()
    draft.oof_name, draft.test_name = (one_line(file.name or "") if file is not None else "" for file in (oof, test))
    validate(draft)
    if earlier := _check_turn(actor, competition, draft):  # before the files are stored, to refuse quickly
        return earlier
    saved, landing = False, None
    try:
        if competition.ends_at and competition.ends_at < draft.created_at + LONGEST_LANDING:
            landing = competition.landings.create(expires_at=draft.created_at + LONGEST_LANDING)
        draft.oof_file = store_upload(oof)
        draft.test_file = store_upload(test)
        with locked(competition) as competition:
            if earlier := _check_turn(actor, competition, draft):
                return earlier
            draft.save()
            start(draft)
            saved = True
    finally:
        if landing:
            landing.delete()
        if not saved:
            discard(*(getattr(draft, field).name for field in file_fields(type(draft))))
    return draft


def _check_turn(actor: User, competition: Competition, draft: U) -> U | None:
    """Refuse the draft if its team may not add it now, unless it repeats an earlier upload: return that."""
    uploads = type(draft).objects
    if draft.idempotency_key:
        team = require_member(actor, competition).team
        if earlier := uploads.filter(team=team, author=actor, idempotency_key=draft.idempotency_key).first():
            return earlier
    draft.team = require_competitor(actor, competition).team
    if not isinstance(draft, Trial):
        require_room(draft.team, draft)
    waiting = uploads.filter(team=draft.team, progress__in=PENDING)
    if not isinstance(draft, Submission) and waiting.count() >= MAX_PENDING:
        raise TooMany.of("too_many_waiting", f"Your team has {MAX_PENDING} of these waiting. Let them finish first.")
    return None


def require_room(team: Team, upload: Submission | Batch) -> None:
    require_quota(team, upload.created_at)
    require_place_in_stack(team)


def require_place_in_stack(team: Team) -> None:
    if team.submissions.filter(withdrawn_at=None).exclude(progress__in=UNSUCCESSFUL).count() >= MAX_MEMBERS:
        raise Conflict.of(
            "too_many_submissions",
            f"A team's stack takes at most {MAX_MEMBERS:,} submissions. Withdraw some that add nothing.",
        )


def _declare_parents(submission: Submission, parents: Sequence[int]) -> None:
    known = set(submission.team.submissions.exclude(pk=submission.pk).values_list("pk", flat=True)) if parents else ()
    if unknown := [parent for parent in parents if parent not in known]:
        raise Refusal.of("unknown_parent", f"Your team has no submission {unknown[0]}. List parents by their ids.")
    submission.parents.add(*parents)
