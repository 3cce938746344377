"""The two folders of one subprocess. They lie outside the data folder, so their paths do not give it away."""

import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

PREFIX = "foldstack-model-"
ABANDONED_SECONDS = 24 * 3600  # no job runs longer


@dataclass(frozen=True)
class Workspace:
    inbox: Path  # the worker writes, the subprocess reads
    scratch: Path  # the subprocess's working, home and temporary folder


@contextmanager
def workspace() -> Iterator[Workspace]:
    root = Path(tempfile.mkdtemp(prefix=PREFIX)).resolve()
    try:
        space = Workspace(root / "inbox", root / "scratch")
        space.inbox.mkdir()
        space.scratch.mkdir()
        yield space
    finally:
        _remove(root)


def remove_abandoned() -> None:
    """A worker that was killed could not clear up after its subprocess."""
    for root in Path(tempfile.gettempdir()).glob(f"{PREFIX}*"):
        with suppress(FileNotFoundError):
            status = root.lstat()
            if status.st_uid == os.getuid() and status.st_mtime < time.time() - ABANDONED_SECONDS:
                _remove(root)


def _remove(root: Path) -> None:
    # shutil.rmtree recurses, and a model can nest folders deeper than Python's stack.
    subprocess.run(["/bin/rm", "-rf", root], check=True)
