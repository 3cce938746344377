"""Parquet, Feather and Arrow streams."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from foldstack_stacking.problems import Refusal

from .. import limits
from ..cells import Column
from ..wording import quoted
from .arrow_types import is_list, plain_values, unpacked_size, unwrapped, without_pandas_types
from .base import Hints, Source, Table, named_columns, spread


def read_parquet(source: Source, hints: Hints) -> Table:
    import pyarrow.parquet as pq

    with _opening(source.name):
        metadata = pq.read_metadata(source.path)
    limits.check_shape(source.name, metadata.num_rows, metadata.num_columns)
    groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
    limits.check_unpacked_size(source.name, sum(group.total_byte_size for group in groups))
    values = sum(group.column(at).num_values for group in groups for at in range(group.num_columns))
    limits.check_shape(source.name, metadata.num_rows, values // max(metadata.num_rows, 1))
    # Text stays a dictionary until its size is known: one long value repeated takes no room in the file.
    text = [column.path for column in metadata.schema if column.physical_type == "BYTE_ARRAY"]
    with _opening(source.name):
        file = pq.ParquetFile(source.path, read_dictionary=text)
    with file:
        return _from_arrow(source.name, file.read(), "Parquet")


def read_feather(source: Source, hints: Hints) -> Table:
    import pyarrow.dataset as ds

    with pa.OSFile(str(source.path)) as file:
        with _opening(source.name):
            dataset = ds.dataset(source.path, format="feather")
            limits.check_shape(source.name, dataset.count_rows(), len(dataset.schema))
            reader = pa.ipc.open_file(file)
        batches = map(reader.get_batch, range(reader.num_record_batches))
        return _from_batches(source.name, batches, reader.schema, "Feather")


def read_arrow_stream(source: Source, hints: Hints) -> Table:
    """Feather without its index, as Polars' write_ipc_stream and the datasets library save it."""
    with pa.OSFile(str(source.path)) as file:
        with _opening(source.name):
            reader = pa.ipc.open_stream(file)
        return _from_batches(source.name, reader, reader.schema, "Arrow")


def _from_batches(name: str, batches: Iterable[pa.RecordBatch], schema: pa.Schema, format: str) -> Table:
    kept, rows, size = [], 0, 0
    for batch in batches:
        kept.append(batch)
        rows, size = rows + batch.num_rows, size + batch.get_total_buffer_size()
        limits.check_shape(name, rows, len(schema))
        limits.check_unpacked_size(name, size)
    return _from_arrow(name, pa.Table.from_batches(kept, schema), format)


def _from_arrow(name: str, arrow: pa.Table, format: str) -> Table:
    arrow.validate(full=True)
    limits.check_unpacked_size(name, sum(unpacked_size(chunk) for column in arrow.columns for chunk in column.chunks))
    columns = _range_index(arrow)
    for field, (key, column) in zip(
        arrow.schema, named_columns(arrow.column_names, arrow.columns).items(), strict=True
    ):
        columns |= _flat_columns(name, key, _each_chunk(partial(unwrapped, field=field), column))
    return Table(name, columns, format)


@contextmanager
def _opening(name: str) -> Iterator[None]:
    """Around whatever reads a file's schema."""
    try:
        with without_pandas_types():
            yield
    except pa.ArrowNotImplementedError as error:
        message = f"{name} has a column of a type that is not read here, such as Int128. Cast it to Int64 or text."
        raise Refusal.of("unknown_column_type", message) from error


def _range_index(arrow: pa.Table) -> dict[str, Column]:
    """pandas stores an index of consecutive ids in the metadata alone."""
    for index in (arrow.schema.pandas_metadata or {}).get("index_columns", []):
        if isinstance(index, dict) and index.get("name"):
            ids = range(index["start"], index["stop"], index["step"])
            if len(ids) == arrow.num_rows:
                return {str(index["name"]): pa.chunked_array([pa.array(ids, pa.int64())])}
    return {}


def _each_chunk(convert: Callable[[pa.Array], pa.Array], column: Column) -> Column:
    return pa.chunked_array([convert(chunk) for chunk in column.chunks or [pa.nulls(0, column.type)]])


def _flat_columns(name: str, key: str, column: Column) -> dict[str, Column]:
    try:
        if pa.types.is_nested(column.type) and not pa.types.is_run_end_encoded(column.type):
            return spread(key, _unnest(name, key, column))
        return {key: _each_chunk(plain_values, column)}
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        message = (
            f"The column {quoted([key])} of {name} holds values that are not numbers, dates or text, such as raw "
            "bytes. Convert it, or leave it out."
        )
        raise Refusal.of("unknown_column_type", message) from error


def _unnest(name: str, key: str, column: Column) -> list[pa.Array]:
    """A column of equally long lists, such as class probabilities, becomes one column for each place."""
    lengths = pc.unique(pc.list_value_length(column)).to_pylist() if is_list(column.type) else []
    if len(lengths) != 1 or not lengths[0] or pa.types.is_nested(column.type.value_type):
        message = f"The column {quoted([key])} of {name} holds nested values. Flatten it, or leave it out."
        raise Refusal.of("nested_column", message)
    limits.check_shape(name, len(column), lengths[0])
    values = _each_chunk(lambda chunk: plain_values(chunk.flatten()), column).combine_chunks()
    return [values[at :: lengths[0]] for at in range(lengths[0])]
