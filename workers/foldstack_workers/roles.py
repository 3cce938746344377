"""Starting a Celery worker or beat in this process. Django must be set up first."""

import os
import resource
import socket
from collections.abc import Sequence

from django.db import connections

from foldstack_platform.jobs.kinds import KINDS
from foldstack_platform.training.workers import report_worker
from foldstack_workers.app import CLOCK_QUEUE, app
from foldstack_workers.runner import handler_of
from foldstack_workers.sweeper import sweep

OPEN_FILES = 10_000  # a refit maps two files for each member


def run_worker(queues: Sequence[str], concurrency: int) -> None:
    # Jobs share the cores, and OpenMP threads that spin while they wait would slow them all many times over.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    if "score" not in queues:
        os.nice(10)  # someone is waiting for each score
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = OPEN_FILES if hard == resource.RLIM_INFINITY else min(OPEN_FILES, hard)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
    for name, kind in KINDS.items():
        if kind.queue in queues:
            handler_of(name)  # imported once, before the fork, so that no job waits for it
    if "train" in queues:
        report_worker()
    sweep()
    connections.close_all()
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
    # The timetable is only a pulse, and what is due is in the database, so beat keeps no state of its own.
    app.start(["--quiet", "beat", "--scheduler=celery.beat:Scheduler", "--max-interval=1"])
