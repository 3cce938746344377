"""How the queues and the clock are doing, read from the database for the metrics, the doctor and the jobs page."""

import time
from dataclasses import dataclass
from datetime import datetime

from django.core.cache import cache
from django.db.models import Count, Max, Min, Q
from django.utils import timezone

from foldstack_platform.jobs.kinds import QUEUES
from foldstack_platform.jobs.models import Job, Progress
from foldstack_platform.leaderboards.models import Round

LAST_SWEEP = "foldstack.last_sweep"
STALLED_SECONDS = 120


@dataclass(frozen=True)
class QueueStatus:
    name: str
    due: int
    running: int
    failed: int
    longest_wait: float  # seconds, of the jobs that are due
    longest_run: float


def queue_statuses() -> list[QueueStatus]:
    now = timezone.now()
    due, running = Q(state=Job.State.QUEUED, run_after__lte=now), Q(state=Job.State.RUNNING)

    def status(queue: str) -> QueueStatus:
        jobs = Job.objects.filter(state__in=[Job.State.QUEUED, Job.State.RUNNING, Job.State.FAILED], queue=queue)
        facts = jobs.aggregate(
            due=Count("pk", filter=due),
            running=Count("pk", filter=running),
            failed=Count("pk", filter=Q(state=Job.State.FAILED)),
            longest_wait=Min("run_after", filter=due),
            longest_run=Min("started_at", filter=running),
        )
        for age in ("longest_wait", "longest_run"):
            facts[age] = (now - (facts[age] or now)).total_seconds()
        return QueueStatus(queue, **facts)

    return [status(queue) for queue in QUEUES]


def last_nightly_run() -> datetime | None:
    return Round.objects.filter(final=False, progress=Progress.DONE).aggregate(last=Max("finished_at"))["last"]


def record_sweep() -> None:
    cache.set(LAST_SWEEP, time.time(), timeout=None)


def last_sweep() -> float:
    """A Unix time, or 0."""
    return cache.get(LAST_SWEEP, 0)


def sweeper_is_running() -> bool:
    """If it is, then beat, the broker and a worker are all alive."""
    return time.time() - last_sweep() < STALLED_SECONDS
