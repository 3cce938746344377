"""Matching a file's rows to a competition's: by id, by row number, or by position."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foldstack_stacking.problems import Choice, Problem, Refusal
from foldstack_stacking.truth import Array

from . import cells
from .cells import Column
from .id_columns import could_be_ids, counts_up, has_fractions, is_nearly_unique, names_folds, numbers_in
from .ids import IdIndex, joined
from .layout import Layout
from .names import Side, is_fold_name, is_id_name, is_index_name, plain, words
from .tables import Table
from .wording import EXAMPLES, counted, examples, quoted, refuse_if

ROW_OPTIONS = ("id", "position")
_MAX_ID_PLACES = 50
# caret and tidymodels number the training rows from 1 under these names, whatever the ids are.
_ROW_NUMBER_NAMES = ("rowIndex", ".row")
# mlr3 and CatBoost write row numbers under these names, or the ids if they were given any.
_TOOL_INDEX_NAMES = ("rowids", "sampleid", "docid")
# A name such as class_id is not that of a row's id. Nor is `rank`, though ranks number the rows as ids do.
_NOT_OF_ROWS = {"class", "label", "target", "pred", "predicted", "prediction", "preds", "oof", "rank", "score"}


@dataclass(frozen=True, eq=False)
class Wanted:
    """The rows that a file must cover."""

    index: IdIndex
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
        return examples(self.index.take(rows[:EXAMPLES]).ids.to_pylist())


@dataclass(frozen=True, eq=False)
class Alignment:
    wanted: Wanted
    rows: Array | None  # the competition's row for each line of the file; None where they are the same
    columns: tuple[str, ...] = ()  # those that placed the rows; none when read by position
    by_number: bool = False  # the column holds row numbers, not ids
    loose: bool = False

    @property
    def by_position(self) -> bool:
        """Whether only the order of the lines placed the rows. An index that is in order may just count them."""
        return not self.columns or (self.rows is None and _is_counter_name(self.columns[0]))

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
        numbered = " (those have no ids, and were numbered from 0)" * self.wanted.index.numbered
        if not self.columns:
            return f"read by position, in the order of the {self.wanted.noun}s{numbered}"
        if self.by_number:
            return f"placed by the row numbers in {quoted(self.columns)}"
        loosely = ", ignoring how numbers, dates and accents are spelled" if self.loose else ""
        return f"joined by id on {quoted(self.columns)}{loosely}"


def wanted_rows(layout: Layout, side: Side) -> Wanted:
    not_ids = frozenset([*layout.feature_columns, layout.target_column])
    if side == "oof":
        scored = layout.truth.scored
        return Wanted(layout.train_index, "training row", None if scored.all() else scored, not_ids)
    if layout.test_index is None:
        raise Refusal.of("no_test_rows", "This competition has no test rows. Send the out-of-fold file alone.")
    return Wanted(layout.test_index, "test row", None, not_ids)


def align(table: Table, wanted: Wanted, prefer: str | None = None) -> Alignment:
    """Match the rows, or refuse. `prefer` settles a column that could be read as ids or by position."""
    if columns := find_id_columns(table, wanted):
        return _by_id_or_count(table, columns, wanted, prefer)
    if name := _row_number_column(table, wanted):
        return _by_row_numbers(table, name, wanted)
    # An index that only counts the lines says less than one that moves them.
    for name in sorted(index_columns(table, wanted), key=lambda name: _counts_lines(table, name)):
        if alignment := _by_index(table, name, wanted, prefer):
            return alignment
    return _by_position(table, wanted)


def matching_lines(table: Table, wanted: Wanted) -> tuple[Table, Alignment] | None:
    """Of a file whose ids do not fit, the first line of each id that does. None if there is no such fault."""
    names = find_id_columns(table, wanted)
    if not names:
        return None
    rows = _locate(table, names, wanted)[0]
    if rows.max() < 0 or not _id_problems(table, names, rows, wanted):
        return None
    rows, lines = np.unique(rows, return_index=True)
    rows, lines = rows[rows >= 0], lines[rows >= 0]
    needed = np.zeros(len(wanted.index), bool)
    needed[rows] = True if wanted.needed is None else wanted.needed[rows]
    return (take_rows(table, lines), Alignment(replace(wanted, needed=needed), rows, names)) if needed.any() else None


def take_rows(table: Table, lines: Array) -> Table:
    columns = {name: column.take(lines) for name, column in table.columns.items()}
    return Table(table.name, columns, table.format, table.has_header, table.decimal)


def key_columns(table: Table, alignment: Alignment) -> list[str]:
    """Every column that names rows, and so holds no prediction: ids, indexes, and other tables' ids."""
    wanted = alignment.wanted
    keys = [*alignment.columns, *index_columns(table, wanted)]
    if len(wanted.index.names) > 1:
        keys += filter(None, map(table.find, wanted.index.names))
    rest = [name for name in table.columns if name not in keys]
    foreign = [name for name in rest if _is_foreign_id(table, name, wanted)]
    # Alone, such a column may be the prediction after all.
    return list(dict.fromkeys(keys + (foreign if len(foreign) < len(rest) else [])))


