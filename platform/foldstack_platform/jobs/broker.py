"""The Celery connection that the platform sends on and the workers listen to."""

import logging
import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from celery import Celery
from django.conf import settings

from foldstack_platform.jobs.kinds import QUEUES

WORK_TASK = "foldstack.work"
# After a failure the broker is left alone this long, so that uploads do not each wait for it to time out.
REST_SECONDS = 5

log = logging.getLogger(__name__)


def broker_config(timeout: float = 10) -> dict[str, Any]:
    if settings.REDIS_URL:
        return {
            "broker_url": settings.REDIS_URL,
            # kombu's default checks no certificate. With ssl_ options in the URL, redis-py's defaults apply, and do.
            "broker_use_ssl": settings.REDIS_URL.startswith("rediss:") and {"ssl_cert_reqs": ssl.CERT_REQUIRED},
            "broker_transport_options": {
                "socket_timeout": timeout,
                "socket_connect_timeout": timeout,
                "socket_keepalive": True,
                "max_retries": 0,
                # No message needs redelivery. With it on, an acknowledgement that fails while Redis is down keeps
                # its prefetch slot for ever, and a worker that was busy just then never takes another message.
                "ack_emulation": False,
            },
        }
    return {
        "broker_url": "filesystem://localhost",  # kombu warns of a URL with no host
        "broker_transport": "foldstack_platform.jobs.file_transport:Transport",
        "broker_transport_options": {"folder": str(settings.HOME / "broker")},
    }


class Sender:
    def __init__(self) -> None:
        self.app = Celery("foldstack", set_as_current=False, config_source=broker_config(timeout=0.5), fixups=[])
        self._resting_until = 0.0

    def send(self, task: str, queue: str, **options: Any) -> None:
        if time.monotonic() >= self._resting_until:
            with self._tolerating_failure():
                self.app.send_task(task, queue=queue, ignore_result=True, retry=False, **options)

    def wake(self, queue: str, delay: float = 0) -> None:
        self.send(WORK_TASK, queue, args=[queue], countdown=delay or None, time_limit=QUEUES[queue])

    def waiting(self, queue: str) -> int:
        """How many messages the queue holds. Raises if the broker is down."""
        with self.app.connection_for_write() as connection:
            return connection.default_channel.queue_declare(queue).message_count

    def top_up(self, queue: str, messages: int) -> None:
        with self._tolerating_failure():
            for _ in range(messages - self.waiting(queue)):
                self.wake(queue)

    @contextmanager
    def _tolerating_failure(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # each transport has errors of its own
            self._resting_until = time.monotonic() + REST_SECONDS
            log.warning("The broker is unreachable, so work waits for the sweeper: %s", error)


sender = cache(Sender)


def wake(queue: str, delay: float = 0) -> None:
    """Tell one worker to look for a job. Losing the message loses nothing: the sweeper sends another."""
    sender().wake(queue, delay)
