"""Why a job has not started, in words for the person who waits. They name no other team or competition."""

from django.db.models import Q, QuerySet
from django.template.defaultfilters import pluralize
from django.utils import timezone

from foldstack_platform.jobs.leases import due_jobs
from foldstack_platform.jobs.models import Job

# A free worker starts a job at once, or at the sweeper's next round if its message was lost.
UNATTENDED_SECONDS = 30


def why_waiting(jobs: QuerySet[Job]) -> str:
    """About the first of these jobs in line. Empty if one of them is running, or none is queued."""
    job = jobs.filter(state=Job.State.QUEUED).order_by("priority", "turn", "pk").first()
    if job is None or jobs.filter(state=Job.State.RUNNING).exists():
        return ""
    waited = (timezone.now() - job.run_after).total_seconds()
    if waited < 0:
        return "The last attempt was cut short. It starts again in a moment." if job.error else "It starts in a moment."
    running = Job.objects.filter(state=Job.State.RUNNING, queue=job.queue).count()
    if not running and waited > UNATTENDED_SECONDS:
        return f"No worker is taking jobs. Ask the operator to start `foldstack worker --queue {job.queue}`."
    if not running:
        return "Waiting for a worker to start it."
    earlier = Q(turn__lt=job.turn) | Q(turn=job.turn, pk__lt=job.pk)
    ahead = due_jobs(job.queue).filter(Q(priority__lt=job.priority) | (Q(priority=job.priority) & earlier)).count()
    place = f"{ahead:,} more {pluralize(ahead, 'is,are')} ahead of this one" if ahead else "this one is next"
    return f"Waiting for a free worker: {running:,} {pluralize(running, 'job is,jobs are')} running, and {place}."
