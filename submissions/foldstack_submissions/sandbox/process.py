"""Starts a subprocess and stays with it until it ends, passes a limit or is cancelled."""

import os
import selectors
import signal
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from foldstack_stacking.problems import Refusal
from foldstack_submissions.sandbox.boot import SETUP_FAILED
from foldstack_submissions.sandbox.launcher import Launcher, SubprocessError
from foldstack_submissions.sandbox.limits import MB, Limits
from foldstack_submissions.sandbox.watch import Log, check_usage
from foldstack_submissions.sandbox.workspace import Workspace

CHECK_SECONDS = 0.05
REPORT_SECONDS = 1.0


@dataclass(frozen=True)
class Monitor:
    """Both are called about once a second, and cancel the subprocess by raising.

    `on_log` gets the whole log so far, whenever it has grown and once at the end.
    """

    on_tick: Callable[[], object] = lambda: None
    on_log: Callable[[str], object] = lambda text: None


def run(launcher: Launcher, space: Workspace, limits: Limits, *, confined: bool, monitor: Monitor) -> None:
    """Run the launcher's target in a new process.

    Raises Refusal if it passes a limit or crashes. However this returns, the process is gone.
    """
    log, (reading, writing) = Log(), os.pipe()
    try:
        try:
            pid = launcher.start((space, limits, confined), writing)
        finally:
            os.close(writing)
        _supervise(pid, _output(launcher, reading), space.scratch, limits, log, monitor)
    finally:
        status = launcher.stop()
        os.close(reading)
        monitor.on_log(str(log))
    _check_exit(status, log)


def _supervise(pid: int, output: Iterator[bytes], scratch: Path, limits: Limits, log: Log, monitor: Monitor) -> None:
    started = checked = reported = time.monotonic()
    reported_size = 0
    for chunk in output:
        log.add(chunk)
        now = time.monotonic()
        if log.size > limits.log_mb * MB:
            raise limits.too_much_output()
        if now - started > limits.seconds:
            raise limits.out_of_time()
        if now - checked >= CHECK_SECONDS:
            checked = now
            check_usage(pid, scratch, limits)
        if now - reported >= REPORT_SECONDS:
            reported = now
            monitor.on_tick()
            if log.size > reported_size:
                reported_size = log.size
                monitor.on_log(str(log))


def _output(launcher: Launcher, pipe: int) -> Iterator[bytes]:
    """What the process prints, with an empty chunk for each quiet moment, until it ends."""
    with selectors.DefaultSelector() as selector:
        selector.register(pipe, selectors.EVENT_READ)
        while True:
            if not selector.select(CHECK_SECONDS):
                yield b""
            elif chunk := os.read(pipe, 65536):
                yield chunk
            else:
                break
    # A model can close its output and carry on.
    while launcher.wait(CHECK_SECONDS) is None:
        yield b""


def _check_exit(code: int, log: Log) -> None:
    if code == SETUP_FAILED:
        raise SubprocessError(str(log).strip().rpartition("\n")[2])
    if -code in (signal.SIGKILL, signal.SIGTERM):
        raise SubprocessError("The training process was killed from outside")
    if code != 0:
        cause = signal.strsignal(-code) if code < 0 else f"exit status {code}"
        raise Refusal.of("model_crashed", f"The model ended its own process ({cause}). See the log.")
