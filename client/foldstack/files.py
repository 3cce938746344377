"""Writing files safely."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="foldstack-") as folder:
        yield Path(folder)


@contextmanager
def replacing(path: Path, *, private: bool = False) -> Iterator[IO[bytes]]:
    """Write a file that takes the place of `path` only once it is whole."""
    path.parent.mkdir(mode=0o700 if private else 0o777, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".foldstack-") as folder:
        draft = Path(folder) / "draft"
        draft.touch(mode=0o600 if private else 0o666)
        with draft.open("wb") as file:
            yield file
        draft.replace(path)
