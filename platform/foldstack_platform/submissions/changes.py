"""What a team may do with a submission once it is in."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from django.db.models import QuerySet
from django.utils import timezone

from foldstack_platform.accounts.models import User
from foldstack_platform.competitions.audit import record
from foldstack_platform.competitions.models import Competition
from foldstack_platform.errors import Conflict, Forbidden, validate
from foldstack_platform.jobs.models import UNSUCCESSFUL
from foldstack_platform.leaderboards.publishing import publish_live
from foldstack_platform.stacks.requests import refresh_team
from foldstack_platform.submissions.intake import require_place_in_stack
from foldstack_platform.submissions.models import COUNTED, UNTRIED, RemovedUpload, Submission
from foldstack_platform.submissions.queries import get_submission
from foldstack_platform.teams.access import locked, require_member, require_open, seat_of
from foldstack_platform.teams.models import Membership


def may_change(actor: User, submission: Submission) -> bool:
    seat = seat_of(actor, submission.competition)
    return bool(seat and seat.team_id == submission.team_id and (seat.is_owner or submission.author_id == actor.pk))


def require_author(actor: User, submission: Submission) -> None:
    require_member(actor, submission.competition)
    if not may_change(actor, submission):
        raise Forbidden.of("author_only", "Only its author or their team's owner can change a submission.")


@contextmanager
def _changing(actor: User, submission: Submission) -> Iterator[Submission]:
    with locked(submission.competition) as competition:
        submission = get_submission(actor, submission.pk)
        require_author(actor, submission)
        require_open(competition)
        yield submission
        refresh_team(submission.team)


def describe_submission(*, actor: User, submission: Submission, changes: Mapping[str, str]) -> Submission:
    """Change its name, notes or link to code."""
    with _changing(actor, submission) as submission:
        for field in ("name", "notes", "code_url"):
            setattr(submission, field, changes.get(field, getattr(submission, field)).strip())
        validate(submission)
        submission.save(update_fields=["name", "notes", "code_url"])
    return get_submission(actor, submission.pk)


def withdraw_submission(*, actor: User, submission: Submission) -> Submission:
    """Take it out of stacks and rankings. It stays charged, and can be restored."""
    with _changing(actor, submission) as submission:
        if submission.withdrawn_at is None:
            submission.withdrawn_at = timezone.now()
            submission.save(update_fields=["withdrawn_at"])
            record(submission.competition, actor, "withdrew", submission.label, f"submission {submission.pk}")
    return submission


def restore_submission(*, actor: User, submission: Submission) -> Submission:
    with _changing(actor, submission) as submission:
        if submission.withdrawn_at is not None:
            if submission.progress not in UNSUCCESSFUL:
                require_place_in_stack(submission.team)
            submission.withdrawn_at = None
            submission.save(update_fields=["withdrawn_at"])
            record(submission.competition, actor, "restored", submission.label, f"submission {submission.pk}")
    return submission


def remove_submission(*, actor: User, submission: Submission) -> None:
    """Delete a rejected or failed upload, with its files."""
    with locked(submission.competition):
        submission = get_submission(actor, submission.pk)
        require_author(actor, submission)
        if not submission.removable:
            raise Conflict.of(
                "not_removable", "Only a rejected or failed upload can be removed. Withdraw this one instead."
            )
        record(submission.competition, actor, "removed an upload", submission.label)
        _remove([submission])


def removable_by(seat: Membership) -> QuerySet[Submission]:
    unsuccessful = seat.team.submissions.exclude(COUNTED)
    return unsuccessful if seat.is_owner else unsuccessful.filter(author=seat.user_id)


def remove_unsuccessful(*, actor: User, competition: Competition) -> int:
    """Delete every rejected or failed upload that the actor may: a bulk upload can leave hundreds."""
    with locked(competition):
        if uploads := list(removable_by(require_member(actor, competition))):
            record(competition, actor, "removed uploads", f"{len(uploads):,} rejected or failed")
            _remove(uploads)
    return len(uploads)


def _remove(uploads: list[Submission]) -> None:
    rows = Submission.objects.filter(pk__in=[upload.pk for upload in uploads])
    attempts = rows.exclude(pk__in=rows.filter(UNTRIED)).values("team_id", "created_at")
    RemovedUpload.objects.bulk_create(RemovedUpload(**attempt) for attempt in attempts)
    rows.delete()
    publish_live(uploads[0].competition)  # a namesake may need its id no longer
