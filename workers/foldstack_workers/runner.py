"""Running one job: claim it, keep its lease alive, and see that it ends in a verdict."""

import contextlib
import logging
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Sequence

from django.conf import settings
from django.db import Error as DatabaseError
from django.db import connection
from django.utils.module_loading import import_string

from foldstack_platform.jobs.broker import wake
from foldstack_platform.jobs.kinds import KINDS
from foldstack_platform.jobs.leases import Lease, LeaseLost, claim, due_jobs
from foldstack_platform.jobs.models import Processed, Progress
from foldstack_platform.operations.logs import redact
from foldstack_platform.outages import outage_behind
from foldstack_stacking.problems import Refusal
from foldstack_workers.locks import ProcessLock
from foldstack_workers.slots import claiming_with_room

BEATS_PER_LEASE = 6
RECONNECT_SECONDS = 0.5

log = logging.getLogger(__name__)


def handler_of(kind: str) -> Callable[[Processed, Lease], None]:
    return import_string(f"foldstack_platform.{KINDS[kind].handler}")


def run_next(queue: str, fold_locks: Sequence[ProcessLock] = ()) -> bool:
    """Run the queue's next job, whichever one the message was sent for. False if there was none, or no room."""
    with claiming_with_room(queue, fold_locks) if fold_locks else contextlib.nullcontext(claim(queue)) as lease:
        if lease is None:
            return False
        _attempt(lease)
    if due_jobs(queue).exists():  # so that one message is enough to drain a backlog
        wake(queue)
    return True


def _attempt(lease: Lease) -> None:
    job, started = lease.job, time.monotonic()
    fields = {"job": job.pk, "kind": job.kind, "subject": job.subject_id, "attempt": job.attempts}
    with contextlib.suppress(LeaseLost), _heartbeat(lease):
        try:
            _run(lease)
        except LeaseLost:
            raise
        except Exception as error:
            _hand_back(lease, error)  # raises LeaseLost if the job's rows and files were deleted under it
            log.exception("Job %s (%s) failed on attempt %s", job.pk, job.kind, job.attempts, extra={"fields": fields})
    seconds = round(time.monotonic() - started, 3)
    log.info("Job %s (%s) ran for %s s", job.pk, job.kind, seconds, extra={"fields": {**fields, "seconds": seconds}})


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


def _hand_back(lease: Lease, error: Exception) -> None:
    """Wait out a database outage to do so: left to the sweeper, the job would be charged an attempt."""
    report = redact("".join(traceback.format_exception(error)))
    if isinstance(error, MemoryError):
        give_back = lease.out_of_memory
    else:
        give_back = lease.wait_out if outage_behind(error) else lease.fail
    while True:
        try:
            give_back(report)
            return
        except DatabaseError as next_error:
            if not outage_behind(next_error):
                raise
        connection.close()
        time.sleep(RECONNECT_SECONDS)


@contextlib.contextmanager
def _heartbeat(lease: Lease) -> Iterator[None]:
    done = threading.Event()

    def beat() -> None:
        pause = interval = settings.LEASE_SECONDS / BEATS_PER_LEASE
        while not done.wait(pause):
            try:
                lease.renew()
                pause = interval
            except DatabaseError:
                pause = RECONNECT_SECONDS
            connection.close()

    thread = threading.Thread(target=beat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
