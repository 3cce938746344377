"""What an administrator can do with jobs: see them all, stop one, and run one again."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db.models import Q, QuerySet

from foldstack_platform.accounts.models import User
from foldstack_platform.competitions.audit import record
from foldstack_platform.errors import Conflict, Forbidden, found
from foldstack_platform.jobs.models import PENDING, Job, Progress
from foldstack_platform.jobs.queue import cancel, enqueue
from foldstack_platform.teams.access import locked
from foldstack_stacking.problems import Problem

CANCELLED = Problem("cancelled", "An administrator stopped this before it finished. It costs no quota.")
# What a contributor cancelled is not the administrator's to bring back.
RETRYABLE = Q(state=Job.State.FAILED) | Q(state=Job.State.CANCELLED, error=CANCELLED.message)


def list_jobs(*, actor: User) -> QuerySet[Job]:
    if not actor.is_staff:
        raise Forbidden.of("admin_only", "Only an administrator of this server can see its jobs.")
    return Job.objects.select_related("competition", "team").annotate(retryable=RETRYABLE).order_by("-pk")


@contextmanager
def _locked_job(actor: User, job_id: int) -> Iterator[Job]:
    jobs = list_jobs(actor=actor).filter(pk=job_id)
    with locked(found(jobs.first(), "job").competition):
        yield found(jobs.first(), "job")


def cancel_job(*, actor: User, job_id: int) -> None:
    """Stop a job, and fail its subject so that nothing stays pending."""
    with _locked_job(actor, job_id) as job:
        if not cancel(Job.objects.filter(pk=job.pk)):
            raise Conflict.of("job_finished", f"Job {job.pk} has already ended.")
        Job.objects.filter(pk=job.pk).update(error=CANCELLED.message)
        for subject in job.subjects.filter(progress__in=PENDING):
            subject.finish(Progress.FAILED, [CANCELLED])
        record(job.competition, actor, "job cancelled", f"{job.kind} {job.subject_id}")


def retry_job(*, actor: User, job_id: int) -> Job:
    """Replace a failed or cancelled job with a new one, which has all its attempts."""
    with _locked_job(actor, job_id) as job:
        subject = job.subjects.filter(progress=Progress.FAILED).first()
        if subject is None or not Job.objects.filter(RETRYABLE, pk=job.pk).exists():
            raise Conflict.of("not_retryable", f"Job {job.pk} did not fail, or what it worked on has moved on.")
        if job.competition.closed_at and job.kind != "round":
            raise Conflict.of("closed", "The competition has closed, and its results no longer change.")
        subject.reopen()
        priority = Job.Priority(job.priority)
        again = enqueue(job.kind, subject, competition_id=job.competition_id, team_id=job.team_id, priority=priority)
        record(job.competition, actor, "job retried", f"{job.kind} {job.subject_id}")
        job.delete()
    return again
