"""Finding the table in a grid of text cells: past any title, with or without a header."""

import re
from collections.abc import Sequence
from itertools import chain, repeat

import pyarrow as pa
import pyarrow.compute as pc

from .. import cells
from ..cells import Column
from ..names import plain
from ..wording import counted
from .base import Hints, Table, named_columns

Row = Sequence[str]

SAMPLE_ROWS = 100
MAX_TITLE_ROWS = 20
_INTEGER = re.compile(r"[-+]?\d+")
_NUMBER = re.compile(r"[-+]?[$€£]?((\d[\d.,]*|[.,]\d+)(e[-+]?\d+)?\s?%?|inf)", re.IGNORECASE)


def kind_of(cell: str) -> str:
    cell = cell.strip()
    if cell.lower() in cells.MISSING:
        return "missing"
    if _INTEGER.fullmatch(cell):
        return "integer"
    return "decimal" if _NUMBER.fullmatch(cell) else "text"


def filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def find_top(rows: Sequence[Row], width: int, hints: Hints) -> int:
    """The position of the table's first row, given how many cells its rows have."""
    known = {plain(name) for name in hints.names}
    leading = rows[: MAX_TITLE_ROWS + 1]
    for position, row in enumerate(leading):
        below = rows[position + 1 :]
        if filled(row) == 1 and names_several_columns(next(filter(filled, below), ()), hints):
            continue  # a title, even if it is also a column's name
        if len(row) >= width - 1 and filled(row) and not _is_title(row, below, known):
            return position
    return 0


def names_several_columns(row: Row, hints: Hints) -> bool:
    """Whether every cell of a row of two or more is an expected name. Numbers are left out: classes have such names."""
    names = {plain(cell) for cell in row if kind_of(cell) == "text"}
    return len(names) == len(row) > 1 and names <= {plain(name) for name in hints.names}


def _is_title(row: Row, below: Sequence[Row], known: set[str]) -> bool:
    if _names_columns(row, known) or not any(kind_of(cell) == "text" for cell in row):
        return False
    # What is left could be a header, so it takes a better header underneath to make it a title.
    for lower in below[:MAX_TITLE_ROWS]:
        kinds = {kind_of(cell) for cell in lower if cell.strip()}
        if "decimal" in kinds:
            return False
        if filled(lower) >= filled(row) and "text" in kinds and _names_columns(lower, known):
            return filled(lower) > 1 or kind_of(below[-1][0] if below[-1] else "") != "text"
        if filled(lower) > max(filled(row), 1) and filled(row) <= 2 and row[0].strip():
            return kinds == {"text"} or filled(row) == 1
    return False


def _names_columns(row: Row, known: set[str]) -> bool:
    return any(plain(cell) in known for cell in row if kind_of(cell) == "text")


def build_table(name: str, format: str, top: list[str], body: list[Column], hints: Hints) -> Table:
    """Make a table of its first row and the columns under it."""
    body, blank_rows = _without_blank_rows(body)
    has_header = _is_header(top, body, hints)
    if not has_header:
        body = [pa.chunked_array([pa.array([cell]), *column.chunks]) for cell, column in zip(top, body, strict=True)]
        top = [""] * len(body)
    used = [at for at, column in enumerate(body) if top[at].strip() or not _is_blank(column)]
    names = [top[at] if has_header else str(number) for number, at in enumerate(used)]
    table = Table(name, named_columns(names, [body[at] for at in used]), format, has_header)
    probes = [chunk for column in body[:SAMPLE_ROWS] for chunk in cells.sample(column).chunks]
    table.decimal = cells.decimal_mark(pa.chunked_array(probes, pa.string()))
    if blank_rows:
        table.remarks.append(f"Skipped {counted(blank_rows, 'blank row')} in {name}.")
    return table


def _blank_cells(column: Column) -> Column:
    return pc.or_(pc.equal(column, ""), pc.utf8_is_space(column))


def _is_blank(column: Column) -> bool:
    return all(pc.all(_blank_cells(part), min_count=0).as_py() for part in (column[:SAMPLE_ROWS], column))


def _without_blank_rows(body: list[Column]) -> tuple[list[Column], int]:
    """In a lone column only trailing blanks go: any other is a missing value, and holds its place."""
    blank = _blank_cells(body[0])
    for column in body[1:]:
        if not pc.any(blank).as_py():
            break
        blank = pc.and_(blank, _blank_cells(column))
    if not pc.any(blank).as_py():
        return body, 0
    if len(body) == 1:
        present = pc.indices_nonzero(pc.invert(blank))
        kept = [body[0][: present[-1].as_py() + 1 if len(present) else 0]]
    else:
        kept = [column.filter(pc.invert(blank)) for column in body]
    return kept, len(body[0]) - len(kept[0])


def _is_header(top: list[str], body: list[Column], hints: Hints) -> bool:
    if not hints.rows:
        return True
    kinds = [kind_of(cell) for cell in top]
    below = [{kind_of(cell) for cell in cells.sample(column).to_pylist()} for column in body[:SAMPLE_ROWS]]
    if any(kind == "text" and under and "text" not in under for kind, under in zip(kinds, below, strict=False)):
        return True
    if any(kind == "decimal" and cell.strip() not in hints.names for kind, cell in zip(kinds, top, strict=True)):
        return False
    # pandas numbers unnamed columns. Taking that row for data would shift every prediction by one.
    numbered = [
        (cell.strip(), under) for cell, under in zip(top, chain(below, repeat(set[str]())), strict=False) if cell
    ]
    if all(cell == str(at) and "integer" not in under for at, (cell, under) in enumerate(numbered)):
        return True
    n_rows = len(body[0])
    return n_rows in hints.rows or (n_rows + 1 not in hints.rows and "text" in kinds)
