"""The first code that a subprocess runs: take on the limits, confine itself, then call its target.

Landlock and seccomp bind only the calling thread and those it starts later, so nothing that may start
a thread, such as NumPy, is imported before they hold.
"""

import gc
import importlib
import json
import os
import resource
import sys
import threading
import time
from pathlib import Path
from types import ModuleType

from foldstack_submissions.sandbox import kernel, landlock, seccomp
from foldstack_submissions.sandbox.limits import MB, Limits

SETUP_FAILED = 70
# Libraries map far more than they touch. The worker watches resident memory; this stops a sudden grab.
ADDRESS_SPACE_SLACK_MB = 1024
OPEN_FILES = 256


def main(settings: str) -> None:
    spec = json.loads(settings)
    inbox, scratch = Path(spec["inbox"]), Path.cwd()
    try:
        _follow_parent(spec["parent"])
        _set_limits(Limits(**spec["limits"]))
        if spec["confined"]:
            _confine(inbox, scratch)
        target = _import(spec["target"])
    except Exception as error:
        print(f"{type(error).__name__}: {error}", file=sys.stderr)
        os._exit(SETUP_FAILED)
    target.main(inbox, scratch)
    # Neither a thread that a model left running nor the interpreter's teardown is worth waiting for.
    os._exit(0)


def _follow_parent(parent: int) -> None:
    if sys.platform == "linux":
        kernel.die_with_parent()
    else:
        threading.Thread(target=_exit_when_orphaned, args=[parent], daemon=True).start()
    if os.getppid() != parent:
        raise ProcessLookupError("The worker is already gone")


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
    """Imports make many objects and no garbage, so collecting meanwhile only delays each fold."""
    gc.disable()
    module = importlib.import_module(name)
    gc.freeze()
    gc.enable()
    return module


if __name__ == "__main__":
    main(sys.argv[1])