def index_columns(table: Table, wanted: Wanted) -> list[str]:
    """Columns that pandas, R or a library added, or that are called `id` where the real id is called otherwise."""
    return [
        name
        for name in table.columns
        if (_is_counter_name(name) or plain(name) in ("id", "rowid"))
        and name not in wanted.not_ids
        and len(table.columns) > 1
        and could_be_ids(table, name)
        and not names_folds(table, name)
    ]


def find_id_columns(table: Table, wanted: Wanted) -> tuple[str, ...]:
    """The columns named like the id, or else one that holds ids. Empty where an index or the order must serve."""
    named = tuple(filter(None, map(table.find, wanted.index.names)))
    numbers = _row_number_column(table, wanted)
    # tidymodels calls its fold `id`.
    is_other = named and (numbers or names_folds(table, named[0])) and not _share_found(table, named, wanted)
    if len(named) == len(wanted.index.names) and not is_other:
        return named
    if numbers or len(table.columns) == 1:
        return ()
    indexes = index_columns(table, wanted)
    others = [name for name in table.columns if name not in (*indexes, *named) and name not in wanted.not_ids]
    others = [name for name in others if is_id_name(name) or _NOT_OF_ROWS.isdisjoint(words(name))]
    others = [name for name in others[:_MAX_ID_PLACES] if could_be_ids(table, name) and not names_folds(table, name)]
    for name in sorted(others, key=lambda name: not is_id_name(name)):
        if _share_found(table, [name], wanted) > (0.5 if is_id_name(name) else 0.9):
            return (name,)
    if any(_share_found(table, [name], wanted) > 0.5 for name in indexes):
        return ()
    # Ids that match nothing are a fault to report. Reading such a file by position would hide it.
    likely = [name for name in others if is_id_name(name) or _leads_with_text(table, name)]
    return tuple([name for name in likely if is_nearly_unique(table, name)][:1])


def ids_of_new_rows(table: Table, layout: Layout) -> dict[str, Column | pa.Array]:
    """The id columns of a table to predict: those of the test rows or of the training rows, or else row numbers."""
    for names in (layout.id_columns("test"), layout.id_columns("oof")):
        if all(table.find(name) is not None for name in names):
            return {name: table.text(table.require(name, "the id")) for name in names}
    names = layout.id_columns("test")
    return IdIndex.of_row_numbers(names[0] if len(names) == 1 else "id", table.n_rows).columns


def _is_counter_name(name: str) -> bool:
    return is_index_name(name) or plain(name) in _TOOL_INDEX_NAMES


def _is_foreign_id(table: Table, name: str, wanted: Wanted) -> bool:
    if not is_id_name(name) or is_fold_name(name) or name in wanted.not_ids or _NOT_OF_ROWS & set(words(name)):
        return False
    return not has_fractions(table, name) and not names_folds(table, name)


def _row_number_column(table: Table, wanted: Wanted) -> str | None:
    names = [name for name in _ROW_NUMBER_NAMES if name in table.columns and name not in wanted.not_ids]
    return next((name for name in names if numbers_in(table, name) is not None), None)


