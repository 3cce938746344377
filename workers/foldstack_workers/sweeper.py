"""Finds the work that a dead worker or a lost message left behind."""

import contextlib
from datetime import timedelta

from django.utils import timezone

from foldstack_platform.jobs.broker import wake
from foldstack_platform.jobs.kinds import QUEUES
from foldstack_platform.jobs.leases import LeaseLost, due_jobs, expired_leases
from foldstack_platform.submissions.models import Trial

# Each worker that is woken passes the word on while jobs remain, so a few messages are enough.
WAKE_UPS = 4
TRIAL_LIFETIME = timedelta(hours=1)


def sweep() -> None:
    for lease in expired_leases():
        with contextlib.suppress(LeaseLost):  # another sweeper was first
            lease.fail(f"The worker {lease.job.worker} stopped renewing its lease.")
    for queue in QUEUES:
        for _ in due_jobs(queue).values_list("pk")[:WAKE_UPS]:
            wake(queue)
    for trial in Trial.objects.filter(finished_at__lt=timezone.now() - TRIAL_LIFETIME):
        trial.delete()
