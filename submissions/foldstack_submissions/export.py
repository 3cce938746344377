"""Writing what users download. Ids and labels come out as typed, and floats read back to the same bits."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from foldstack_stacking.formulas import decide
from foldstack_stacking.problems import Refusal
from foldstack_stacking.truth import Array

from . import cells
from .cells import Column
from .ids import IdIndex
from .layout import Content, Layout, Sample
from .names import Side
from .wording import join_names

Columns = dict[str, pa.Array | Column | Array]
Ids = Mapping[str, pa.Array | Column]
DEFAULT_RANKS = 3
# Files are made a block of rows at a time, so that memory does not grow with them: about 20 MB of text,
# or 64 MB of numbers for Parquet, which reads slowly in smaller groups.
CSV_BLOCK_CELLS = 1_000_000
PARQUET_BLOCK_CELLS = 8_000_000


def submission_csv(layout: Layout, decisions: Array) -> Iterator[bytes]:
    """Test predictions, shaped and ordered like the host's sample submission where there is one."""
    return _predictions_csv(layout, submission_shape(layout), _test_index(layout).columns, decisions)


def oof_csv(layout: Layout, predictions: Array) -> Iterator[bytes]:
    """Values or probabilities for the training rows, in a form that can be submitted again."""
    return _values_csv(layout, layout.train_index, predictions)


def probabilities_csv(layout: Layout, predictions: Array) -> Iterator[bytes]:
    """The same for the test rows, whose submission may hold only labels."""
    return _values_csv(layout, _test_index(layout), predictions)


def sample_csv(layout: Layout) -> Iterator[bytes]:
    """A submission that predicts the training mean, or each class's share, for every test row."""
    truth = layout.truth
    multiclass = truth.task == "multiclass"
    constant = np.bincount(truth.y, minlength=truth.n_classes) / len(truth.y) if multiclass else truth.y.mean()
    return submission_csv(layout, np.broadcast_to(constant, (layout.n_test, *constant.shape)))


def folds_csv(layout: Layout) -> Iterator[bytes]:
    columns: Columns = dict(layout.train_index.columns)
    for at, fold in enumerate(layout.truth.folds.T):
        columns[unused_name(f"fold_{at + 1}" if at else "fold", columns)] = fold
    return table_csv(columns)


def table_csv(columns: Columns) -> Iterator[bytes]:
    table = _as_table(columns)
    blocks = (table[rows] for rows in _blocks(table.num_rows, table.num_columns, CSV_BLOCK_CELLS))
    return _csv(list(columns), blocks, _needs_quotes(table.columns))


def write_submission(layout: Layout, decisions: Array, file: IO[bytes]) -> None:
    file.writelines(submission_csv(layout, decisions))


def write_oof(layout: Layout, predictions: Array, file: IO[bytes]) -> None:
    file.writelines(oof_csv(layout, predictions))


def write_csv(columns: Columns, file: IO[bytes]) -> None:
    file.writelines(table_csv(columns))


def write_predictions(layout: Layout, ids: Ids, decisions: Array, file: IO[bytes]) -> None:
    """Predictions for new rows, in the columns of a submission."""
    shape = replace(submission_shape(layout), order=None)
    if list(ids) != layout.id_columns("test"):
        shape = _with_ids(list(ids), shape.content, shape.columns)
    file.writelines(_predictions_csv(layout, shape, ids, decisions))


def write_matrix(layout: Layout, members: Mapping[str, Array], part: Side, file: IO[bytes]) -> None:
    """Parquet with the id and one column for each member, or `member_class` for each of its classes."""
    import pyarrow.parquet as pq

    index = layout.train_index if part == "oof" else _test_index(layout)
    columns: Columns = dict(index.columns)
    for member, values in members.items():
        names = [member] if values.ndim == 1 else [f"{member}_{label}" for label in layout.classes]
        for name, column in zip(names, values.reshape(len(values), -1).T, strict=True):
            columns[unused_name(name, columns)] = column

    def block(rows: slice) -> pa.Table:
        return pa.table({name: column[rows] for name, column in columns.items()})

    with pq.ParquetWriter(file, block(slice(0)).schema) as writer:
        for rows in _blocks(len(index), len(columns), PARQUET_BLOCK_CELLS):
            writer.write_table(block(rows))


def submission_shape(layout: Layout) -> Sample:
    if layout.sample:
        return layout.sample
    content = "label" if layout.metric.needs == "labels" else _values_content(layout)
    return _plain_shape(layout, layout.id_columns("test"), content)


def unused_name(name: str, taken: Iterable[str]) -> str:
    while name in taken:
        name += "_"
    return name


