"""Writing, reading and discarding stored files. A stored file never changes, and its name is never reused."""

import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

from django.conf import settings
from django.core.files import File
from django.core.files.storage import default_storage
from django.db import models, transaction
from django.db.models.fields.files import FieldFile
from django.http import FileResponse

from foldstack_platform.errors import TooLarge, found
from foldstack_submissions.limits import MAX_FILE_BYTES

COPY_BYTES = 1 << 20


def _store(content: File) -> str:
    name = uuid.uuid4().hex
    return default_storage.save(f"{name[:2]}/{name}", content)


def store_upload(upload: File | None) -> str:
    """Keep an upload's original bytes. Call it outside any transaction."""
    if upload is None:
        return ""
    if upload.size > MAX_FILE_BYTES:
        raise TooLarge.of(
            "file_too_large",
            f"{upload.name} has {upload.size:,} bytes, and the limit is {MAX_FILE_BYTES:,}. "
            "Drop the columns that are not needed, or save it as Parquet.",
        )
    return _store(upload)


def store_path(path: Path) -> str:
    with path.open("rb") as file:
        return _store(File(file))


def store_written(write: Callable[[BinaryIO], object]) -> str:
    """Store what `write` puts into the file that it is given."""
    with scratch_folder() as folder:
        with (folder / "file").open("wb") as file:
            write(file)
        return store_path(folder / "file")


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(dir=settings.FILE_UPLOAD_TEMP_DIR) as folder:
        yield Path(folder)


def copy_out(name: str, path: Path) -> Path:
    with default_storage.open(name) as stored, path.open("wb") as copy:
        shutil.copyfileobj(stored, copy, COPY_BYTES)
    return path


def download(file: FieldFile, filename: str) -> FileResponse:
    name = found(file.name or None, "file")
    return FileResponse(default_storage.open(name), as_attachment=True, filename=filename)


def download_written(write: Callable[[BinaryIO], object], filename: str) -> FileResponse:
    file = tempfile.TemporaryFile(dir=settings.FILE_UPLOAD_TEMP_DIR)  # noqa: SIM115 - the response closes it
    write(file)
    file.seek(0)
    return FileResponse(file, as_attachment=True, filename=filename)


def cache_path(name: str) -> Path:
    return settings.HOME / "cache" / Path(name).name


def discard(*names: str | None) -> None:
    for name in filter(None, names):
        default_storage.delete(name)
        cache_path(name).unlink(missing_ok=True)


def file_fields(model: type[models.Model]) -> list[str]:
    return [field.name for field in model._meta.fields if isinstance(field, models.FileField)]


def discard_files_of(instance: models.Model, **_: Any) -> None:
    """A row's files go with it, once its deletion is certain. No two rows share a file."""
    names = [getattr(instance, field).name for field in file_fields(type(instance))]
    transaction.on_commit(partial(discard, *names), robust=True)
