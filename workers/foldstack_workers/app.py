"""The Celery application: four thin tasks, and the timetable of three of them."""

import os

from celery import Celery
from celery.signals import setup_logging
from django.utils import timezone

from foldstack_platform.jobs.broker import WORK_TASK, broker_config
from foldstack_platform.leaderboards.schedule import start_due_rounds
from foldstack_platform.operations import housekeeping
from foldstack_workers.runner import RECONNECT_SECONDS, run_next
from foldstack_workers.sweeper import sweep

# Every worker listens to this queue too, so no backlog of jobs holds up the clock.
CLOCK_QUEUE = "clock"
SWEEP_TASK, SCHEDULE_TASK, TIDY_TASK = "foldstack.sweep", "foldstack.schedule", "foldstack.tidy"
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


@app.task(name=WORK_TASK)
def work_task(queue: str) -> None:
    run_next(queue)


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
