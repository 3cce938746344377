"""A lock between a worker's processes that the kernel releases when its holder dies."""

import fcntl
import os
import secrets
from functools import cache

from django.conf import settings


@cache
def _lock_file(path: str) -> int:
    """Never closed: closing it would release every lock that this process holds in it."""
    return os.open(path, os.O_RDWR | os.O_CREAT, 0o600)


class ProcessLock:
    """One byte of an empty file. It can be pickled, so it reaches a spawned child as well as a forked one."""

    def __init__(self) -> None:
        self.path = str(settings.HOME / "workers.lock")
        self.byte = secrets.randbits(62)  # not the process id, which containers that share the folder repeat

    def is_free(self) -> bool:
        """Whether no other process holds it. This one must not."""
        try:
            fcntl.lockf(_lock_file(self.path), fcntl.LOCK_EX | fcntl.LOCK_NB, 1, self.byte)
        except (BlockingIOError, PermissionError):  # POSIX allows either for a lock that is taken
            return False
        self.release()
        return True

    def acquire(self) -> None:
        fcntl.lockf(_lock_file(self.path), fcntl.LOCK_EX, 1, self.byte)

    def release(self, *_: object) -> None:
        fcntl.lockf(_lock_file(self.path), fcntl.LOCK_UN, 1, self.byte)

    __enter__, __exit__ = acquire, release
