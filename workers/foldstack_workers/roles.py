"""Starting a Celery worker or beat in this process. Django must be set up first."""

import os
import socket
from collections.abc import Sequence

from celery import current_app
from celery.signals import after_task_publish, task_prerun, worker_process_init
from django.db import close_old_connections, connections
from threadpoolctl import threadpool_limits

from foldstack_platform.jobs.broker import sender
from foldstack_platform.jobs.kinds import KINDS
from foldstack_platform.startup import prepare_to_serve
from foldstack_platform.training.workers import report_worker
from foldstack_workers.app import CLOCK_QUEUE, SWEEP_TASK, app
from foldstack_workers.pulse import WorkerPulse, pulse
from foldstack_workers.runner import handler_of
from foldstack_workers.slots import SPARE_PROCESSES, fold_locks


@worker_process_init.connect
def prepare_for_jobs(**_: object) -> None:
    """Forked children share what the main process imported here. A spawned one does it all again."""
    prepare_to_serve()
    task_prerun.connect(close_old_connections)  # Celery sees to this in a forked child only
    for name, kind in KINDS.items():
        if kind.queue in current_app.conf.served_queues:
            handler_of(name)  # so that no job waits for an import
    threadpool_limits(1, "blas")  # its threads spin while they wait, and gain little on a stack's small matrices


def run_worker(queues: Sequence[str], concurrency: int) -> None:
    # Jobs share the cores, and OpenMP threads that spin while they wait would slow them all many times over.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    if "score" not in queues:
        os.nice(10)  # someone is waiting for each score
    app.conf.served_queues = list(queues)
    prepare_for_jobs()
    if "train" in queues:
        report_worker()
        app.conf.fold_locks = fold_locks(concurrency)
        concurrency += SPARE_PROCESSES
    sender().send(SWEEP_TASK, CLOCK_QUEUE)  # what the last worker left behind need not wait for beat
    connections.close_all()
    app.steps["consumer"].add(WorkerPulse)
    app.worker_main(
        [
            "--quiet",
            "worker",
            f"--queues={','.join([*queues, CLOCK_QUEUE])}",
            f"--concurrency={concurrency}",
            f"--hostname={'-'.join(queues)}-{os.getpid()}@{socket.gethostname()}",
            "--without-gossip",
            "--without-mingle",
            "--without-heartbeat",
        ]
    )


def run_beat() -> None:
    after_task_publish.connect(pulse)
    # The timetable only ticks, and what is due is in the database, so beat keeps no state of its own.
    app.start(["--quiet", "beat", "--scheduler=celery.beat:Scheduler", "--max-interval=1"])