def rank_count(layout: Layout) -> int:
    """How many labels a ranked prediction lists: the k of MAP@k."""
    _, _, k = layout.metric.name.partition("@")
    return min(int(k or DEFAULT_RANKS), len(layout.classes))


def _values_content(layout: Layout) -> Content:
    return "classes" if layout.truth.task == "multiclass" else "value"


def _plain_shape(layout: Layout, id_columns: list[str], content: Content) -> Sample:
    return _with_ids(id_columns, content, layout.classes if content == "classes" else [layout.target_column])


def _with_ids(id_columns: list[str], content: Content, columns: list[str]) -> Sample:
    id_columns = [unused_name(name, columns) for name in id_columns]
    return Sample([*id_columns, *columns], id_columns, content, columns)


def _test_index(layout: Layout) -> IdIndex:
    if layout.test_index is None:
        raise Refusal.of("no_test_rows", "This competition has no test rows, so there is no such file.")
    return layout.test_index


def _values_csv(layout: Layout, index: IdIndex, predictions: Array) -> Iterator[bytes]:
    shape = _plain_shape(layout, index.names, _values_content(layout))
    return _predictions_csv(layout, shape, index.columns, predictions)


def _predictions_csv(layout: Layout, shape: Sample, ids: Ids, predictions: Array) -> Iterator[bytes]:
    predictions = np.asarray(predictions)
    shown_ids = dict(zip(shape.id_columns, ids.values(), strict=False))  # a sample may show none

    def block(lines: slice) -> pa.Table:
        rows = lines if shape.order is None else shape.order[lines]
        values = _contents(layout, shape.content, predictions[rows].astype(np.float64, copy=False))
        columns = {name: ids[rows] if isinstance(rows, slice) else ids.take(rows) for name, ids in shown_ids.items()}
        columns |= zip(shape.columns, values, strict=True)
        return _as_table({name: columns[name] for name in shape.header})

    labels = [cells.text_column(layout.classes)] if shape.content in ("label", "ranking") else []
    blocks = map(block, _blocks(len(predictions), len(shown_ids) + predictions[:1].size, CSV_BLOCK_CELLS))
    return _csv(shape.header, blocks, _needs_quotes([*shown_ids.values(), *labels]))


def _blocks(n_rows: int, width: int, block_cells: int) -> Iterator[slice]:
    step = max(1, block_cells // width)
    return (slice(start, start + step) for start in range(0, n_rows, step))


def _needs_quotes(columns: Iterable[pa.Array | Column]) -> bool:
    """Arrow quotes all text or none, and most files need none."""
    texts = (text for column in columns if cells.is_text(column) for text in cell_bytes(column))
    return any(special in text for text in texts for special in (b'"', b",", b"\r", b"\n"))


def cell_bytes(column: pa.Array | Column) -> Iterator[bytes]:
    """The text of the cells, run together. A search in it is many times quicker than one in each cell."""
    for chunk in column.chunks if isinstance(column, pa.ChunkedArray) else [column]:
        _, offsets, text = chunk.buffers()
        if len(chunk) and text is not None:
            start, end = np.frombuffer(offsets, np.int32, len(chunk) + 1, 4 * chunk.offset)[[0, -1]]
            yield text[start:end].to_pybytes()


def _csv(header: list[str], blocks: Iterable[pa.Table], quote: bool) -> Iterator[bytes]:
    options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="needed" if quote else "none")
    yield f"{join_names(header)}\n".encode()
    for block in blocks:
        lines = pa.BufferOutputStream()
        pyarrow.csv.write_csv(block, lines, options)
        yield lines.getvalue().to_pybytes()


def _as_table(columns: Columns) -> pa.Table:
    return pa.table({name: _writable(column) for name, column in columns.items()})


def _contents(layout: Layout, content: Content, values: Array) -> Sequence[pa.Array | Array]:
    labels = pa.array(layout.classes, pa.string())
    if content == "label":
        return [labels.take(decide(values).astype(np.intp))]
    if content == "ranking":
        ranked = np.argsort(-values, axis=1, kind="stable")[:, : rank_count(layout)]
        return [pc.binary_join_element_wise(*(labels.take(place) for place in ranked.T), " ")]
    if content == "classes":
        return [1 - values, values] if values.ndim == 1 else list(values.T)
    return [values]


def _writable(column: pa.Array | Column | Array) -> pa.Array | Column:
    if isinstance(column, np.ndarray):
        return pa.array(column, from_pandas=True)
    return cells.as_text(column) if pa.types.is_boolean(column.type) else column
