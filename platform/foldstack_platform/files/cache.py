"""Each machine's bounded cache of stored files, from which arrays are memory-mapped."""

import contextlib
import os
import time
from pathlib import Path

import numpy as np
from django.conf import settings
from django.db.models.fields.files import FieldFile

from foldstack_platform.files.storage import cache_path, copy_out, scratch_folder, store_written
from foldstack_stacking.truth import Array, Predictions

# A file asked for this recently may not have been opened yet.
IN_USE_SECONDS = 60


def local_copy(file: FieldFile) -> Path:
    path = cache_path(str(file.name))
    try:
        os.utime(path)
    except FileNotFoundError:
        with scratch_folder() as folder:
            copy_out(str(file.name), folder / "copy").replace(path)
        trim_cache()
    return path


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
    if array is None:
        return ""
    return store_written(lambda file: np.save(file, np.ascontiguousarray(array), allow_pickle=False))


def load_array(file: FieldFile) -> Array:
    return np.asarray(np.load(local_copy(file), mmap_mode="r"))


def load_predictions(oof: FieldFile, test: FieldFile) -> Predictions:
    return Predictions(load_array(oof), load_array(test) if test else None)
