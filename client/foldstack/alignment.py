"""Which of a competition's rows each row of a DataFrame is, going by its id column or its index."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from foldstack_stacking.problems import Refusal
from foldstack_stacking.truth import Array, Truth
from foldstack_submissions.layout import Layout
from foldstack_submissions.names import Side, plain
from foldstack_submissions.rows import Alignment, Wanted, align, wanted_rows
from foldstack_submissions.tables import Table
from foldstack_submissions.wording import quoted

# Correlations by chance are about 1 / sqrt(rows), and this many times that is no chance.
BEYOND_CHANCE = 4


def every_row(layout: Layout, side: Side) -> Wanted:
    """Features, unlike predictions, are needed for the rows that are never scored too."""
    return replace(wanted_rows(layout, side), needed=None)


def with_id_as_columns(frame: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """Move the index levels that are named like the id into the columns, unless they are already there."""
    absent = [plain(name) for name in names if not id_columns_of(frame, [name])]
    levels = [level for level in frame.index.names if plain(str(level)) in absent]
    return frame.reset_index(levels) if levels else frame


def id_columns_of(frame: pd.DataFrame, names: Sequence[str]) -> list[object]:
    """The frame's labels for the id's columns, or none if it lacks any."""
    alike = {plain(str(label)): label for label in frame.columns[::-1]}
    found = [name if name in frame.columns else alike.get(plain(name)) for name in names]
    return [] if None in found else found


def is_default(index: pd.Index) -> bool:
    return index.equals(pd.RangeIndex(len(index)))


def locate(frame: pd.DataFrame, wanted: Wanted, name: str, prefer: str | None = None) -> Alignment:
    """Match by the id where there is one, else by an index of ids or of row numbers. Never guess."""
    names, index = wanted.index.names, frame.index
    frame = with_id_as_columns(frame, names)
    if labels := id_columns_of(frame, names):
        try:
            return align(_keys(name, {key: frame[label] for key, label in zip(names, labels, strict=True)}), wanted)
        except Refusal:
            if not all(key in wanted.not_ids for key in names):  # those that are features too may have been encoded
                raise
    alignment = align(_keys(name, {"index": index}), wanted, "position" if is_default(index) else prefer)
    counts_up = pd.api.types.is_integer_dtype(index) and index.is_unique and index.is_monotonic_increasing
    if not alignment.columns and not counts_up:
        raise Refusal.of(
            "unknown_index",
            f"The index of {name} holds neither this competition's ids nor its row numbers. Add the column "
            f"{quoted(names)}, or use .reset_index(drop=True) if the rows are in the competition's order.",
        )
    return alignment


def in_order(frame: pd.DataFrame, wanted: Wanted, name: str) -> pd.DataFrame:
    """Features for every row, put in the competition's order, without an id that is no feature."""
    rows = locate(frame, wanted, name).rows
    frame = frame.drop(columns=id_columns_of(frame, [key for key in wanted.index.names if key not in wanted.not_ids]))
    return (frame if rows is None else frame.iloc[np.argsort(rows)]).reset_index(drop=True)


def agreement(frame: pd.DataFrame, truth: Truth, rows: Array | None) -> float:
    """The largest correlation, either way, of the frame's numbers with the labels of `rows`, or of all in order."""
    y = truth.y if truth.task == "regression" else truth.y == np.bincount(truth.y).argmax()
    values = frame.select_dtypes("number").reset_index(drop=True)
    values = values.loc[:, values.nunique() > 1]
    return float(values.corrwith(pd.Series(y if rows is None else y[rows], dtype=float)).abs().max())


def refuse_stale_index(frame: pd.DataFrame, alignment: Alignment, truth: Truth) -> None:
    """An index left over from a shuffle before the competition was made looks just like its row numbers."""
    # Where the rows have no ids, their numbers are the ids.
    if not (alignment.by_number or alignment.wanted.index.numbered) or len(frame) != len(truth.y):
        return
    if agreement(frame, truth, None) > agreement(frame, truth, alignment.rows) + BEYOND_CHANCE / np.sqrt(len(frame)):
        raise Refusal.of(
            "stale_index",
            "The predictions fit the labels in the order given, and not in the order of their index. Use "
            f".reset_index(drop=True) on both oof and test, or add the column {quoted(alignment.wanted.index.names)}.",
        )


def _keys(name: str, keys: Mapping[str, pd.Index | pd.Series]) -> Table:
    columns = {key: pa.chunked_array([_as_arrow(values)]) for key, values in keys.items()}
    # The reader takes a lone column for the predictions, so the keys get company.
    filler = pa.chunked_array([np.full(len(next(iter(keys.values()))), 0.5)])
    return Table(name, columns | {"prediction": filler}, "a DataFrame")


def _as_arrow(keys: pd.Index | pd.Series) -> pa.Array:
    return pa.array(keys) if pd.api.types.is_integer_dtype(keys) else pa.array(list(map(str, keys)), pa.string())
