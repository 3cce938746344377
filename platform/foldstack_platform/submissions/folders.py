"""A folder from the upload form, packed as the zip that a bulk upload takes. static/folder.js sends it."""

import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from django.conf import settings
from django.core.files import File
from pydantic import Field, TypeAdapter, ValidationError

from foldstack_platform.files.storage import COPY_BYTES
from foldstack_stacking.problems import Refusal
from foldstack_submissions import limits

# Each file's path, from the folder's own name on, and its size.
Listing = list[tuple[Annotated[str, Field(min_length=1, max_length=1000)], Annotated[int, Field(ge=0)]]]
# Compressing is slow, and the zip is deleted once it is split. So only a folder near the limit of one file is.
COMPRESSED_FROM = 0.9 * limits.MAX_FILE_BYTES


@contextmanager
def packed_folder(contents: File, listing: str) -> Iterator[File]:
    """`contents` holds the files end to end, in the order of `listing`, which is JSON."""
    entries = _read_listing(listing, contents.size)
    name = entries[0][0].partition("/")[0][:200]
    limits.check_entries(name, len(entries))
    limits.check_unpacked_size(name, contents.size)
    method = zipfile.ZIP_DEFLATED if contents.size > COMPRESSED_FROM else zipfile.ZIP_STORED
    with tempfile.TemporaryFile(dir=settings.FILE_UPLOAD_TEMP_DIR) as packed:
        with zipfile.ZipFile(packed, "w", method, compresslevel=1) as archive:
            for path, size in entries:
                with archive.open(path, "w", force_zip64=True) as entry:
                    for start in range(0, size, COPY_BYTES):
                        entry.write(contents.read(min(COPY_BYTES, size - start)))
        packed.seek(0)
        yield File(packed, f"{name}.zip")


def _read_listing(listing: str, size: int) -> Listing:
    try:
        entries = TypeAdapter(Listing).validate_json(listing)
    except ValidationError:
        entries = []
    if not entries or sum(own for _, own in entries) != size:
        raise Refusal.of("bad_folder", "The folder did not arrive whole. Choose it again, or send it as a zip.")
    return entries
