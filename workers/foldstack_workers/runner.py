"""Running one job: claim it, keep its lease alive, and see that it ends in a verdict."""

import contextlib
import logging
import threading
import traceback
from collections.abc import Callable, Iterator

from django.conf import settings
from django.db import Error as DatabaseError
from django.db import connection
from django.utils.module_loading import import_string

from foldstack_platform.jobs.broker import wake
from foldstack_platform.jobs.kinds import KINDS
from foldstack_platform.jobs.leases import Lease, LeaseLost, claim, due_jobs
from foldstack_platform.jobs.models import Processed, Progress
from foldstack_stacking.problems import Refusal

BEATS_PER_LEASE = 6

log = logging.getLogger(__name__)


def handler_of(kind: str) -> Callable[[Processed, Lease], None]:
    return import_string(f"foldstack_platform.{KINDS[kind].handler}")


def run_next(queue: str) -> bool:
    """Run the queue's next job, whichever one the message was sent for. False if there was none."""
    lease = claim(queue)
    if lease is None:
        return False
    with contextlib.suppress(LeaseLost), _heartbeat(lease):
        try:
            _run(lease)
        except LeaseLost:
            raise
        except Exception:
            log.exception("Job %s (%s) failed on attempt %s", lease.job.pk, lease.job.kind, lease.job.attempts)
            connection.close_if_unusable_or_obsolete()
            lease.fail(traceback.format_exc())
    if due_jobs(queue).exists():  # so that one message is enough to drain a backlog
        wake(queue)
    return True


def _run(lease: Lease) -> None:
    subject = lease.job.subjects.first()
    if subject is None or not subject.pending:
        with lease.finishing():
            return
    try:
        handler_of(lease.job.kind)(subject, lease)
    except Refusal as refusal:
        with lease.finishing():
            subject.finish(Progress.REJECTED, refusal.problems)


@contextlib.contextmanager
def _heartbeat(lease: Lease) -> Iterator[None]:
    done = threading.Event()

    def beat() -> None:
        while not done.wait(settings.LEASE_SECONDS / BEATS_PER_LEASE):
            with contextlib.suppress(DatabaseError):  # the next beat reconnects
                lease.renew()
            connection.close()

    thread = threading.Thread(target=beat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
