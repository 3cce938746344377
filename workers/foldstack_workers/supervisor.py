"""Keeps a few child processes running, and stops them all together."""

import contextlib
import logging
import os
import signal
import subprocess
import threading
import time
from collections.abc import Mapping, Sequence

STOP_SECONDS = 5
RESTART_SECONDS = 1
LIFELINE = "FOLDSTACK_LIFELINE"

log = logging.getLogger(__name__)


def supervise(commands: Mapping[str, Sequence[str]], stop_seconds: Mapping[str, float]) -> None:
    """Run until SIGINT, SIGTERM or SIGHUP, restarting any child that dies. Some may be given longer to stop."""
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: stopping.set())
    # Nothing is ever written to this pipe: children read it to learn that the supervisor is gone.
    lifeline, _kept_open = os.pipe()

    def start(name: str) -> subprocess.Popen[bytes]:
        started[name] = time.monotonic()
        environment = {**os.environ, LIFELINE: str(lifeline)}
        # A group of its own, but not a session: Linux weighs nice values only within one session.
        return subprocess.Popen(commands[name], env=environment, pass_fds=[lifeline], process_group=0)

    started: dict[str, float] = {}
    children = {name: start(name) for name in commands}
    try:
        while not stopping.wait(0.1):
            for name, child in children.items():
                if child.poll() is not None and time.monotonic() - started[name] > RESTART_SECONDS:
                    log.warning("The %s process ended with status %s. Restarting it.", name, child.returncode)
                    _kill_group(child)
                    children[name] = start(name)
    finally:
        _stop({child: stop_seconds.get(name, STOP_SECONDS) for name, child in children.items()})


def _stop(children: Mapping[subprocess.Popen[bytes], float]) -> None:
    """Give short jobs time to finish. A long one is cut off, and runs again once its lease is out."""
    for child in children:
        child.terminate()
    asked = time.monotonic()
    for child, seconds in sorted(children.items(), key=lambda item: item[1]):
        with contextlib.suppress(subprocess.TimeoutExpired):
            child.wait(max(0, asked + seconds - time.monotonic()))
        _kill_group(child)
        child.wait()


def _kill_group(child: subprocess.Popen[bytes]) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(child.pid, signal.SIGKILL)


def end_with_supervisor() -> None:
    """In a supervised child: die if the supervisor is killed, so that the port is free for the next one."""
    lifeline = os.environ.pop(LIFELINE, None)

    def watch(descriptor: int) -> None:
        os.read(descriptor, 1)
        os.killpg(0, signal.SIGKILL)

    if lifeline:
        threading.Thread(target=watch, args=[int(lifeline)], daemon=True).start()
