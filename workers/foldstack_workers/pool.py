"""Celery's prefork pool, made to survive the death of an idle child.

On the embedded broker the children share one pipe each way, under a semaphore. One that is killed while it waits
for a task takes the semaphore with it, and the worker never runs a task again. Redis gets a pipe for each child.
"""

from typing import Any

import billiard
from billiard.pool import Pool
from billiard.queues import SimpleQueue
from celery.concurrency import prefork

from foldstack_workers.locks import ProcessLock


class Context:
    """billiard's own context, except that its queues take locks that end with their holder."""

    Lock = ProcessLock

    def SimpleQueue(self) -> SimpleQueue:
        return SimpleQueue(ctx=self)

    def __getattr__(self, name: str) -> Any:
        return getattr(billiard.get_context(), name)


class TaskPool(prefork.TaskPool):
    @staticmethod
    def BlockingPool(**options: Any) -> Pool:
        return Pool(context=Context(), **options)
