"""The Celery connection that the platform sends on and the workers listen to."""

import logging
from functools import cache
from typing import Any

from celery import Celery
from django.conf import settings

from foldstack_platform.jobs.kinds import QUEUES

WORK_TASK = "foldstack.work"

log = logging.getLogger(__name__)


def broker_config() -> dict[str, Any]:
    if settings.REDIS_URL:
        return {
            "broker_url": settings.REDIS_URL,
            "broker_transport_options": {"socket_timeout": 5, "socket_connect_timeout": 1, "max_retries": 0},
        }
    folder = str(settings.HOME / "broker")
    return {
        "broker_url": "filesystem://",
        "broker_transport": "foldstack_platform.jobs.file_transport:Transport",
        "broker_transport_options": {
            "data_folder_in": folder,
            "data_folder_out": folder,
            "control_folder": folder,
            "polling_interval": 0.05,
        },
    }


@cache
def _sender() -> Celery:
    return Celery("foldstack", set_as_current=False, config_source=broker_config(), fixups=[])


def wake(queue: str, delay: float = 0) -> None:
    """Tell one worker to look for a job. Losing the message loses nothing: the sweeper sends another."""
    try:
        _sender().send_task(
            WORK_TASK,
            args=[queue],
            queue=queue,
            countdown=delay or None,
            time_limit=QUEUES[queue],
            ignore_result=True,
            retry=False,
        )
    except Exception as error:
        log.warning("Could not wake a %s worker: %s", queue, error)
