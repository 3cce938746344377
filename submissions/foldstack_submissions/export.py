"""Writing what users download. Ids and labels come out as typed, and floats read back to the same bits."""

from collections.abc import Iterable, Mapping, Sequence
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
from .layout import Content, Layout, Sample
from .names import Side
from .wording import join_names

Columns = dict[str, pa.Array | Column | Array]
DEFAULT_RANKS = 3


def write_submission(layout: Layout, decisions: Array, file: IO[bytes]) -> None:
    """Test predictions, shaped and ordered like the host's sample submission where there is one."""
    ids, shape = _test_ids(layout), submission_shape(layout)
    if shape.order is not None:
        ids, decisions = ids.take(shape.order), np.asarray(decisions)[shape.order]
    write_csv(_fill(layout, shape, ids, decisions), file)


def write_predictions(layout: Layout, ids: Iterable[object], decisions: Array, file: IO[bytes]) -> None:
    """Predictions for new rows, in the columns of a submission."""
    column = ids if isinstance(ids, pa.Array | pa.ChunkedArray) else pa.array(map(str, ids), pa.string())
    write_csv(_fill(layout, submission_shape(layout), column, decisions), file)


def write_oof(layout: Layout, predictions: Array, file: IO[bytes]) -> None:
    """Values or probabilities for the training rows, in a form that can be submitted again."""
    shape = _plain_shape(layout, "classes" if layout.truth.task == "multiclass" else "value")
    write_csv(_fill(layout, shape, layout.train_ids, predictions), file)


def write_sample(layout: Layout, file: IO[bytes]) -> None:
    """A submission that predicts the training mean, or each class's share, for every test row."""
    truth = layout.truth
    multiclass = truth.task == "multiclass"
    constant = np.bincount(truth.y, minlength=truth.n_classes) / len(truth.y) if multiclass else truth.y.mean()
    write_submission(layout, np.broadcast_to(constant, (layout.n_test, *constant.shape)), file)


def write_folds(layout: Layout, file: IO[bytes]) -> None:
    folds = {f"fold_{at + 1}" if at else "fold": fold for at, fold in enumerate(layout.truth.folds.T)}
    write_csv({layout.id_column: layout.train_ids} | folds, file)


def write_matrix(layout: Layout, members: Mapping[str, Array], part: Side, file: IO[bytes]) -> None:
    """Parquet with the id and one column for each member, or `member_class` for each of its classes."""
    import pyarrow.parquet as pq

    columns: Columns = {layout.id_column: layout.train_ids if part == "oof" else _test_ids(layout)}
    for member, values in members.items():
        names = [member] if values.ndim == 1 else [f"{member}_{label}" for label in layout.classes]
        for name, column in zip(names, values.reshape(len(values), -1).T, strict=True):
            columns[unused_name(name, columns)] = pa.array(column)
    pq.write_table(pa.table(columns), file)


def write_csv(columns: Columns, file: IO[bytes]) -> None:
    table = pa.table({name: _writable(column) for name, column in columns.items()})
    text = [column for column in table.columns if cells.is_text(column)]
    # Arrow quotes all text or none, and most files need none.
    quote = any(pc.any(pc.match_substring_regex(column, '[",\r\n]')).as_py() for column in text)
    options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="needed" if quote else "none")
    file.write(f"{join_names(columns)}\n".encode())
    for batch in table.to_batches(max_chunksize=100_000):
        block = pa.BufferOutputStream()
        pyarrow.csv.write_csv(batch, block, options)
        file.write(block.getvalue().to_pybytes())


def submission_shape(layout: Layout) -> Sample:
    if layout.sample:
        return layout.sample
    if layout.metric.needs == "labels":
        return _plain_shape(layout, "label")
    return _plain_shape(layout, "classes" if layout.truth.task == "multiclass" else "value")


def unused_name(name: str, taken: Iterable[str]) -> str:
    while name in taken:
        name += "_"
    return name


def rank_count(layout: Layout) -> int:
    """How many labels a ranked prediction lists: the k of MAP@k."""
    _, _, k = layout.metric.name.partition("@")
    return min(int(k or DEFAULT_RANKS), len(layout.classes))


def _plain_shape(layout: Layout, content: Content) -> Sample:
    columns = layout.classes if content == "classes" else [layout.target_column]
    id_column = unused_name(layout.id_column, columns)
    return Sample([id_column, *columns], id_column, content, columns)


def _test_ids(layout: Layout) -> pa.StringArray:
    if layout.test_ids is None:
        raise Refusal.of("no_test_rows", "This competition has no test rows, so there is no such file.")
    return layout.test_ids


def _fill(layout: Layout, shape: Sample, ids: pa.Array | Column, predictions: Array) -> Columns:
    values = _contents(layout, shape.content, np.asarray(predictions, np.float64))
    columns = dict(zip(shape.columns, values, strict=True))
    return {name: ids if name == shape.id_column else columns[name] for name in shape.header}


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
