"""Claiming a job, and the lease without which no result can be written."""

import os
import socket
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from foldstack_platform.competitions.models import lock_competition
from foldstack_platform.errors import storable
from foldstack_platform.jobs.models import Job, Progress
from foldstack_platform.jobs.queue import wake_after_commit
from foldstack_stacking.problems import Problem

MAX_ATTEMPTS = 5
OUTAGE_PAUSE_SECONDS = 3
# After this long an "outage" may be the job's own doing, such as a result too large for the disk.
LONGEST_OUTAGE = timedelta(days=1)
GAVE_UP = Problem(
    "server_error",
    f"The server could not finish this after {MAX_ATTEMPTS} attempts. It is not your input's fault and "
    "costs no quota. Try again, and tell the operator if it happens again.",
)
WORKERS_DIED = Problem(
    "server_error",
    f"The worker died in each of {MAX_ATTEMPTS} attempts, most likely because the server ran out of memory. This "
    "costs no quota. Ask the operator for more memory, or use fewer rows, classes or members.",
)
OUT_OF_MEMORY = Problem(
    "out_of_memory",
    "The server ran out of memory for this. It costs no quota. Ask the operator for more memory, or use fewer rows, "
    "classes or members.",
)
KILLED = "Its process was killed, which is what the system does when memory runs out."
ANY_JOB = Q()


class LeaseLost(Exception):
    """The job was cancelled, deleted, or handed to another worker."""


def _expiry() -> datetime:
    return timezone.now() + timedelta(seconds=settings.LEASE_SECONDS)


@dataclass(frozen=True)
class Lease:
    job: Job

    def _held(self) -> QuerySet[Job]:
        return Job.objects.filter(pk=self.job.pk, lease=self.job.lease, state=Job.State.RUNNING)

    def is_held(self) -> bool:
        return self._held().exists()

    def renew(self) -> bool:
        return bool(self._held().update(lease_expires_at=_expiry()))

    @contextmanager
    def writing(self, **job_changes: object) -> Iterator[None]:
        """A transaction, under the competition's lock, that opens only for the lease's holder."""
        with transaction.atomic():
            lock_competition(self.job.competition_id)
            if not self._held().update(lease_expires_at=_expiry(), **job_changes):
                raise LeaseLost
            yield

    @contextmanager
    def finishing(self) -> Iterator[None]:
        """The transaction that writes a job's results and ends it: both happen, or neither."""
        with self.writing(state=Job.State.DONE, lease=None, finished_at=timezone.now()):
            yield

    def postpone(self, seconds: float) -> None:
        """Hand the job back because what it needs is not there yet. This costs no attempt."""
        self._requeue(seconds, attempts=self.job.attempts - 1)

    def demote(self) -> None:
        """Hand back an awaited job that is too slow to go first, to wait among the others. This costs no attempt."""
        self._requeue(0, attempts=self.job.attempts - 1, priority=Job.Priority.NORMAL)

    def wait_out(self, error: str) -> None:
        """Hand the job back because the database, the disk or the store failed it. This costs no attempt."""
        if timezone.now() - self.job.created_at > LONGEST_OUTAGE:
            self.fail(error)
        else:
            self._requeue(OUTAGE_PAUSE_SECONDS, attempts=self.job.attempts - 1, error=storable(error))

    def fail(self, error: str) -> None:
        self._retry_or_give_up(storable(error), GAVE_UP, pause=3 ** (self.job.attempts - 1))

    def out_of_memory(self, error: str) -> None:
        """The job asked for more memory than there is, and would do so again."""
        self._give_up(storable(error), OUT_OF_MEMORY)

    def killed(self) -> None:
        """The first time, the memory may have been another job's. Twice running, it is this one's."""
        if self.job.error == KILLED:
            self.out_of_memory(KILLED)
        else:
            self._retry_or_give_up(KILLED, OUT_OF_MEMORY, pause=0)

    def revoke(self) -> None:
        """Take the job from a worker that died, perhaps because of it. The lease's running out was pause enough."""
        error = f"The worker {self.job.worker} went silent: it was stopped, froze, or was killed for want of memory."
        self._retry_or_give_up(error, WORKERS_DIED, pause=0)

    def _retry_or_give_up(self, error: str, verdict: Problem, pause: float) -> None:
        """Give up at the attempt cap, so that nothing stays stuck."""
        if self.job.attempts < MAX_ATTEMPTS:
            self._requeue(pause, error=error)
        else:
            self._give_up(error, verdict)

    def _give_up(self, error: str, verdict: Problem) -> None:
        with self.writing(state=Job.State.FAILED, lease=None, finished_at=timezone.now(), error=error):
            for subject in self.job.subjects:
                subject.finish(Progress.FAILED, [verdict])

    def _requeue(self, seconds: float, **job_changes: object) -> None:
        run_after = timezone.now() + timedelta(seconds=seconds)
        with self.writing(state=Job.State.QUEUED, lease=None, run_after=run_after, **job_changes):
            self.job.subjects.filter(progress=Progress.RUNNING).update(progress=Progress.QUEUED)
            wake_after_commit(self.job.queue, run_after)


def due_jobs(queue: str) -> QuerySet[Job]:
    return Job.objects.filter(state=Job.State.QUEUED, queue=queue, run_after__lte=timezone.now())


def process_name(pid: int) -> str:
    return f"{socket.gethostname()}:{pid}"


def claim(queue: str, allowed: Q = ANY_JOB) -> Lease | None:
    """Take the queue's next job, atomically."""
    jobs = due_jobs(queue).filter(allowed)
    if not jobs.exists():  # spares SQLite's write lock for a message that finds nothing to do
        return None
    with transaction.atomic():
        job = jobs.select_for_update(skip_locked=True).order_by("priority", "turn", "pk").first()
        if job is None:
            return None
        job.state, job.lease, job.lease_expires_at = Job.State.RUNNING, uuid.uuid4(), _expiry()
        job.started_at, job.worker = timezone.now(), process_name(os.getpid())
        job.attempts += 1
        job.save()
    # After the commit: a merge or a deletion locks the subject first and the job second.
    job.subjects.filter(progress=Progress.QUEUED).update(progress=Progress.RUNNING)
    return Lease(job)


def leases_of(process: str) -> list[Lease]:
    return [Lease(job) for job in Job.objects.filter(state=Job.State.RUNNING, worker=process)]


def expired_leases() -> list[Lease]:
    return [Lease(job) for job in Job.objects.filter(state=Job.State.RUNNING, lease_expires_at__lt=timezone.now())]
