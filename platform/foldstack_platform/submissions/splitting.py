"""The job that turns a bulk upload into one submission per model."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

from foldstack_platform.competitions.data import load_layout
from foldstack_platform.errors import one_line
from foldstack_platform.files.sources import optional_source, source_of
from foldstack_platform.files.storage import discard, scratch_folder, store_original
from foldstack_platform.jobs.leases import Lease
from foldstack_platform.jobs.models import Progress
from foldstack_platform.jobs.queue import enqueue
from foldstack_platform.submissions.intake import require_room
from foldstack_platform.submissions.models import Batch, Submission
from foldstack_stacking.problems import Problem, Refusal
from foldstack_submissions.bulk import Part, split_upload
from foldstack_submissions.layout import Layout

# One screen costs about as much for many models as for one. But a portion's predictions are all in memory,
# and other teams' uploads wait for it: this many take a second or two.
PORTION_MODELS, PORTION_VALUES = 50, 4_000_000
STORING_THREADS = 4  # storing a small file is mostly waiting, for the disk or for S3


def split_batch(batch: Batch, lease: Lease) -> None:
    """The upload's own files go afterwards, whatever they held: each submission has its part of them."""
    files, layout = (batch.oof_file.name, batch.test_file.name), load_layout(batch.competition)
    try:
        with scratch_folder() as folder, scratch_folder() as parts_folder:
            oof = source_of(batch.oof_file, batch.oof_name, folder)
            test = optional_source(batch.test_file, batch.test_name, folder)
            parts = split_upload(layout, oof, test, parts_folder)
            with ThreadPoolExecutor(STORING_THREADS) as pool:
                drafts = list(pool.map(partial(_draft, batch), parts))
    except Refusal as refusal:
        with lease.finishing():
            batch.finish(Progress.REJECTED, refusal.problems, oof_file="", test_file="")
    else:
        with lease.finishing():
            batch.refresh_from_db(fields=["team"])
            _queue_portions(batch, _save(batch, drafts, parts), _portion_size(layout))
            batch.finish(oof_file="", test_file="")
    discard(*files)


def _save(batch: Batch, drafts: list[Submission], parts: list[Part]) -> list[Submission]:
    """Those that go on to be judged. The rest are rejected."""
    queued = []
    no_room: tuple[Problem, ...] = ()
    for submission, part in zip(drafts, parts, strict=True):
        submission.team = batch.team
        no_room = no_room or _refusal_of(submission)
        submission.save()
        if problems := part.problems or no_room:
            submission.finish(Progress.REJECTED, problems)
        else:
            queued.append(submission)
    return queued


def _portion_size(layout: Layout) -> int:
    truth = layout.truth
    values = (len(truth.y) + layout.n_test) * (truth.n_classes if truth.task == "multiclass" else 1)
    return max(1, min(PORTION_MODELS, PORTION_VALUES // values))


def _queue_portions(batch: Batch, submissions: list[Submission], size: int) -> None:
    for start in range(0, len(submissions), size):
        portion = batch.portions.create()
        portion.submissions.add(*submissions[start : start + size])
        enqueue("portion", portion, competition_id=batch.competition_id, team_id=batch.team_id)


def _draft(batch: Batch, part: Part) -> Submission:
    return Submission(
        competition=batch.competition,
        author_id=batch.author_id,
        batch=batch,
        created_at=batch.created_at,
        name=one_line(part.name)[:200] or "model",
        options=dict(part.options),
        oof_file=store_original(part.oof.path) if part.oof else "",
        oof_name=one_line(part.oof.name)[-255:] if part.oof else "",
        test_file=store_original(part.test.path) if part.test else "",
        test_name=one_line(part.test.name)[-255:] if part.test else "",
    )


def _refusal_of(submission: Submission) -> tuple[Problem, ...]:
    try:
        require_room(submission.team, submission)
    except Refusal as refusal:
        return refusal.problems
    return ()
