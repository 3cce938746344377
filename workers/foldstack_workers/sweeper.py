"""Finds the work that a dead worker or a lost message left behind."""

import contextlib
import logging
import time
from datetime import timedelta

from django.utils import timezone

from foldstack_platform.jobs.broker import sender
from foldstack_platform.jobs.kinds import QUEUES
from foldstack_platform.jobs.leases import LeaseLost, due_jobs, expired_leases, leases_of
from foldstack_platform.operations.status import record_sweep
from foldstack_platform.submissions.models import Trial

# Each worker that is woken passes the word on while jobs remain, so a few messages are enough.
WAKE_UPS = 4
TRIAL_LIFETIME = timedelta(hours=1)

log = logging.getLogger(__name__)


def sweep(grace: float = 0) -> None:
    """After a database outage every lease has run out: `grace` is the living holders' time to renew theirs."""
    if expired_leases():
        time.sleep(grace)
    for lease in expired_leases():
        with contextlib.suppress(LeaseLost):  # another sweeper was first
            lease.revoke()
            log.warning("Job %s (%s) lost its worker, %s", lease.job.pk, lease.job.kind, lease.job.worker)
    for queue in QUEUES:
        if due := due_jobs(queue)[:WAKE_UPS].count():
            sender().top_up(queue, due)
    for trial in Trial.objects.filter(finished_at__lt=timezone.now() - TRIAL_LIFETIME):
        trial.delete()
    record_sweep()


def take_back_from_killed(process: str) -> None:
    for lease in leases_of(process):
        with contextlib.suppress(LeaseLost):
            lease.killed()
            log.warning("Job %s (%s) was killed, most likely for want of memory", lease.job.pk, lease.job.kind)
