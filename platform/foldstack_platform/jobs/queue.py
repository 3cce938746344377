"""Putting work on the queue, and taking it off again unfinished."""

from datetime import datetime
from functools import partial

from django.db import transaction
from django.db.models import Max, Min, Q, QuerySet
from django.utils import timezone

from foldstack_platform.jobs.broker import wake
from foldstack_platform.jobs.kinds import KINDS
from foldstack_platform.jobs.models import Job, Processed


def enqueue(
    kind: str,
    subject: Processed,
    *,
    competition_id: int,
    team_id: int | None = None,
    priority: Job.Priority = Job.Priority.NORMAL,
    run_after: datetime | None = None,
) -> Job:
    """Call it in the transaction that creates the subject, so that neither exists without the other."""
    queue = KINDS[kind].queue
    job = Job.objects.create(
        kind=kind,
        queue=queue,
        subject_id=subject.pk,
        competition_id=competition_id,
        team_id=team_id,
        priority=priority,
        turn=_next_turn(queue, team_id),
        run_after=run_after or timezone.now(),
    )
    wake_after_commit(queue, job.run_after)
    return job


def _next_turn(queue: str, team_id: int | None) -> int:
    """Teams take turns: a job goes behind its own team's backlog, and beside the head of everyone else's."""
    turns = Job.objects.filter(state=Job.State.QUEUED, queue=queue).aggregate(
        head=Min("turn", default=0), own=Max("turn", filter=Q(team_id=team_id), default=-1)
    )
    return max(turns["head"], turns["own"] + 1)


def wake_after_commit(queue: str, at: datetime) -> None:
    transaction.on_commit(partial(wake, queue, max(0.0, (at - timezone.now()).total_seconds())))


def reschedule(kind: str, subject: Processed, run_after: datetime) -> bool:
    """Move a job that has not started. False if a worker has claimed it."""
    waiting = Job.objects.filter(kind=kind, subject_id=subject.pk, state=Job.State.QUEUED)
    if not waiting.update(run_after=run_after):
        return False
    wake_after_commit(KINDS[kind].queue, run_after)
    return True


def cancel(jobs: QuerySet[Job]) -> int:
    """Stop jobs: a running one loses its lease, so it can write nothing. The caller finishes their subjects."""
    unfinished = jobs.filter(state__in=[Job.State.QUEUED, Job.State.RUNNING])
    return unfinished.update(state=Job.State.CANCELLED, lease=None, finished_at=timezone.now())
