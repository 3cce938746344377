"""Each machine's bounded cache of stored files, from which arrays are memory-mapped."""

import contextlib
import math
import os
import time
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np
from django.conf import settings
from django.db.models.fields.files import FieldFile

from foldstack_platform.files.backends import flush_to_disk
from foldstack_platform.files.storage import cache_path, copy_out, scratch_folder, store_written
from foldstack_stacking.truth import Array, Predictions

# A file asked for this recently may not have been opened yet.
IN_USE_SECONDS = 60
# Trimming looks at every file, so a process does it each time that it has added this share of the limit.
TRIM_EVERY = 0.01

_added_since_trim = math.inf


def local_copy(file: FieldFile) -> Path:
    path = cache_path(str(file.name))
    try:
        os.utime(path)
    except FileNotFoundError:
        _fetch(str(file.name), path)
    return path


def _fetch(name: str, path: Path) -> None:
    global _added_since_trim
    with scratch_folder() as folder:
        copy = copy_out(name, folder / "copy")
        flush_to_disk(copy)  # or a power cut could leave an empty copy, to be trusted ever after
        _added_since_trim += copy.stat().st_size
        copy.replace(path)
    if _added_since_trim > TRIM_EVERY * settings.CACHE_BYTES:
        _added_since_trim = 0
        trim_cache()


def trim_cache() -> None:
    """Drop the files used longest ago until the cache fits. Arrays that are mapped stay readable."""
    files = []
    for entry in os.scandir(settings.HOME / "cache"):
        with contextlib.suppress(FileNotFoundError):
            files.append((entry.stat().st_mtime, entry.stat().st_size, entry.path))
    excess = sum(size for _, size, _ in files) - settings.CACHE_BYTES
    for used, size, path in sorted(files):
        if excess <= 0 or used > time.time() - IN_USE_SECONDS:
            return
        Path(path).unlink(missing_ok=True)
        excess -= size


def store_array(array: Array | None) -> str:
    return "" if array is None else store_written(partial(_write_array, np.ascontiguousarray(array)))


def _write_array(array: Array, file: BinaryIO) -> None:
    """As np.save does, which would report a full disk without its errno."""
    np.lib.format.write_array_header_1_0(file, np.lib.format.header_data_from_array_1_0(array))
    file.write(array.data)


def load_array(file: FieldFile) -> Array:
    return np.asarray(np.load(local_copy(file), mmap_mode="r"))


def load_predictions(oof: FieldFile, test: FieldFile) -> Predictions:
    return Predictions(load_array(oof), load_array(test) if test else None)
