"""Celery's prefork pool, made to survive the death of an idle child.

On the embedded broker the children share one pipe each way, under a semaphore. One that is killed while it waits
for a task takes the semaphore with it, and the worker never runs a task again. Redis gets a pipe for each child.
"""

import fcntl
import tempfile

from celery.concurrency import prefork


class MortalLock:
    """A lock between processes that the kernel releases when its holder dies."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 - it lasts as long as the pool

    def acquire(self) -> None:
        fcntl.lockf(self._file, fcntl.LOCK_EX)

    def release(self, *_: object) -> None:
        fcntl.lockf(self._file, fcntl.LOCK_UN)

    __enter__, __exit__ = acquire, release


class SharedPipePool(prefork.TaskPool.BlockingPool):
    def _setup_queues(self) -> None:
        super()._setup_queues()
        self._inqueue._rlock, self._outqueue._wlock = MortalLock(), MortalLock()


class TaskPool(prefork.TaskPool):
    BlockingPool = SharedPipePool
