"""Matching a file's rows to a competition's: by id, by row number, or by position."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from foldstack_stacking.problems import Choice, Problem, Refusal
from foldstack_stacking.truth import Array

from . import cells
from .ids import IdIndex
from .names import is_id_name, is_index_name, plain
from .tables import Table
from .wording import EXAMPLES, counted, examples, quoted, refuse_if

ROW_OPTIONS = ("id", "position")
_MAX_ID_PLACES = 50


@dataclass(frozen=True, eq=False)
class Wanted:
    """The rows that a file must cover."""

    index: IdIndex
    id_column: str
    noun: str  # "training row" or "test row"
    needed: Array | None = None  # mask of the rows that may not be left out; None for all
    not_ids: Collection[str] = ()  # columns known to be something else

    @property
    def n_needed(self) -> int:
        return len(self.index) if self.needed is None else int(np.count_nonzero(self.needed))

    @property
    def counts(self) -> tuple[int, int]:
        return len(self.index), self.n_needed

    def name_rows(self, rows: Array) -> tuple[str, ...]:
        return examples(self.index.ids.take(rows[:EXAMPLES]).to_pylist())


@dataclass(frozen=True, eq=False)
class Alignment:
    wanted: Wanted
    rows: Array | None  # the competition's row for each line of the file; None where they are the same
    column: str | None = None  # None when read by position
    by_number: bool = False  # the column holds row numbers, not ids
    loose: bool = False

    def arrange(self, values: Array, gap: float = np.nan) -> Array:
        """The file's values in the competition's row order, with `gap` on the rows that it leaves out."""
        if self.rows is None:
            return values
        arranged = np.full((len(self.wanted.index), *values.shape[1:]), gap, values.dtype)
        arranged[self.rows] = values
        return arranged

    def of_lines(self, values: Array) -> Array:
        """Something known for each row of the competition, in the order of the file."""
        return values if self.rows is None else values[self.rows]

    def describe(self) -> str:
        if self.column is None:
            return f"read by position, in the order of the {self.wanted.noun}s"
        if self.by_number:
            return f"placed by the row numbers in {quoted([self.column])}"
        loosely = ", ignoring leading zeros and decimal points" if self.loose else ""
        return f"joined by id on {quoted([self.column])}{loosely}"


def align(table: Table, wanted: Wanted, prefer: str | None = None) -> Alignment:
    """Match the rows, or refuse. `prefer` settles an unnamed index that could be ids or row numbers."""
    column = find_id_column(table, wanted)
    if column is not None:
        return _by_id(table, column, wanted)
    for name in index_columns(table, wanted):
        if alignment := _by_index(table, name, wanted, prefer):
            return alignment
    return _by_position(table, wanted)


def matching_lines(table: Table, wanted: Wanted) -> tuple[Table, Alignment] | None:
    """Of a file whose ids do not fit, the first line of each id that does. None if there is no such fault."""
    name = find_id_column(table, wanted)
    rows = wanted.index.locate(table.columns[name])[0] if name else np.empty(0, np.intp)
    if name is None or rows.max() < 0 or not _id_problems(table, name, rows, wanted):
        return None
    rows, lines = np.unique(rows, return_index=True)
    rows, lines = rows[rows >= 0], lines[rows >= 0]
    needed = np.zeros(len(wanted.index), bool)
    needed[rows] = True if wanted.needed is None else wanted.needed[rows]
    columns = {key: column.take(lines) for key, column in table.columns.items()}
    kept = Table(table.name, columns, table.format, table.has_header, table.decimal)
    return (kept, Alignment(replace(wanted, needed=needed), rows, name)) if needed.any() else None


def index_columns(table: Table, wanted: Wanted) -> list[str]:
    """Columns that pandas or R added, or that are called `id` where the real id is called otherwise."""
    return [
        name
        for name in table.columns
        if (is_index_name(name) or plain(name) in ("id", "rowid"))
        and name not in wanted.not_ids
        and len(table.columns) > 1
        and could_be_ids(table, name)
    ]


def find_id_column(table: Table, wanted: Wanted) -> str | None:
    """The column named like the id, or else one that holds the ids."""
    named = table.find(wanted.id_column)
    if named is not None or len(table.columns) == 1:
        return named
    indexes = index_columns(table, wanted)
    others = [name for name in table.columns if name not in indexes and name not in wanted.not_ids]
    others = [name for name in others[:_MAX_ID_PLACES] if could_be_ids(table, name)]
    for name in sorted(others, key=lambda name: not is_id_name(name)):
        if share_found(table, name, wanted) > (0.5 if is_id_name(name) else 0.9):
            return name
    if any(share_found(table, name, wanted) > 0.5 for name in indexes):
        return None
    # Ids that match nothing are a fault to report. Reading such a file by position would hide it.
    return next((name for name in others if is_id_name(name) or _leads_with_text(table, name)), None)


def share_found(table: Table, name: str, wanted: Wanted) -> float:
    """How many different ids the column holds, as a share of its length."""
    rows, _ = wanted.index.locate(table.columns[name])
    return np.count_nonzero(np.bincount(rows + 1)[1:]) / table.n_rows


def could_be_ids(table: Table, name: str) -> bool:
    probe = cells.sample(table.columns[name])
    values = cells.parse_numbers(probe, table.decimal).values
    fractions = np.count_nonzero(values[np.isfinite(values)] % 1)
    if is_index_name(name) or is_id_name(name):
        return 2 * int(fractions) < len(probe)
    return not fractions and 2 * len(probe.unique()) > len(probe) + 1


def _leads_with_text(table: Table, name: str) -> bool:
    return name == next(iter(table.columns)) and not cells.looks_numeric(table.columns[name])


def _by_id(table: Table, name: str, wanted: Wanted) -> Alignment:
    if wanted.index.is_in_order(table.columns[name]):
        return Alignment(wanted, None, name)
    rows, loose = wanted.index.locate(table.columns[name])
    seen = np.zeros(len(wanted.index) + 1, bool)
    seen[rows] = True
    if seen[-1] or np.count_nonzero(seen) != len(rows) or len(rows) != len(wanted.index):
        refuse_if(_id_problems(table, name, rows, wanted))
    return Alignment(wanted, rows, name, loose=loose)


def _id_problems(table: Table, name: str, rows: Array, wanted: Wanted) -> list[Problem]:
    problems = []
    times = np.bincount(rows + 1, minlength=len(wanted.index) + 1)[1:]
    missing = np.flatnonzero(times == 0 if wanted.needed is None else (times == 0) & wanted.needed)
    if len(missing):
        shown = wanted.name_rows(missing)
        message = (
            f"{table.name} covers {wanted.n_needed - len(missing):,} of {counted(wanted.n_needed, wanted.noun)}"
            f" (missing ids: {quoted(shown)}). Give every one of them a row."
        )
        problems.append(Problem("missing_ids", message, len(missing), shown))
    if len(unknown := np.flatnonzero(rows < 0)):
        shown = examples(table.text(name).take(unknown[:EXAMPLES]).to_pylist())
        message = (
            f"{table.name} has {counted(len(unknown), 'id')} that no {wanted.noun} has, such as "
            f"{quoted(shown)}. Remove those rows, or copy the ids as text from the competition's files."
        )
        problems.append(Problem("unknown_ids", message, len(unknown), shown))
    if len(repeated := np.flatnonzero(times > 1)):
        shown = wanted.name_rows(repeated)
        message = (
            f"{table.name} repeats {counted(len(repeated), 'id')}, such as {quoted(shown)}. "
            "Keep one row for each id: the mean, if they are predictions from several repeats."
        )
        problems.append(Problem("repeated_ids", message, len(repeated), shown))
    return problems


def _by_index(table: Table, name: str, wanted: Wanted, prefer: str | None) -> Alignment | None:
    """An index may hold the ids or the row numbers. Where it is neither, it says nothing."""
    numbered = _as_row_numbers(table, name, wanted)
    if share_found(table, name, wanted) <= 0.5 or (numbered and prefer == "position"):
        return numbered
    try:
        joined = _by_id(table, name, wanted)
    except Refusal:
        if numbered or (_counts_up(table, name) and is_index_name(name)):
            return numbered
        raise
    everyone = np.arange(len(wanted.index))
    if not numbered or prefer == "id" or not is_index_name(name):
        return joined
    if np.array_equal(joined.of_lines(everyone), numbered.of_lines(everyone)):
        return joined
    message = (
        f"The column {quoted([name])} of {table.name} could hold ids or row numbers, and the two give "
        f"different orders. Name it {quoted([wanted.id_column])} if it holds ids, or leave it out."
    )
    choices = (Choice("It holds ids", "rows", "id"), Choice("It holds row numbers", "rows", "position"))
    raise Refusal([Problem("ambiguous_index", message, choices=choices)])


def _counts_up(table: Table, name: str) -> bool:
    values = table.numbers(name).values
    return values[0] in (0, 1) and np.array_equal(values, values[0] + np.arange(len(values)))


def _as_row_numbers(table: Table, name: str, wanted: Wanted) -> Alignment | None:
    if table.n_rows not in wanted.counts or not cells.looks_numeric(table.columns[name]):
        return None
    if _counts_up(table, name):
        return _by_position(table, wanted)
    values = table.numbers(name).values
    expected = _by_position(table, wanted).of_lines(np.arange(len(wanted.index)))
    for first in (0, 1):
        if np.array_equal(np.sort(values), expected + first):
            return Alignment(wanted, values.astype(np.intp) - first, name, by_number=True)
    return None


def _by_position(table: Table, wanted: Wanted) -> Alignment:
    if table.n_rows == len(wanted.index):
        return Alignment(wanted, None)
    if wanted.needed is not None and table.n_rows == wanted.n_needed:
        return Alignment(wanted, np.flatnonzero(wanted.needed))
    message = (
        f"{table.name} has {counted(table.n_rows, 'row')} and no {quoted([wanted.id_column])} column, but the "
        f"competition has {counted(len(wanted.index), wanted.noun)}. Give each one a row, or add the id column."
    )
    raise Refusal([Problem("wrong_row_count", message, abs(table.n_rows - len(wanted.index)))])


def read_ids(table: Table, name: str) -> pa.StringArray:
    """The ids that a host's file defines: present, and each used once."""
    text = table.text(name).combine_chunks()
    codes, distinct = cells.encode(pa.chunked_array([text]))
    problems = []
    blank = distinct.index("").as_py()
    if blank >= 0:
        lines = np.flatnonzero(codes == blank) + 1
        message = (
            f"{table.name} has no {quoted([name])} in {counted(len(lines), 'row')}, first in row "
            f"{lines[0]:,}. Give every row an id, and remove notes and totals."
        )
        problems.append(Problem("empty_ids", message, len(lines), examples(lines)))
    repeated = np.flatnonzero((np.bincount(codes) > 1) & (np.arange(len(distinct)) != blank))
    if len(repeated):
        shown = examples(distinct.take(repeated[:EXAMPLES]).to_pylist())
        message = (
            f"{table.name} repeats {counted(len(repeated), 'id')} in {quoted([name])}, such as "
            f"{quoted(shown)}. Make each id unique, or name another id column."
        )
        problems.append(Problem("repeated_ids", message, len(repeated), shown))
    refuse_if(problems)
    return text
