"""What Foldstack asks of a store beyond Django's storage API, and the store on local disk."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, cast

from django.core.files.storage import FileSystemStorage, Storage, default_storage


class Store(Storage):
    def listing(self) -> Iterator[tuple[str, float]]:
        """Every file's name, and the Unix time at which it was written."""
        raise NotImplementedError

    def copy_to(self, name: str, path: Path) -> None:
        raise NotImplementedError

    def stream(self, name: str) -> tuple[IO[bytes], int]:
        """An open file that is fetched as it is read, and its size. It may not be seekable."""
        return self.open(name), self.size(name)

    def ping(self) -> None:
        """Raise unless the store is there."""
        raise NotImplementedError

    def is_outage(self, error: BaseException) -> bool:
        """Whether the error says that the store cannot be reached just now."""
        return False


store = cast(Store, default_storage)


def flush_to_disk(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class DurableStorage(FileSystemStorage, Store):
    """Reaches the disk before the database can name the file, so a power cut loses no acknowledged upload."""

    def _save(self, name: str, content: Any) -> str:
        path = Path(self.path(name))
        new_folder = not path.parent.exists()
        try:
            name = super()._save(name, content)  # type: ignore[misc]
        except OSError:
            path.unlink(missing_ok=True)  # half a file would keep a full disk full
            raise
        flush_to_disk(path)
        flush_to_disk(path.parent)
        if new_folder:
            flush_to_disk(path.parent.parent)
        return name

    def listing(self) -> Iterator[tuple[str, float]]:
        for path in Path(self.location).glob("*/*"):
            with contextlib.suppress(FileNotFoundError):
                yield f"{path.parent.name}/{path.name}", path.stat().st_mtime

    def copy_to(self, name: str, path: Path) -> None:
        shutil.copyfile(self.path(name), path)

    def ping(self) -> None:
        Path(self.location).stat()
