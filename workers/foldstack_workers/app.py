"""The Celery application: five thin tasks, and the timetable of three of them."""

import os
import signal
from typing import Any

from billiard.common import human_status
from celery import Celery, current_app
from celery.signals import setup_logging
from celery.worker.request import Request
from django.conf import settings
from django.utils import timezone

from foldstack_platform.jobs.broker import WORK_TASK, broker_config, sender
from foldstack_platform.jobs.leases import process_name
from foldstack_platform.leaderboards.schedule import start_due_rounds
from foldstack_platform.operations import housekeeping
from foldstack_workers.runner import RECONNECT_SECONDS, run_next
from foldstack_workers.sweeper import sweep, take_back_from_killed

# Every worker listens to this queue too, so no backlog of jobs holds up the clock.
CLOCK_QUEUE = "clock"
SWEEP_TASK, SCHEDULE_TASK, TIDY_TASK = "foldstack.sweep", "foldstack.schedule", "foldstack.tidy"
KILLED_TASK = "foldstack.killed"
TICK_SECONDS = float(os.environ.get("FOLDSTACK_TICK_SECONDS", "5"))

# Celery would run Django's checks in every worker and beat, which imports every page.
os.environ.setdefault("CELERY_SKIP_CHECKS", "1")
app = Celery("foldstack")
app.conf.update(
    broker_config(),
    task_default_queue=CLOCK_QUEUE,
    task_ignore_result=True,
    # Together these stop a busy worker from holding a message that an idle one could act on.
    task_acks_late=True,
    worker_prefetch_multiplier=1,
    worker_pool="foldstack_workers.pool:TaskPool",
    worker_pool_start_method=settings.START_METHOD,
    imports=["foldstack_workers.roles"],  # for a spawned child, which starts with nothing
    worker_proc_alive_timeout=120,  # and imports the libraries before it reports
    worker_lost_wait=2,  # no task has a result to wait for
    worker_enable_remote_control=False,
    worker_redirect_stdouts=False,
    worker_cancel_long_running_tasks_on_connection_loss=False,
    worker_max_memory_per_child=2 * 2**20,  # KiB: a child that has handled a huge file gives the memory back
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    beat_schedule={
        task: {"task": task, "schedule": seconds, "options": {"queue": queue, "expires": 2 * seconds}}
        for task, queue, seconds in (
            (SWEEP_TASK, CLOCK_QUEUE, TICK_SECONDS),
            (SCHEDULE_TASK, CLOCK_QUEUE, TICK_SECONDS),
            (TIDY_TASK, "refit", housekeeping.EVERY_SECONDS),
        )
    },
)


@setup_logging.connect
def keep_django_logging(**_: object) -> None:
    """That this listens is what stops Celery from adding handlers and formats of its own."""


class WatchedRequest(Request):
    """Runs in the worker's main process, which alone learns how a child ended."""

    def on_failure(self, exc_info: Any, send_failed_event: bool = True, return_ok: bool = False) -> None:
        killed = human_status(-signal.SIGKILL) in str(exc_info.exception)
        if killed:
            sender().send(KILLED_TASK, CLOCK_QUEUE, args=[process_name(self.worker_pid)])
        super().on_failure(exc_info, send_failed_event, return_ok or killed)  # the traceback would be Celery's own


@app.task(name=WORK_TASK, Request=WatchedRequest)
def work_task(queue: str) -> None:
    run_next(queue, current_app.conf.fold_locks if queue == "train" else ())


@app.task(name=KILLED_TASK, time_limit=300)
def killed_task(process: str) -> None:
    take_back_from_killed(process)


@app.task(name=SWEEP_TASK, time_limit=300)
def sweep_task() -> None:
    sweep(grace=3 * RECONNECT_SECONDS)
    housekeeping.tidy_this_machine_if_due()  # every worker gets its share of sweeps


@app.task(name=SCHEDULE_TASK, time_limit=300)
def schedule_task() -> None:
    start_due_rounds(timezone.now())


@app.task(name=TIDY_TASK, time_limit=housekeeping.EVERY_SECONDS)
def tidy_task() -> None:
    housekeeping.tidy_shared()
