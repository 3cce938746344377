"""`foldstack serve` as a child process."""

import contextlib
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass

import httpx

from foldstack.errors import ServerError

LOOPBACK = "127.0.0.1"
FOLDSTACK = (sys.executable, "-m", "foldstack")
START_SECONDS = 120
STOP_SIGNALS = (signal.SIGTERM, signal.SIGHUP)


@dataclass(frozen=True)
class Server:
    url: str
    process: subprocess.Popen[bytes]

    def wait_until_up(self) -> None:
        deadline = time.monotonic() + START_SECONDS
        with httpx.Client(trust_env=False) as http:
            while self.process.poll() is None and time.monotonic() < deadline:
                with contextlib.suppress(httpx.TransportError):
                    if http.get(f"{self.url}/healthz").is_success:
                        return
                time.sleep(0.2)
        raise ServerError.of("not_started", "The server did not start. Run `foldstack serve` to see why.")


@contextlib.contextmanager
def start_server(port: int) -> Iterator[Server]:
    """Runs until the block ends. Ctrl-C, or being told to stop, ends the block quietly."""
    port = _free_port(port)
    for number in STOP_SIGNALS:
        signal.signal(number, signal.default_int_handler)
    process = subprocess.Popen([*FOLDSTACK, "serve", "--port", str(port)], stdout=subprocess.DEVNULL)
    try:
        with contextlib.suppress(KeyboardInterrupt):
            yield Server(f"http://{LOOPBACK}:{port}", process)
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
