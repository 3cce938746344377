"""`foldstack serve` as a child process."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import httpx

from foldstack.errors import ServerError
from foldstack_workers.supervisor import LIFELINE

LOOPBACK = "127.0.0.1"
FOLDSTACK = (sys.executable, "-m", "foldstack")
START_SECONDS = 120
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@dataclass(frozen=True)
class Server:
    url: str
    process: subprocess.Popen[bytes]
    log: Path

    def wait_until_up(self) -> None:
        deadline = time.monotonic() + START_SECONDS
        with httpx.Client(trust_env=False) as http:
            while self.process.poll() is None and time.monotonic() < deadline:
                with contextlib.suppress(httpx.TransportError):
                    if http.get(f"{self.url}/healthz").is_success:
                        return
                time.sleep(0.2)
        raise ServerError.of("not_started", f"The server did not start. {self.log} says why.")

    def wait(self) -> None:
        if self.process.wait():
            raise ServerError.of("stopped", f"The server has stopped. {self.log} says why.")


@contextlib.contextmanager
def start_server(port: int, log: Path) -> Iterator[Server]:
    """Runs until the block ends. Ctrl-C, or being told to stop, raises KeyboardInterrupt in it."""
    port = _free_port(port)
    for number in STOP_SIGNALS:
        signal.signal(number, signal.default_int_handler)
    # The server watches this pipe, so that it ends even if this process is killed.
    lifeline, _kept_open = os.pipe()
    with log.open("ab") as output:
        process = subprocess.Popen(
            [*FOLDSTACK, "serve", "--port", str(port)],
            env={**os.environ, LIFELINE: str(lifeline)},
            pass_fds=[lifeline],
            start_new_session=True,
            stdout=output,
            stderr=output,
        )
    try:
        yield Server(f"http://{LOOPBACK}:{port}", process, log)
    finally:
        process.terminate()
        process.wait()


def _free_port(wanted: int) -> int:
    try:
        listener = socket.create_server((LOOPBACK, wanted))
    except OSError:
        listener = socket.create_server((LOOPBACK, 0))
    with listener:
        return listener.getsockname()[1]
