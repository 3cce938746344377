"""NumPy's .npy and .npz. Headers are checked first, so an object array is never unpickled."""

import math
from typing import IO

import numpy as np
import pyarrow as pa

from foldstack_stacking.problems import Refusal
from foldstack_stacking.truth import Array

from .. import limits
from ..cells import Column
from ..names import side_of
from ..wording import quoted
from .archives import open_zip, real_entries
from .base import Hints, Source, Table, spread

_CLASS_LISTS = ("classes", "classes_", "class_names", "columns")


def read_npy(source: Source, hints: Hints) -> Table:
    with source.path.open("rb") as file:
        array = _load(source.name, file, source.path.stat().st_size)
    if array.dtype.names:
        columns = _columns({field: array[field] for field in array.dtype.names}, source.name)
        return Table(source.name, columns, "a NumPy array")
    numbered = {str(at): pa.chunked_array([column]) for at, column in enumerate(_split(source.name, array))}
    return Table(source.name, numbered, "a NumPy array", has_header=False)


def read_npz(source: Source, hints: Hints) -> Table:
    """The arrays that cover the wanted rows are the columns. One file may hold both oof and test."""
    arrays = {}
    with open_zip(source) as archive:
        for entry in real_entries(archive):
            with archive.open(entry) as file:
                arrays[entry.filename.removesuffix(".npy")] = _load(source.name, file, entry.file_size)
    arrays = {key: array for key, array in arrays.items() if array.ndim}
    sides = frozenset(map(side_of, arrays))
    if hints.side and hints.side in sides:
        arrays = {key: array for key, array in arrays.items() if side_of(key) in (hints.side, None)}
    lengths = [len(array) for array in arrays.values()]
    n_rows = next((length for length in lengths if length in hints.rows), max(lengths, default=0))
    columns = _columns({key: array for key, array in arrays.items() if len(array) == n_rows}, source.name)
    for classes in (arrays[key] for key in _CLASS_LISTS if key in arrays):
        columns = _name_classes(columns, arrays, classes)
    return Table(source.name, columns, "NumPy arrays", sides=sides)


def _name_classes(columns: dict[str, Column], arrays: dict[str, Array], classes: Array) -> dict[str, Column]:
    renamed = {
        f"{key}_{at}": f"{key}_{label}"
        for key, array in arrays.items()
        if array.shape[1:] == classes.shape
        for at, label in enumerate(classes.astype(str))
    }
    return {renamed.get(name, name): column for name, column in columns.items()}


def _load(name: str, file: IO[bytes], size: int) -> Array:
    version = np.lib.format.read_magic(file)
    read = np.lib.format.read_array_header_1_0 if version == (1, 0) else np.lib.format.read_array_header_2_0
    shape, _, dtype = read(file)
    if dtype.hasobject:
        raise Refusal.of(
            "pickle_refused",
            f"{name} holds Python objects, which could run code, so it was not read. Convert it: "
            "np.save('oof.npy', np.load(path, allow_pickle=True).astype(float)), with astype(str) for ids.",
        )
    rows, columns = (shape[-1], 1) if shape[:-1] == (1,) else (math.prod(shape[:1]), math.prod(shape[1:]))
    limits.check_shape(name, rows, columns)
    if math.prod(shape) * dtype.itemsize > size:
        raise EOFError("The header promises more than the file holds.")
    file.seek(0)
    return np.lib.format.read_array(file, allow_pickle=False)


def _columns(arrays: dict[str, Array], name: str) -> dict[str, Column]:
    return {n: column for key, array in arrays.items() for n, column in spread(key, _split(name, array)).items()}


def _split(name: str, array: Array) -> list[pa.Array]:
    matrix = np.atleast_1d(array.squeeze())
    if matrix.ndim > 2 or matrix.dtype.kind not in "biufSUM":
        raise Refusal.of(
            "bad_array",
            f"{name} holds an array of shape {array.shape} and type {quoted([array.dtype])}. Save real "
            "numbers shaped (rows,) or (rows, classes), averaged over any folds or repeats.",
        )
    kind = matrix.dtype.kind
    native = np.float64 if kind == "f" else str if kind in "SM" else matrix.dtype.newbyteorder("=")
    return [pa.array(column.astype(native)) for column in (matrix.T if matrix.ndim == 2 else [matrix])]
