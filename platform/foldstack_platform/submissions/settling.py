"""Settling an ambiguous upload without sending it again. Its author stays, and it links to what replaces it."""

from collections.abc import Mapping
from contextlib import ExitStack

from django.core.files import File

from foldstack_platform.accounts.models import User
from foldstack_platform.competitions.audit import record
from foldstack_platform.errors import Conflict
from foldstack_platform.files.storage import open_stored
from foldstack_platform.submissions.changes import require_author, withdraw_submission
from foldstack_platform.submissions.intake import U, queue_job, take_in
from foldstack_platform.submissions.models import Batch, Submission
from foldstack_platform.submissions.queries import get_submission


def reread_submission(*, actor: User, submission: Submission, options: Mapping[str, str]) -> Submission:
    """A new submission replaces it: the same files, read with these options."""
    draft = Submission(
        name=submission.name,
        notes=submission.notes,
        code_url=submission.code_url,
        options={**submission.options, **options},
    )
    return _settle(actor, submission, draft)


def split_submission(*, actor: User, submission: Submission) -> Batch:
    """A batch replaces it, with a submission for each of its candidate columns."""
    return _settle(actor, submission, Batch())


def _settle(actor: User, original: Submission, draft: U) -> U:
    def start(replacement: U) -> None:
        current = get_submission(actor, original.pk)
        _require_unsettled(actor, current)  # again, under the lock: two people may choose at once
        if isinstance(replacement, Submission):
            current.replaced_by = replacement
            replacement.parents.set(current.parents.all())
        elif isinstance(replacement, Batch):
            current.split_into = replacement
        current.save(update_fields=["replaced_by", "split_into"])
        queue_job("split" if isinstance(replacement, Batch) else "score", replacement)
        record(current.competition, actor, "settled", current.label, f"submission {current.pk}")
        if current.state == "held":
            withdraw_submission(actor=actor, submission=current)

    _require_unsettled(actor, original)
    draft.author_id = original.author_id
    stored = {"oof": (original.oof_file, original.oof_name), "test": (original.test_file, original.test_name)}
    with ExitStack() as opened:
        files = {
            role: File(opened.enter_context(open_stored(file)), name) for role, (file, name) in stored.items() if file
        }
        return take_in(actor, original.competition, draft, start, **files)


def _require_unsettled(actor: User, submission: Submission) -> None:
    require_author(actor, submission)
    if not submission.oof_file or submission.pending:
        raise Conflict.of("nothing_to_reread", "This submission has no judged prediction file. Upload one.")
    if submission.settled:
        replacement = submission.replaced_by_id
        outcome = f"submission {replacement}" if replacement else f"bulk upload {submission.split_into_id}"
        raise Conflict.of("already_settled", f"It is settled already: {outcome} replaces it. Go on from there.")
