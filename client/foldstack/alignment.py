"""Which of a competition's rows each row of a DataFrame is, going by its id column or its index."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from foldstack_stacking.problems import Refusal
from foldstack_submissions.layout import Layout
from foldstack_submissions.names import Side, plain
from foldstack_submissions.predictions import wanted_rows
from foldstack_submissions.rows import Alignment, Wanted, align
from foldstack_submissions.tables import Table

# Correlations by chance are about 1 / sqrt(rows), and this many times that is no chance.
BEYOND_CHANCE = 4


def every_row(layout: Layout, side: Side) -> Wanted:
    """Features, unlike predictions, are needed for the rows that are never scored too."""
    return replace(wanted_rows(layout, side), needed=None)


def with_id_as_column(frame: pd.DataFrame, id_column: str) -> pd.DataFrame:
    """Move an index that is named like the id into the columns, unless the id is already there."""
    levels = [name for name in frame.index.names if plain(str(name)) == plain(id_column)]
    return frame.reset_index(levels[0]) if levels and id_column_of(frame, id_column) is None else frame


def id_column_of(frame: pd.DataFrame, id_column: str) -> object | None:
    if id_column in frame.columns:
        return id_column
    return next((name for name in frame.columns if plain(str(name)) == plain(id_column)), None)


def is_default(index: pd.Index) -> bool:
    return index.equals(pd.RangeIndex(len(index)))


def locate(frame: pd.DataFrame, wanted: Wanted, name: str, prefer: str | None = None) -> Alignment:
    """Match by the id where there is one, else by an index of ids or of row numbers. Never guess."""
    frame = with_id_as_column(frame, wanted.id_column)
    column = id_column_of(frame, wanted.id_column)
    if column is not None:
        return align(_keys(name, wanted.id_column, frame[column]), wanted)
    index = frame.index
    alignment = align(_keys(name, "index", index), wanted, "position" if is_default(index) else prefer)
    counts_up = pd.api.types.is_integer_dtype(index) and index.is_unique and index.is_monotonic_increasing
    if alignment.column is None and not counts_up:
        raise Refusal.of(
            "unknown_index",
            f"The index of {name} holds neither this competition's ids nor its row numbers. Add the column "
            f"'{wanted.id_column}', or use .reset_index(drop=True) if the rows are in the competition's order.",
        )
    return alignment


def in_order(frame: pd.DataFrame, wanted: Wanted, name: str) -> pd.DataFrame:
    """Features for every row, put in the competition's order, without the id."""
    rows = locate(frame, wanted, name).rows
    column = id_column_of(frame, wanted.id_column)
    frame = frame if column is None else frame.drop(columns=[column])
    return (frame if rows is None else frame.iloc[np.argsort(rows)]).reset_index(drop=True)


def refuse_stale_index(frame: pd.DataFrame, alignment: Alignment, layout: Layout) -> None:
    """An index left over from a shuffle before the competition was made looks just like its row numbers."""
    truth = layout.truth
    if not alignment.by_number or len(frame) != layout.n_train:
        return
    y = truth.y if truth.task == "regression" else truth.y == np.bincount(truth.y).argmax()
    values = frame.select_dtypes("number").reset_index(drop=True)
    values = values.loc[:, values.nunique() > 1]
    as_given, by_index = (
        values.corrwith(pd.Series(labels, dtype=float)).abs().max() for labels in (y, alignment.of_lines(y))
    )
    if as_given > by_index + BEYOND_CHANCE / np.sqrt(len(frame)):
        raise Refusal.of(
            "stale_index",
            "The predictions fit the labels in the order given, and not in the order of their index. Use "
            f".reset_index(drop=True) on both oof and test, or add the column '{layout.id_column}'.",
        )


def _keys(name: str, column: str, keys: pd.Index | pd.Series) -> Table:
    # The reader takes a lone column for the predictions, so the keys get company.
    whole = pd.api.types.is_integer_dtype(keys)
    values = pa.array(keys if whole else list(map(str, keys)), None if whole else pa.string())
    filler = pa.array(np.full(len(keys), 0.5))
    return Table(name, {column: pa.chunked_array([values]), "prediction": pa.chunked_array([filler])}, "a DataFrame")
