"""Stored uploads as the reader wants them: on local disk, under the names their owners gave them."""

from pathlib import Path

from django.db.models.fields.files import FieldFile

from foldstack_platform.files.cache import is_read_in_place, local_copy
from foldstack_platform.files.storage import copy_out
from foldstack_submissions.tables import Source


def source_of(file: FieldFile, name: str, folder: Path) -> Source:
    stored = str(file.name)
    return Source(name, local_copy(file) if is_read_in_place(stored) else copy_out(stored, folder / Path(stored).name))


def optional_source(file: FieldFile, name: str, folder: Path) -> Source | None:
    return source_of(file, name, folder) if file else None
