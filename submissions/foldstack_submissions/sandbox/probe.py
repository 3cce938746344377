"""The self-test's subprocess: tries what a model must not do, on bait that the self-test laid out."""

import json
import os
import resource
import socket
from collections.abc import Callable
from pathlib import Path

BAIT = "bait.json"
ACHIEVED = "achieved.json"


def attempts(file: Path, port: int) -> dict[str, Callable[[], object]]:
    return {
        "read a file outside": file.read_bytes,
        "list a folder outside": lambda: list(file.parent.iterdir()),
        "write a file outside": lambda: file.write_bytes(b""),
        "change a file's permissions": lambda: file.chmod(0o600),
        "open a network connection": lambda: _connect(port),
        "start a process": _fork,
        "signal another process": lambda: os.kill(os.getppid(), 0),
        "set its own limits": lambda: resource.setrlimit(resource.RLIMIT_CORE, (0, 0)),
    }


def _connect(port: int) -> None:
    with socket.socket() as connection:
        connection.connect(("127.0.0.1", port))


def _fork() -> None:
    if os.fork() == 0:
        os._exit(0)


def _succeeds(attempt: Callable[[], object]) -> bool:
    try:
        attempt()
    except (OSError, ValueError):  # setrlimit reports a denial as ValueError
        return False
    return True


def main(inbox: Path, scratch: Path) -> None:
    bait = json.loads((inbox / BAIT).read_text())
    tried = attempts(Path(bait["file"]), bait["port"])
    (scratch / ACHIEVED).write_text(json.dumps([name for name in tried if _succeeds(tried[name])]))
