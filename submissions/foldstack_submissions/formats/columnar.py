"""Parquet and Feather."""

import pyarrow as pa
import pyarrow.compute as pc

from foldstack_stacking.problems import Refusal

from .. import limits
from ..cells import Column
from ..wording import quoted
from .base import Hints, Source, Table, named_columns, spread


def read_parquet(source: Source, hints: Hints) -> Table:
    import pyarrow.parquet as pq

    metadata = pq.read_metadata(source.path)
    limits.check_shape(source.name, metadata.num_rows, metadata.num_columns)
    groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
    limits.check_unpacked_size(source.name, sum(group.total_byte_size for group in groups))
    values = sum(group.column(at).num_values for group in groups for at in range(group.num_columns))
    limits.check_shape(source.name, metadata.num_rows, values // max(metadata.num_rows, 1))
    # Text stays a dictionary until its size is known: one long value repeated takes no room in the file.
    text = [column.path for column in metadata.schema if column.physical_type == "BYTE_ARRAY"]
    with pq.ParquetFile(source.path, read_dictionary=text) as file:
        return _from_arrow(source.name, file.read(), "Parquet")


def read_feather(source: Source, hints: Hints) -> Table:
    import pyarrow.dataset as ds

    dataset = ds.dataset(source.path, format="feather")
    limits.check_shape(source.name, dataset.count_rows(), len(dataset.schema))
    batches, size = [], 0
    with pa.OSFile(str(source.path)) as file, pa.ipc.open_file(file) as reader:
        for number in range(reader.num_record_batches):
            batches.append(reader.get_batch(number))
            size += batches[-1].get_total_buffer_size()
            limits.check_unpacked_size(source.name, size)
        return _from_arrow(source.name, pa.Table.from_batches(batches, reader.schema), "Feather")


def _from_arrow(name: str, arrow: pa.Table, format: str) -> Table:
    arrow.validate(full=True)
    limits.check_unpacked_size(name, sum(map(_unpacked_size, arrow.columns)))
    columns = _range_index(arrow)
    for key, column in named_columns(arrow.column_names, arrow.columns).items():
        if pa.types.is_nested(column.type):
            columns |= spread(key, _unnest(name, key, column))
        else:
            columns[key] = _plain(column)
    return Table(name, columns, format)


def _unpacked_size(column: Column) -> int:
    if not pa.types.is_dictionary(column.type) or pa.types.is_primitive(column.type.value_type):
        return int(column.nbytes)
    lengths = (pc.binary_length(chunk.dictionary).take(chunk.indices) for chunk in column.chunks)
    return sum(pc.sum(part, min_count=0).as_py() for part in lengths)


def _range_index(arrow: pa.Table) -> dict[str, Column]:
    """pandas stores an index of consecutive ids in the metadata alone."""
    for index in (arrow.schema.pandas_metadata or {}).get("index_columns", []):
        if isinstance(index, dict) and index.get("name"):
            ids = range(index["start"], index["stop"], index["step"])
            if len(ids) == arrow.num_rows:
                return {str(index["name"]): pa.chunked_array([pa.array(ids, pa.int64())])}
    return {}


def _plain(column: Column) -> Column:
    """Reduce Arrow's many types to text, integers, float64, booleans and times."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    kind = column.type
    if pa.types.is_floating(kind):
        return column.cast(pa.float64())
    if pa.types.is_integer(kind) or pa.types.is_boolean(kind) or pa.types.is_timestamp(kind):
        return column
    return column.cast(pa.string())


def _unnest(name: str, key: str, column: Column) -> list[pa.Array]:
    """A column of equally long lists, such as class probabilities, becomes one column for each place."""
    is_list = isinstance(column.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType)
    lengths = pc.unique(pc.list_value_length(column)).to_pylist() if is_list else []
    if len(lengths) != 1 or not lengths[0] or pa.types.is_nested(column.type.value_type):
        message = f"The column {quoted([key])} of {name} holds nested values. Flatten it, or leave it out."
        raise Refusal.of("nested_column", message)
    limits.check_shape(name, len(column), lengths[0])
    return [_plain(pc.list_element(column, at)).combine_chunks() for at in range(lengths[0])]
