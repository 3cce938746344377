"""Starts subprocesses from an interpreter that has done nothing but import their libraries.

Importing takes far longer than fitting a small model. The launcher is not a fork of the worker, and never reads a
request, so its memory holds no secret, label or model for a subprocess to inherit.
"""

import os
import signal
import site
import subprocess
import sys
import threading
import time
import weakref
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from multiprocessing.reduction import send_handle

from foldstack_submissions.sandbox import boot

START_SECONDS = 300
THREAD_POOLS = (
    "OMP_NUM_THREADS",
    "OMP_THREAD_LIMIT",
    "OPENBLAS_NUM_THREADS",
    "LOKY_MAX_CPU_COUNT",
    "POLARS_MAX_THREADS",
)

_kept = threading.local()  # the kernel ends a launcher with the thread that started it


class SubprocessError(RuntimeError):
    """The subprocess could not start, or was killed from outside: not the model's fault."""


class Launcher:
    """Runs `main(inbox, scratch)` of the module `target`, in one new process at a time."""

    def __init__(self, target: str, cores: int) -> None:
        self.made_for = _purpose(target, cores)
        self.pid: int | None = None  # of the subprocess, while it runs
        self._status = 0
        self._last_used = time.monotonic()
        self._connection, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-u", "-m", boot.__name__, target, str(theirs.fileno()), str(os.getpid())],
                cwd="/",
                env=_environment(cores),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # Ctrl-C at the server's terminal must not read as the model's failure
            )
        self.close = weakref.finalize(self, _end, self._process, self._connection)

    @property
    def ready(self) -> bool:
        """It leaves by itself when idle, so it is not asked for more when that moment is near."""
        fresh = time.monotonic() - self._last_used < boot.IDLE_SECONDS / 2
        return fresh and self.pid is None and self._process.poll() is None

    def start(self, order: boot.Order, output: int) -> int:
        """The new process's id. It prints to the descriptor `output`."""
        try:
            self._connection.send(order)
            send_handle(self._connection, output, self._process.pid)
            if not self._connection.poll(START_SECONDS):
                raise TimeoutError
            self.pid = int(self._connection.recv())
            return self.pid
        except (EOFError, OSError) as error:
            raise SubprocessError("The training process did not start") from error
        finally:
            if self.pid is None:  # also when interrupted: its late answer would be taken for the next one's
                self.close()

    def wait(self, seconds: float | None) -> int | None:
        """The subprocess's exit status, or None if it is still running after that long."""
        if self.pid is not None and self._connection.poll(seconds):
            try:
                self._status = self._connection.recv()
            except (EOFError, OSError):  # the launcher was killed, and its subprocess follows it
                self._status = -signal.SIGKILL
                self.close()
            self.pid, self._last_used = None, time.monotonic()
        return self._status if self.pid is None else None

    def stop(self) -> int:
        """Kill the subprocess if it still runs, and give its exit status."""
        if self.wait(0) is None and self.pid is not None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGKILL)
            self.wait(None)
        return self._status


def kept_launcher(target: str, cores: int) -> Launcher:
    """The one that this thread used a moment ago, or a new one."""
    launcher: Launcher | None = getattr(_kept, "launcher", None)
    if launcher is None or launcher.made_for != _purpose(target, cores) or not launcher.ready:
        launcher = _kept.launcher = Launcher(target, cores)
    return launcher


def _purpose(target: str, cores: int) -> tuple[object, ...]:
    return os.getpid(), target, _environment(cores)


def _end(process: subprocess.Popen[bytes], connection: Connection) -> None:
    connection.close()
    with process:
        process.kill()


def _environment(cores: int) -> dict[str, str]:
    """Built from nothing, so that no secret of the worker's can be in it."""
    return {
        **{name: os.environ[name] for name in ("PYTHONPATH", "LD_LIBRARY_PATH") if name in os.environ},
        **dict.fromkeys(THREAD_POOLS, str(cores)),
        "HOME": os.devnull,  # until a subprocess has its own folder
        "PYTHONUSERBASE": site.getuserbase(),
        "PYTHONHASHSEED": "0",
        "PYTHONUTF8": "1",
        "JOBLIB_MULTIPROCESSING": "0",  # n_jobs=-1 then runs in turn, where forking would fail
        # The default allocators reserve gigabytes of address space, which would count against the model.
        "ARROW_DEFAULT_MEMORY_POOL": "system",
        "MALLOC_ARENA_MAX": "2",
    }
