"""A file that a worker or beat touches while it is in contact with the broker, for a container's health check."""

import contextlib
import os
from pathlib import Path
from typing import Any

from celery import bootsteps

PULSE_SECONDS = 10


def pulse(**_: Any) -> None:
    if path := os.environ.get("FOLDSTACK_PULSE_FILE"):
        with contextlib.suppress(OSError):  # a full disk then shows as ill health, and stops nothing
            Path(path).touch()


class WorkerPulse(bootsteps.StartStopStep):
    """Celery starts and stops a consumer's steps with its connection."""

    requires = ("celery.worker.consumer.tasks:Tasks",)
    timer: Any = None

    def start(self, consumer: Any) -> None:
        pulse()
        self.timer = consumer.timer.call_repeatedly(PULSE_SECONDS, pulse)

    def stop(self, consumer: Any) -> None:
        if self.timer:
            self.timer.cancel()
