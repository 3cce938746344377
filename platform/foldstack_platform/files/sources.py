"""Stored uploads as the reader wants them: on local disk, under the names their owners gave them."""

from pathlib import Path

from django.db.models.fields.files import FieldFile

from foldstack_platform.files.storage import copy_out
from foldstack_submissions.tables import Source


def source_of(file: FieldFile, name: str, folder: Path) -> Source:
    return Source(name, copy_out(str(file.name), folder / Path(str(file.name)).name))


def optional_source(file: FieldFile, name: str, folder: Path) -> Source | None:
    return source_of(file, name, folder) if file else None
