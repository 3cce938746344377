"""Stored files on this machine's disk, and stored arrays in its memory.

A file in a local store is read where it lies. Any other is copied into a bounded cache.
"""

import contextlib
import math
import os
import tempfile
import time
import weakref
from collections import deque
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np
from django.conf import settings
from django.core.files.storage import FileSystemStorage
from django.db.models.fields.files import FieldFile

from foldstack_platform.files.backends import flush_to_disk, store
from foldstack_platform.files.storage import COMPRESSED, cache_path, copy_out, scratch_folder, store_written
from foldstack_stacking.truth import Array, Predictions

# A file asked for this recently may not have been opened yet.
IN_USE_SECONDS = 60
# Trimming looks at every file, so a process does it each time that it has added this share of the limit.
TRIM_EVERY = 0.01
PLAIN, DECIMALS = ".npy", ".parquet"
# Below this size, the headers of the compact form would take what it saves.
SMALLEST_COMPACTED = 16_000
# Every upload is screened against up to a hundred members' arrays, so small ones stay decoded: 128 MB at most.
SMALL_BYTES, SMALL_KEPT = 1 << 19, 256

_added_since_trim = math.inf
_recent: deque[Array] = deque(maxlen=SMALL_KEPT)
_in_use: weakref.WeakValueDictionary[Path, Array] = weakref.WeakValueDictionary()


def is_read_in_place(name: str) -> bool:
    return isinstance(store, FileSystemStorage) and not name.endswith(COMPRESSED)


def local_copy(file: FieldFile) -> Path:
    name = str(file.name)
    if is_read_in_place(name):
        return Path(store.path(name))
    path = cache_path(name)
    try:
        os.utime(path)
    except FileNotFoundError:
        _fetch(name, path)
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
    """`load_array` gives back the same bits."""
    from foldstack_platform.files.decimals import find_denominators, write_decimals  # as it loads Arrow

    if array is None:
        return ""
    array = np.ascontiguousarray(array)
    if array.nbytes >= SMALLEST_COMPACTED and (denominators := find_denominators(array)):
        return store_written(partial(write_decimals, array, denominators), DECIMALS)
    return store_written(partial(_write_array, array), PLAIN)


def _write_array(array: Array, file: BinaryIO) -> None:
    """As np.save does, which would report a full disk without its errno."""
    np.lib.format.write_array_header_1_0(file, np.lib.format.header_data_from_array_1_0(array))
    file.write(array.data)


def load_array(file: FieldFile) -> Array:
    """Read-only. Unless it is small it is memory-mapped, so that a refit's members need not fit in memory."""
    path = local_copy(file)
    if path.suffix != DECIMALS:
        return np.asarray(np.load(path, mmap_mode="r"))
    array = _in_use.get(path)
    if array is None:
        array = _in_use[path] = _decode(path)
    return array


def _decode(path: Path) -> Array:
    from foldstack_platform.files.decimals import read_decimals

    shape, blocks = read_decimals(path)
    if 8 * math.prod(shape) <= SMALL_BYTES:
        array = np.frombuffer(b"".join(blocks)).reshape(shape)
        _recent.append(array)
        return array
    # The file has no name, so its room is free again as soon as the array is let go.
    with tempfile.TemporaryFile(dir=settings.FILE_UPLOAD_TEMP_DIR) as file:
        file.writelines(blocks)
        file.flush()
        return np.asarray(np.memmap(file, np.float64, "r", shape=shape))


def load_predictions(oof: FieldFile, test: FieldFile) -> Predictions:
    return Predictions(load_array(oof), load_array(test) if test else None)
