"""The job that turns a bulk upload into one submission per model."""

from foldstack_platform.competitions.data import load_layout
from foldstack_platform.errors import one_line
from foldstack_platform.files.sources import optional_source, source_of
from foldstack_platform.files.storage import scratch_folder, store_path
from foldstack_platform.jobs.leases import Lease
from foldstack_platform.jobs.models import Progress
from foldstack_platform.submissions.intake import queue_job, require_room
from foldstack_platform.submissions.models import Batch, Submission
from foldstack_stacking.problems import Problem, Refusal
from foldstack_submissions.bulk import Part, split_upload


def split_batch(batch: Batch, lease: Lease) -> None:
    with scratch_folder() as folder, scratch_folder() as parts_folder:
        oof = source_of(batch.oof_file, batch.oof_name, folder)
        test = optional_source(batch.test_file, batch.test_name, folder)
        parts = split_upload(load_layout(batch.competition), oof, test, parts_folder)
        drafts = [_draft(batch, part) for part in parts]
    with lease.finishing():
        batch.refresh_from_db(fields=["team"])
        for submission, part in zip(drafts, parts, strict=True):
            submission.team = batch.team
            problems = part.problems or _refusal_of(submission)
            submission.save()
            if problems:
                submission.finish(Progress.REJECTED, problems)
            else:
                queue_job("score", submission)
        batch.finish()


def _draft(batch: Batch, part: Part) -> Submission:
    return Submission(
        competition=batch.competition,
        author_id=batch.author_id,
        batch=batch,
        created_at=batch.created_at,
        name=one_line(part.name)[:200] or "model",
        options=dict(part.options),
        oof_file=store_path(part.oof.path) if part.oof else "",
        oof_name=one_line(part.oof.name)[-255:] if part.oof else "",
        test_file=store_path(part.test.path) if part.test else "",
        test_name=one_line(part.test.name)[-255:] if part.test else "",
    )


def _refusal_of(submission: Submission) -> tuple[Problem, ...]:
    try:
        require_room(submission.team, submission)
    except Refusal as refusal:
        return refusal.problems
    return ()
