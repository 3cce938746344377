"""Arrays, Series and DataFrames, written as Parquet files to upload."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from foldstack.alignment import id_columns_of, is_default, locate, refuse_stale_index, with_id_as_columns
from foldstack.packing import Data, source_of
from foldstack_stacking.problems import Refusal
from foldstack_submissions.export import unused_name
from foldstack_submissions.labels import sort_labels
from foldstack_submissions.layout import Layout
from foldstack_submissions.names import Side
from foldstack_submissions.rows import find_id_columns, wanted_rows
from foldstack_submissions.tables import read_table


def as_table(data: Data, name: str) -> pd.DataFrame:
    # Polars and Arrow tables would lose their column names, the id's too, on the way through NumPy.
    data = data.to_pandas() if hasattr(data, "to_pandas") else data
    if isinstance(data, pd.DataFrame | pd.Series):
        return data.to_frame(0) if isinstance(data, pd.Series) else data
    try:
        values = np.asarray(data)
        if values.ndim in (1, 2):
            return pd.DataFrame(values)
    except ValueError:
        pass
    message = f"Give {name} as a path, a DataFrame, a Series, or an array shaped (rows,) or (rows, columns)."
    raise Refusal.of("bad_array", f"{message} Average over folds, or put each fold's rows in their places, first.")


def ordered_like(data: Data, rows: Data) -> Data:
    """Where two pandas objects share an index, which an upload drops, put the first in the second's order."""
    if not all(isinstance(part, pd.DataFrame | pd.Series) and part.index.is_unique for part in (data, rows)):
        return data
    same_rows = len(data) == len(rows) and data.index.isin(rows.index).all()
    return data.loc[rows.index] if same_rows and not is_default(data.index) else data


def write_table(data: Data, name: str, folder: Path) -> Path:
    """A table of data. An index is kept only if it has a name."""
    frame = data.to_frame() if isinstance(data, pd.Series) else as_table(data, name)
    named = [level for level in frame.index.names if level is not None and level not in frame.columns]
    return _write(frame.reset_index(named) if named else frame, folder / f"{name}.parquet")


def write_predictions(layout: Layout, data: Data, side: Side, options: Mapping[str, str], folder: Path) -> Path:
    names = layout.id_columns(side)
    frame = with_id_as_columns(_name_columns(as_table(data, side), layout, side), names)
    path = _write(frame, folder / f"{side}.parquet")
    if is_default(frame.index) or id_columns_of(frame, names):
        return path
    wanted = wanted_rows(layout, side)
    if find_id_columns(read_table(source_of(path)), wanted):
        return path
    alignment = locate(frame, wanted, side, options.get("rows"))
    if not alignment.columns:
        return path
    if side == "oof":
        refuse_stale_index(frame, alignment, layout.truth)
    ids = wanted.index.take(alignment.of_lines(np.arange(len(wanted.index)))).columns
    return _write(frame.assign(**{name: cells.to_numpy(zero_copy_only=False) for name, cells in ids.items()}), path)


def _name_columns(frame: pd.DataFrame, layout: Layout, side: Side) -> pd.DataFrame:
    """Unnamed class columns are in the sorted order of the labels, which is that of `predict_proba`."""
    if not is_default(frame.columns):
        return frame
    if frame.shape[1] == 1:
        return frame.set_axis([unused_name("prediction", [*layout.id_columns(side), *layout.feature_columns])], axis=1)
    return frame.set_axis(sort_labels(layout.classes), axis=1) if frame.shape[1] == len(layout.classes) else frame


def _write(frame: pd.DataFrame, path: Path) -> Path:
    mixed = {name: "string" for name, kind in frame.dtypes.items() if _is_mixed(frame[name], kind)}
    try:
        frame.astype(mixed).set_axis(list(map(str, frame.columns)), axis=1).to_parquet(path, index=False)
    except (ValueError, pa.ArrowException) as error:
        raise Refusal.of("bad_table", f"{path.stem} cannot be saved as a table: {error}") from None
    return path


def _is_mixed(column: pd.Series, kind: object) -> bool:
    """Such as numbers among text, which pandas allows and Parquet does not."""
    return pd.api.types.is_object_dtype(kind) and pd.api.types.infer_dtype(column) == "mixed-integer"
