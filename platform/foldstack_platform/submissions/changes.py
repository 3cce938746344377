"""What a team may do with a submission once it is in."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager

from django.core.files import File
from django.utils import timezone

from foldstack_platform.accounts.models import User
from foldstack_platform.competitions.audit import record
from foldstack_platform.errors import Conflict, Forbidden, validate
from foldstack_platform.jobs.models import UNSUCCESSFUL
from foldstack_platform.stacks.requests import refresh_team
from foldstack_platform.submissions.intake import require_place_in_stack, submit_batch, submit_predictions
from foldstack_platform.submissions.models import Batch, Submission
from foldstack_platform.submissions.queries import get_submission
from foldstack_platform.teams.access import locked, require_member, require_open, seat_of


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


@contextmanager
def original_files(submission: Submission) -> Iterator[dict[str, File]]:
    """The uploaded files, open, as `oof` and perhaps `test`."""
    if not submission.oof_file or submission.pending:
        raise Conflict.of("nothing_to_reread", "This submission has no judged prediction file. Upload one.")
    stored = {"oof": (submission.oof_file, submission.oof_name), "test": (submission.test_file, submission.test_name)}
    with ExitStack() as opened:
        yield {
            role: File(opened.enter_context(file.storage.open(str(file.name))), name)
            for role, (file, name) in stored.items()
            if file
        }


def reread_submission(*, actor: User, submission: Submission, options: Mapping[str, str]) -> Submission:
    """Settle an ambiguous upload without sending it again: a new submission replaces it, from the same files."""
    require_author(actor, submission)
    with original_files(submission) as files:
        replacement = submit_predictions(
            actor=actor,
            competition=submission.competition,
            name=submission.name,
            oof=files["oof"],
            test=files.get("test"),
            options={**submission.options, **options},
            notes=submission.notes,
            code_url=submission.code_url,
            parents=[parent.pk for parent in submission.parents.all()],
        )
    if submission.state == "held":
        withdraw_submission(actor=actor, submission=submission)
    return replacement


def split_submission(*, actor: User, submission: Submission) -> Batch:
    """Settle an upload with many candidate columns by making a submission of each."""
    require_author(actor, submission)
    with original_files(submission) as files:
        return submit_batch(actor=actor, competition=submission.competition, oof=files["oof"], test=files.get("test"))
