"""Reducing Arrow's many column types to text, integers, float64, booleans and times."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foldstack_stacking.truth import Array

_REGISTRY_LOCK = threading.Lock()


@contextmanager
def without_pandas_types() -> Iterator[None]:
    """Open Arrow files inside this, so that intervals and periods arrive as they are stored.

    pandas registers both types with Arrow at its first use of Parquet. From then on Arrow cannot open a file with
    categories of either, which is what `pd.cut` makes.
    """
    with _REGISTRY_LOCK:
        kinds = _pandas_types()
        for kind in kinds:
            pa.unregister_extension_type(kind.extension_name)
        try:
            yield
        finally:
            for kind in kinds:
                pa.register_extension_type(kind)


@cache
def _pandas_types() -> list[pa.ExtensionType]:
    """Converting an array of each also makes pandas register them, if it has not yet."""
    import pandas as pd

    return [pa.array(values.array).type for values in (pd.interval_range(0, 1), pd.period_range("2000", periods=1))]


def unwrapped(array: pa.Array, field: pa.Field) -> pa.Array:
    """The values of an extension type: intervals and UUIDs as pandas prints them, and any other as it is stored."""
    metadata = field.metadata or {}
    if metadata.get(b"ARROW:extension:name") == b"pandas.interval":
        return _intervals_as_text(array, json.loads(metadata[b"ARROW:extension:metadata"])["closed"])
    if isinstance(array.type, pa.UuidType):
        return pa.array([value and str(value) for value in array.to_pylist()], pa.string())
    return array.storage if isinstance(array.type, pa.BaseExtensionType) else array


def _intervals_as_text(array: pa.Array, closed: str) -> pa.Array:
    if pa.types.is_dictionary(array.type):
        return _intervals_as_text(array.dictionary, closed).take(array.indices)
    import pandas as pd

    ends = [end.to_pandas(integer_object_nulls=True) for end in array.flatten()]
    texts = [
        None if pd.isna(left) else str(pd.Interval(left, right, closed)) for left, right in zip(*ends, strict=True)
    ]
    return pa.array(texts, pa.string())


def plain_values(array: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(array.type):
        return plain_values(array.dictionary).take(array.indices)
    if pa.types.is_run_end_encoded(array.type):
        return plain_values(pc.run_end_decode(array))
    kind = array.type
    if pa.types.is_floating(kind):
        return array.cast(pa.float64())
    if pa.types.is_integer(kind) or pa.types.is_boolean(kind) or pa.types.is_timestamp(kind):
        return array
    return array.cast(pa.string())


def unpacked_size(array: pa.Array) -> int:
    """About the bytes that its plain values take. Several types store a value once, however many rows hold it."""
    if pa.types.is_dictionary(array.type):
        return int(_value_sizes(array.dictionary)[array.indices.drop_null().to_numpy()].sum())
    if pa.types.is_run_end_encoded(array.type):
        return int(_value_sizes(array.values) @ np.diff(array.run_ends.to_numpy(), prepend=0))
    if isinstance(array.type, pa.BaseExtensionType):
        return unpacked_size(array.storage)
    if is_list(array.type):
        return unpacked_size(array.values)
    return int(_value_sizes(array).sum() if _is_view(array.type) else array.nbytes)


def is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def _is_view(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string_view(kind) or pa.types.is_binary_view(kind))


def _value_sizes(array: pa.Array) -> Array:
    if _is_view(array.type) and len(array):
        # Polars' text. Arrow has no length function for it, but each 16-byte view starts with its length.
        views = np.frombuffer(array.buffers()[1], np.uint32, 4 * len(array), 16 * array.offset)
        return np.where(array.is_valid().to_numpy(zero_copy_only=False), views[::4], 0).astype(np.int64)
    if array.type in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary()):
        return pc.binary_length(array).fill_null(0).to_numpy().astype(np.int64)
    return np.full(len(array), array.nbytes // max(len(array), 1))