def _leads_with_text(table: Table, name: str) -> bool:
    return name == next(iter(table.columns)) and not cells.looks_numeric(table.columns[name])


def _is_sorted_text(table: Table, name: str) -> bool:
    text = table.text(name)
    return not cells.looks_numeric(text) and bool(pc.all(pc.less(text[:-1], text[1:])).as_py())


def _locate(table: Table, names: Sequence[str], wanted: Wanted) -> tuple[Array, bool]:
    if len(names) != len(wanted.index.names):
        return np.full(table.n_rows, -1), False
    return wanted.index.locate([table.columns[name] for name in names])


def _share_found(table: Table, names: Sequence[str], wanted: Wanted) -> float:
    """How many different ids the columns hold, as a share of their length."""
    return np.count_nonzero(np.bincount(_locate(table, names, wanted)[0] + 1)[1:]) / table.n_rows


def _by_id(table: Table, names: tuple[str, ...], wanted: Wanted) -> Alignment:
    if len(names) == len(wanted.index.names) and wanted.index.is_in_order([table.columns[name] for name in names]):
        return Alignment(wanted, None, names)
    rows, loose = _locate(table, names, wanted)
    _require_each_row_once(table, names, rows, wanted)
    return Alignment(wanted, rows, names, loose=loose)


def _by_id_or_count(table: Table, names: tuple[str, ...], wanted: Wanted, prefer: str | None) -> Alignment:
    """Where the competition has no ids, or none in one column, a contributor may have made up their own."""
    if not wanted.index.numbered and len(names) == len(wanted.index.names):
        return _by_id(table, names, wanted)
    try:
        return _by_id(table, names, wanted)
    except Refusal:
        if table.n_rows not in wanted.counts or not is_nearly_unique(table, names[0]):
            raise
        numbered = _as_row_numbers(table, names[0], wanted)
        # Names that are sorted as text (img1, img10, img2) are more likely a folder's listing than moved rows.
        if numbered and not _is_sorted_text(table, names[0]):
            return numbered
        if prefer == "position" or counts_up(numbers_in(table, names[0])):
            return _by_position(table, wanted)
        if _share_found(table, names, wanted) > 0.9:  # the competition's own numbers, with a few mistakes
            raise
    known = "no ids, and were numbered from 0" if wanted.index.numbered else f"the id {quoted(wanted.index.names)}"
    shown = examples(table.text(names[0])[:EXAMPLES].to_pylist())
    message = (
        f"{table.name} has ids such as {quoted(shown)} under {quoted(names)}, but the {wanted.noun}s have {known}. "
        "Use the ids in the competition's files or, if the lines are in the same order, read them by position."
    )
    choice = Choice("Read the rows by position", "rows", "position")
    raise Refusal([Problem("unknown_ids", message, table.n_rows, shown, (choice,))])


def _require_each_row_once(table: Table, names: Sequence[str], rows: Array, wanted: Wanted) -> None:
    seen = np.zeros(len(wanted.index) + 1, bool)
    seen[rows] = True
    if seen[-1] or np.count_nonzero(seen) != len(rows) or len(rows) != len(wanted.index):
        refuse_if(_id_problems(table, names, rows, wanted))


def _id_problems(table: Table, names: Sequence[str], rows: Array, wanted: Wanted) -> list[Problem]:
    problems = []
    numbered = f" The {wanted.noun}s have no ids of their own, and were numbered from 0." * wanted.index.numbered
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
        shown = examples(joined([table.text(name).take(unknown[:EXAMPLES]) for name in names]).to_pylist())
        message = (
            f"{table.name} has {counted(len(unknown), 'id')} that no {wanted.noun} has, such as {quoted(shown)}."
            f"{numbered} Remove those rows, or copy the ids as text from the competition's files."
        )
        problems.append(Problem("unknown_ids", message, len(unknown), shown))
    if len(repeated := np.flatnonzero(times > 1)):
        shown = wanted.name_rows(repeated)
        message = (
            f"{table.name} repeats {counted(len(repeated), 'id')}, such as {quoted(shown)}. Keep one row for each id: "
            "the mean, if they are predictions from several repeats, or the best, if from several settings."
        )
        problems.append(Problem("repeated_ids", message, len(repeated), shown))
    return problems


