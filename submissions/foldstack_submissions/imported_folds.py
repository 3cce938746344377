"""Folds, groups and times as a host's files give them."""

import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from foldstack_stacking.folds import MAX_FOLDS, MAX_REPEATS
from foldstack_stacking.problems import Problem, Refusal
from foldstack_stacking.truth import Array

from . import cells
from .dates import date_readings
from .labels import as_number, loose_label, sort_labels
from .tables import Table
from .values import read_numbers
from .wording import EXAMPLES, counted, examples, quoted


def read_folds(table: Table, names: Sequence[str]) -> Array:
    """Fold numbers from 0, shaped (rows, repeats). An empty or negative fold marks a row that is never scored."""
    if not names:
        raise Refusal.of("bad_folds", f"{table.name} has no column of folds. Add one named `fold`.")
    one_hot = _one_hot(table, names)
    folds = np.column_stack([_numbered(table, name) for name in names] if one_hot is None else [one_hot])
    scored = folds >= 0
    if folds.shape[1] > MAX_REPEATS or (scored != scored[:, :1]).any():
        message = (
            f"The columns {quoted(names)} of {table.name} are not repeats: there may be {MAX_REPEATS}, and all must "
            "score the same rows. Name the ones to use in `fold_columns`."
        )
        raise Refusal.of("bad_folds", message)
    if not scored.any():
        raise Refusal.of("bad_folds", f"{quoted(names)} in {table.name} is empty or negative in every row. Fill it in.")
    if (folds.min(axis=0) == folds.max(axis=0)).any():
        message = f"{table.name} puts every row in one fold. Use several, or mark a holdout's training rows -1."
        raise Refusal.of("bad_folds", message)
    return folds.astype(np.int32)


def _marks(table: Table, name: str) -> Array:
    """A column as numbers. Of two words, such as train and val, the rarer one is the mark."""
    if cells.looks_numeric(table.columns[name]):
        return np.nan_to_num(table.numbers(name).values)
    codes, distinct = cells.encode(table.columns[name])
    return codes == np.bincount(codes).argmin() if len(distinct) == 2 else codes


def _one_hot(table: Table, names: Sequence[str]) -> Array | None:
    if len(names) < 2:
        return None
    marks = np.column_stack([_marks(table, name) for name in names])
    if not np.isin(marks, (0, 1)).all() or marks.sum(axis=1).max() != 1:
        return None
    marks = marks[:, marks.any(axis=0)]
    return np.where(marks.any(axis=1), marks.argmax(axis=1), -1)


def _numbered(table: Table, name: str) -> Array:
    codes, distinct = cells.encode(table.columns[name])
    if len(distinct) > MAX_FOLDS + 1:
        message = (
            f"{quoted([name])} in {table.name} has {len(distinct):,} different values, and there may be "
            f"{MAX_FOLDS} folds. Name the column that holds the folds in `fold_columns`."
        )
        raise Refusal.of("bad_folds", message)
    labels = distinct.to_pylist()
    scored = [label for label in labels if label.lower() not in cells.MISSING and (as_number(label) or 0) >= 0]
    words = [label for label in scored if as_number(label) is None]
    if 0 < len(words) < len(scored) - 1:
        message = (
            f"{quoted([name])} in {table.name} has {quoted(words)} among its fold numbers. Give those rows a number."
        )
        raise Refusal.of("bad_folds", message)
    order = list(dict.fromkeys(map(loose_label, sorted(scored, key=_naturally) if words else sort_labels(scored))))
    return np.array([order.index(loose_label(label)) if label in scored else -1 for label in labels])[codes]


def _naturally(label: str) -> str:
    """Sorts fold2 before fold10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), label)


def require_whole_groups(folds: Array, table: Table, name: str, groups: Array) -> None:
    for fold in folds.T:
        some_fold = np.empty(groups.max() + 1, fold.dtype)
        some_fold[groups] = fold
        torn = np.flatnonzero(some_fold[groups] != fold)
        if len(torn):
            _, first = np.unique(groups[torn], return_index=True)
            shown = examples(table.text(name).take(torn[first[:EXAMPLES]]).to_pylist())
            message = (
                f"The folds split {counted(len(first), 'group')} of {quoted([name])}, such as {quoted(shown)}. "
                "Keep each group in one fold, or leave the folds out to have them made."
            )
            raise Refusal([Problem("group_split", message, len(first), shown)])


def in_time_order(folds: Array, times: Array | None) -> Array:
    """Imported folds as consecutive periods. The first has nothing earlier to train on, so it is never scored."""
    fold = folds[:, 0] - (folds.min() >= 0)
    spans = [(times[fold == at].min(), times[fold == at].max()) for at in np.unique(fold)] if times is not None else []
    if folds.shape[1] > 1 or any(earlier[1] > later[0] for earlier, later in pairwise(spans)):
        message = (
            "These folds are not one run of consecutive periods, so a model would be fitted on later rows. "
            "Number them in order of time, or leave them out to have them made."
        )
        raise Refusal.of("folds_not_in_time_order", message)
    return fold[:, None]


def read_times(table: Table, name: str) -> Array:
    """Each row's rank in time. Numbers and dates both serve."""
    column = table.columns[name]
    readings = [read_numbers(table, name)] if cells.looks_numeric(column) else date_readings(column)
    readings = [reading for reading in readings if not np.isnan(reading).any()]
    ranks = [np.unique(reading, return_inverse=True)[1] for reading in readings]
    where = f"{quoted([name])} in {table.name}, which starts {quoted(table.text(name)[:2].to_pylist())}"
    if not ranks:
        message = f"Not every row has a time under {where}. Give each a number, or a date written as 2024-01-31."
        raise Refusal.of("bad_times", message)
    if not np.array_equal(ranks[0], ranks[-1]):
        message = f"The dates under {where}, read day first or month first. Write them as 2024-01-31."
        raise Refusal.of("ambiguous_dates", message)
    return ranks[0]
