"""The Celery application: three thin tasks, and the timetable of two of them."""

import os

from celery import Celery
from django.utils import timezone

from foldstack_platform.jobs.broker import WORK_TASK, broker_config
from foldstack_platform.leaderboards.schedule import start_due_rounds
from foldstack_workers.runner import run_next
from foldstack_workers.sweeper import sweep

# Every worker listens to this queue too, so no backlog of jobs holds up the clock.
CLOCK_QUEUE = "clock"
TICK_SECONDS = float(os.environ.get("FOLDSTACK_TICK_SECONDS", "5"))

app = Celery("foldstack")
app.conf.update(
    broker_config(),
    task_default_queue=CLOCK_QUEUE,
    task_ignore_result=True,
    # Together these stop a busy worker from holding a message that an idle one could act on.
    task_acks_late=True,
    worker_prefetch_multiplier=1,
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
    worker_redirect_stdouts=False,
    worker_cancel_long_running_tasks_on_connection_loss=False,
    worker_max_memory_per_child=2 * 2**20,  # KiB: a child that has handled a huge file gives the memory back
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    beat_schedule={
        name: {"task": f"foldstack.{name}", "schedule": TICK_SECONDS, "options": {"expires": 2 * TICK_SECONDS}}
        for name in ("sweep", "schedule")
    },
)


@app.task(name=WORK_TASK)
def work_task(queue: str) -> None:
    run_next(queue)


@app.task(name="foldstack.sweep", time_limit=300)
def sweep_task() -> None:
    sweep()


@app.task(name="foldstack.schedule", time_limit=300)
def schedule_task() -> None:
    start_due_rounds(timezone.now())