def _by_row_numbers(table: Table, name: str, wanted: Wanted) -> Alignment:
    """A column that is sure to hold row numbers. A fault in it is refused, and never read past by position."""
    if numbered := _as_row_numbers(table, name, wanted):
        return numbered
    numbers = numbers_in(table, name)
    assert numbers is not None
    count = len(wanted.index)
    if table.n_rows == count and (np.diff(numbers) > 0).all():  # these rows' numbers in a larger table
        return _by_position(table, wanted)
    rows = np.where((numbers >= 1) & (numbers <= count), numbers - 1, -1)
    _require_each_row_once(table, [name], rows, wanted)
    return Alignment(wanted, rows, (name,), by_number=True)


def _by_index(table: Table, name: str, wanted: Wanted, prefer: str | None) -> Alignment | None:
    """An index may hold the ids or the row numbers. Where it is neither, it says nothing."""
    numbered = _as_row_numbers(table, name, wanted)
    if plain(name) == "rowids" and not numbered and _share_found(table, [name], wanted) <= 0.5:
        return None if numbers_in(table, name) is None else _by_row_numbers(table, name, wanted)
    if _share_found(table, [name], wanted) <= 0.5 or (numbered and prefer == "position"):
        return numbered
    try:
        by_id = _by_id(table, (name,), wanted)
    except Refusal:
        if numbered or (_counts_lines(table, name) and is_index_name(name)):
            return numbered
        raise
    everyone = np.arange(len(wanted.index))
    if not numbered or prefer == "id" or not _is_counter_name(name):
        return by_id
    if np.array_equal(by_id.of_lines(everyone), numbered.of_lines(everyone)):
        return by_id
    message = (
        f"The column {quoted([name])} of {table.name} could hold ids or row numbers, and the two give "
        f"different orders. Name it {quoted(wanted.index.names)} if it holds ids, or leave it out."
    )
    choices = (Choice("It holds ids", "rows", "id"), Choice("It holds row numbers", "rows", "position"))
    raise Refusal([Problem("ambiguous_index", message, choices=choices)])


def _counts_lines(table: Table, name: str) -> bool:
    numbers = numbers_in(table, name)
    return numbers is not None and numbers[0] in (0, 1) and counts_up(numbers)


def _as_row_numbers(table: Table, name: str, wanted: Wanted) -> Alignment | None:
    """If the column numbers every row once, from 0 or from 1."""
    numbers = numbers_in(table, name) if table.n_rows in wanted.counts else None
    if numbers is None:
        return None
    if _counts_lines(table, name):
        return _by_position(table, wanted)
    expected = _in_line_order(table, wanted).of_lines(np.arange(len(wanted.index)))
    for first in (0, 1):
        if np.array_equal(np.sort(numbers), expected + first):
            return Alignment(wanted, numbers - first, (name,), by_number=True)
    return None


def _by_position(table: Table, wanted: Wanted) -> Alignment:
    alignment, index = _in_line_order(table, wanted), wanted.index
    # One of several id columns cannot place the rows, but it can show that they are in another order.
    for name in index.names if len(index.names) > 1 else ():
        found = table.find(name)
        if found and index.contradicts(name, table.columns[found], alignment.of_lines(np.arange(len(index)))):
            message = (
                f"{quoted([found])} shows that {table.name} is not in the order of the {wanted.noun}s. "
                f"Add every column of the id: {quoted(index.names)}."
            )
            raise Refusal.of("partial_ids", message)
    return alignment


def _in_line_order(table: Table, wanted: Wanted) -> Alignment:
    if table.n_rows == len(wanted.index):
        return Alignment(wanted, None)
    if wanted.needed is not None and table.n_rows == wanted.n_needed:
        return Alignment(wanted, np.flatnonzero(wanted.needed))
    message = (
        f"{table.name} has {counted(table.n_rows, 'row')} and no {quoted(wanted.index.names)} column, but the "
        f"competition has {counted(len(wanted.index), wanted.noun)}. Give each one a row, or add the id column."
    )
    raise Refusal([Problem("wrong_row_count", message, abs(table.n_rows - len(wanted.index)))])
