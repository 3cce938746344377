"""The launcher's side: import the target, then fork for each order. A fork takes on the limits and confines itself.

Landlock and seccomp bind only the calling thread and those it starts later. A fork has just that one thread.
"""

import gc
import importlib
import os
import resource
import sys
import tempfile
import threading
import time
import traceback
import warnings
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle
from pathlib import Path
from types import ModuleType
from typing import NoReturn

from foldstack_submissions.sandbox import kernel, landlock, seccomp
from foldstack_submissions.sandbox.limits import MB, Limits
from foldstack_submissions.sandbox.workspace import Workspace

SETUP_FAILED = 70
IDLE_SECONDS = 120  # then it gives its memory back
# Libraries map far more than they touch. The worker watches resident memory; this stops a sudden grab.
ADDRESS_SPACE_SLACK_MB = 1024
OPEN_FILES = 256

Order = tuple[Workspace, Limits, bool]  # the last says whether to confine it


def serve(target: str, connection: Connection, worker: int) -> None:
    _follow_parent(worker)
    if sys.platform == "linux":  # on macOS, system libraries do not survive a fork
        with suppress(Exception):  # the subprocess fails alike, and its log says why
            _import(target)
    launcher = os.getpid()
    while connection.poll(IDLE_SECONDS):
        order, output = connection.recv(), recv_handle(connection)
        with warnings.catch_warnings(action="ignore"):  # about the libraries' idle threads, which expect forks
            pid = os.fork()
        if pid == 0:
            connection.close()  # or a model could give orders for processes outside the sandbox
            _become_subprocess(target, order, output, launcher)
        os.close(output)
        connection.send(pid)
        connection.send(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))


def _become_subprocess(target: str, order: Order, output: int, launcher: int) -> NoReturn:
    space, limits, confined = order
    status = SETUP_FAILED
    try:
        _keep_only(output)
        _follow_parent(launcher)
        _move_into(space.scratch)
        _set_limits(limits)
        if confined:
            _confine(space.inbox, space.scratch)
        main = _import(target).main
        status = 1
        main(space.inbox, space.scratch)
        status = 0
    except Exception as error:
        print(traceback.format_exception_only(error)[0], file=sys.stderr)
    finally:
        # Neither a thread that a model left running nor the interpreter's teardown is worth waiting for.
        os._exit(status)


def _keep_only(output: int) -> None:
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.closerange(3, OPEN_FILES)


def _move_into(scratch: Path) -> None:
    os.chdir(scratch)
    os.environ["HOME"] = os.environ["TMPDIR"] = tempfile.tempdir = str(scratch)


def _follow_parent(parent: int) -> None:
    if sys.platform == "linux":
        kernel.die_with_parent()
    else:
        threading.Thread(target=_exit_when_orphaned, args=[parent], daemon=True).start()
    if os.getppid() != parent:
        raise ProcessLookupError("Its parent is already gone")


def _exit_when_orphaned(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(SETUP_FAILED)


def _set_limits(limits: Limits) -> None:
    wanted = {
        resource.RLIMIT_CORE: 0,
        resource.RLIMIT_NOFILE: OPEN_FILES,
        resource.RLIMIT_FSIZE: limits.disk_mb * MB,
        # The worker keeps the time; this holds even while the worker is paused.
        resource.RLIMIT_CPU: 2 * limits.seconds * (os.cpu_count() or 1),
    }
    if sys.platform == "linux":  # macOS refuses to limit the address space
        wanted[resource.RLIMIT_AS] = (limits.memory_mb + ADDRESS_SPACE_SLACK_MB) * MB
    for kind, value in wanted.items():
        _, inherited = resource.getrlimit(kind)
        limit = value if inherited == resource.RLIM_INFINITY else min(value, inherited)
        resource.setrlimit(kind, (limit, limit))
    os.nice(10)  # scoring and pages come first


def _confine(inbox: Path, scratch: Path) -> None:
    if sys.platform != "linux":
        raise OSError("Landlock and seccomp exist only on Linux")
    if len(list(Path("/proc/self/task").iterdir())) > 1:
        raise OSError("A thread was started before the sandbox, and would stay outside it")
    sys.dont_write_bytecode = True
    kernel.drop_privileges()
    landlock.restrict_files(readable=[*landlock.library_paths(), inbox], writable=[scratch, Path(os.devnull)])
    seccomp.restrict_calls()


def _import(name: str) -> ModuleType:
    """Imports make many objects and no garbage, so collecting meanwhile only delays them."""
    gc.disable()
    module = importlib.import_module(name)
    gc.freeze()
    gc.enable()
    return module


if __name__ == "__main__":
    with suppress(EOFError, ConnectionError):  # the worker has finished with it
        serve(sys.argv[1], Connection(int(sys.argv[2])), int(sys.argv[3]))
    os._exit(0)
