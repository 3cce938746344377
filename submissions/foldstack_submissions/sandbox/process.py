"""Starts a subprocess and stays with it until it ends, passes a limit or is cancelled."""

import json
import os
import selectors
import signal
import site
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

from foldstack_stacking.problems import Refusal
from foldstack_submissions.sandbox.boot import SETUP_FAILED
from foldstack_submissions.sandbox.limits import MB, Limits
from foldstack_submissions.sandbox.watch import Log, check_usage
from foldstack_submissions.sandbox.workspace import Workspace

CHECK_SECONDS = 0.05
REPORT_SECONDS = 1.0
THREAD_POOLS = ("OMP_NUM_THREADS", "OMP_THREAD_LIMIT", "OPENBLAS_NUM_THREADS", "LOKY_MAX_CPU_COUNT")


class SubprocessError(RuntimeError):
    """The subprocess could not start, or was killed from outside: not the model's fault."""


@dataclass(frozen=True)
class Monitor:
    """Both are called about once a second, and cancel the subprocess by raising.

    `on_log` gets the whole log so far, whenever it has grown and once at the end.
    """

    on_tick: Callable[[], object] = lambda: None
    on_log: Callable[[str], object] = lambda text: None


def run(target: str, space: Workspace, limits: Limits, *, confined: bool, monitor: Monitor) -> None:
    """Call `main(inbox, scratch)` of the module `target` in a fresh interpreter.

    Raises Refusal if it passes a limit or crashes. However this returns, the process is gone.
    """
    spec = {
        "target": target,
        "inbox": str(space.inbox),
        "limits": asdict(limits),
        "confined": confined,
        "parent": os.getpid(),
    }
    log = Log()
    process = subprocess.Popen(
        [sys.executable, "-P", "-u", "-m", "foldstack_submissions.sandbox.boot", json.dumps(spec)],
        cwd=space.scratch,
        env=_environment(space.scratch, limits),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,  # Ctrl-C at the server's terminal must not read as the model's failure
    )
    try:
        _supervise(process, space.scratch, limits, log, monitor)
    finally:
        with process:
            process.kill()
        monitor.on_log(str(log))
    _check_exit(process.returncode, log)


def _environment(scratch: Path, limits: Limits) -> dict[str, str]:
    """Built from nothing, so that no secret of the worker's can be in it."""
    return {
        **{name: os.environ[name] for name in ("PYTHONPATH", "LD_LIBRARY_PATH") if name in os.environ},
        **dict.fromkeys(("HOME", "TMPDIR"), str(scratch)),
        **dict.fromkeys(THREAD_POOLS, str(limits.cores)),
        "PYTHONUSERBASE": site.getuserbase(),
        "PYTHONHASHSEED": "0",
        "PYTHONUTF8": "1",
        "JOBLIB_MULTIPROCESSING": "0",  # n_jobs=-1 then runs in turn, where forking would fail
        # The default allocators reserve gigabytes of address space, which would count against the model.
        "ARROW_DEFAULT_MEMORY_POOL": "system",
        "MALLOC_ARENA_MAX": "2",
    }


def _supervise(process: subprocess.Popen[bytes], scratch: Path, limits: Limits, log: Log, monitor: Monitor) -> None:
    started = checked = reported = time.monotonic()
    reported_size = 0
    for chunk in _output(process):
        log.add(chunk)
        now = time.monotonic()
        if log.size > limits.log_mb * MB:
            raise limits.too_much_output()
        if now - started > limits.seconds:
            raise limits.out_of_time()
        if now - checked >= CHECK_SECONDS:
            checked = now
            check_usage(process.pid, scratch, limits)
        if now - reported >= REPORT_SECONDS:
            reported = now
            monitor.on_tick()
            if log.size > reported_size:
                reported_size = log.size
                monitor.on_log(str(log))


def _output(process: subprocess.Popen[bytes]) -> Iterator[bytes]:
    """What the process prints, with an empty chunk for each quiet moment, until it ends."""
    assert process.stdout is not None
    with selectors.DefaultSelector() as selector:
        selector.register(process.stdout, selectors.EVENT_READ)
        while True:
            if not selector.select(CHECK_SECONDS):
                yield b""
            elif chunk := os.read(process.stdout.fileno(), 65536):
                yield chunk
            else:
                break
    # A model can close its output and carry on.
    while process.poll() is None:
        time.sleep(CHECK_SECONDS / 10)
        yield b""


def _check_exit(code: int, log: Log) -> None:
    if code == SETUP_FAILED:
        raise SubprocessError(str(log).strip().rpartition("\n")[2])
    if -code in (signal.SIGKILL, signal.SIGTERM):
        raise SubprocessError("The training process was killed from outside")
    if code != 0:
        cause = signal.strsignal(-code) if code < 0 else f"exit status {code}"
        raise Refusal.of("model_crashed", f"The model ended its own process ({cause}). See the log.")
