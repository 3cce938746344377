"""Writing, reading and discarding stored files. A stored file never changes, and its name is never reused.

Uploads are kept compressed, which their name's suffix says. Every function here gives back the original bytes.
"""

import logging
import mimetypes
import re
import tempfile
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any, BinaryIO

from django.apps.registry import Apps
from django.conf import settings
from django.core.files import File
from django.db import models, transaction
from django.db.models.fields.files import FieldFile
from django.http import FileResponse, StreamingHttpResponse
from django.utils.http import content_disposition_header

from foldstack_platform.errors import TooLarge, found
from foldstack_platform.files.backends import store
from foldstack_platform.files.models import Hold
from foldstack_platform.outages import outage_behind
from foldstack_submissions.limits import MAX_FILE_BYTES

COPY_BYTES = 1 << 20
STORED_NAME = re.compile(r"[0-9a-f]{2}/[0-9a-f]{32}(\.[a-z]+)?")
COMPRESSED = ".zst"

log = logging.getLogger(__name__)


def _store(content: File, suffix: str = "") -> str:
    name = uuid.uuid4().hex
    return store.save(f"{name[:2]}/{name}{suffix}", content)


def store_upload(upload: File | None, *, compress: bool = True) -> str:
    """Keep an upload's original bytes. Call it outside any transaction."""
    if upload is None:
        return ""
    if upload.size > MAX_FILE_BYTES:
        raise TooLarge.of(
            "file_too_large",
            f"{upload.name} has {upload.size:,} bytes, and the limit is {MAX_FILE_BYTES:,}. "
            "Drop the columns that are not needed, or save it as Parquet.",
        )
    return _store_compressed(upload) if compress else _store(upload)


def store_original(path: Path) -> str:
    """Keep a user's file that is on disk already, such as one from an archive."""
    with path.open("rb") as file:
        return _store_compressed(File(file))


def _store_compressed(original: File) -> str:
    import pyarrow as pa  # on first use: it adds much to a web process that only shows pages

    frames = (pa.compress(chunk, "zstd") for chunk in original.chunks(COPY_BYTES))
    return store_written(lambda file: file.writelines(frames), COMPRESSED)


class _Draft(File):
    def temporary_file_path(self) -> str:
        """Django's local storage moves a file that has this method, where it would copy another."""
        return str(self.name)


def store_draft(path: Path, suffix: str = "") -> str:
    """Store a file from a scratch folder. It may be gone from there afterwards."""
    with path.open("rb") as file:
        return _store(_Draft(file), suffix)


def store_written(write: Callable[[BinaryIO], object], suffix: str = "") -> str:
    """Store what `write` puts into the file that it is given."""
    with scratch_folder() as folder:
        with (folder / "file").open("wb") as file:
            write(file)
        return store_draft(folder / "file", suffix)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(dir=settings.FILE_UPLOAD_TEMP_DIR) as folder:
        yield Path(folder)


def copy_out(name: str, path: Path) -> Path:
    if name.endswith(COMPRESSED):
        with path.open("wb") as file:
            file.writelines(_decompressed(store.stream(name)[0]))
    else:
        store.copy_to(name, path)
    return path


def _decompressed(stored: IO[bytes]) -> Iterator[bytes]:
    import pyarrow as pa

    with stored, pa.CompressedInputStream(pa.PythonFile(stored, "r"), "zstd") as original:
        yield from iter(partial(original.read, COPY_BYTES), b"")


@contextmanager
def open_stored(file: FieldFile) -> Iterator[BinaryIO]:
    with scratch_folder() as folder, copy_out(str(file.name), folder / "copy").open("rb") as opened:
        yield opened


def download(file: FieldFile, filename: str, content_type: str | None = None) -> StreamingHttpResponse:
    name = found(file.name or None, "file")
    stored, size = store.stream(name)
    if name.endswith(COMPRESSED):
        return download_streamed(_decompressed(stored), filename, content_type)
    response = FileResponse(stored, as_attachment=True, filename=filename, content_type=content_type)
    response["Content-Length"] = size
    return response


def download_upload(file: FieldFile, filename: str) -> StreamingHttpResponse:
    """A user's own file, whose name must not choose how a browser treats it."""
    return download(file, filename, "application/octet-stream")


def download_written(write: Callable[[BinaryIO], object], filename: str) -> FileResponse:
    file = tempfile.TemporaryFile(dir=settings.FILE_UPLOAD_TEMP_DIR)  # noqa: SIM115 - the response closes it
    write(file)
    file.seek(0)
    return FileResponse(file, as_attachment=True, filename=filename)


def download_streamed(chunks: Iterable[bytes], filename: str, content_type: str | None = None) -> StreamingHttpResponse:
    """A file that is made as it is sent. Whatever can be refused must be checked before: the status goes first."""
    response = StreamingHttpResponse(chunks, content_type=content_type or mimetypes.guess_type(filename)[0])
    response["Content-Disposition"] = content_disposition_header(True, filename) or ""
    return response


def cache_path(name: str) -> Path:
    return settings.HOME / "cache" / Path(name).name


def discard(*names: str | None) -> None:
    """During a backup or an outage the files stay, as orphans, until housekeeping finds them."""
    try:
        if any(names) and not Hold.in_force():
            for name in filter(None, names):
                store.delete(name)
                cache_path(name).unlink(missing_ok=True)
    except Exception as error:
        if not outage_behind(error):
            raise
        log.warning("Could not delete files just now: %s", error)


def file_fields(model: type[models.Model]) -> list[str]:
    return [field.name for field in model._meta.fields if isinstance(field, models.FileField)]


def names_in_use(models: Apps) -> set[str]:
    """Every stored file that a row of any app names."""
    columns = [(model, fields) for model in models.get_models() if (fields := file_fields(model))]
    return {
        name for model, fields in columns for row in model._base_manager.values_list(*fields) for name in row if name
    }


def discard_files_of(instance: models.Model, **_: Any) -> None:
    """A row's files go with it, once its deletion is certain. No two rows share a file."""
    names = [getattr(instance, field).name for field in file_fields(type(instance))]
    transaction.on_commit(partial(discard, *names), robust=True)
