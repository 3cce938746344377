"""Excel workbooks."""

import re
from collections.abc import Iterator
from functools import partial
from typing import IO

from .. import cells, limits
from ..names import side_of
from ..wording import counted, quoted
from . import grid
from .archives import BLOCK_BYTES, open_zip
from .base import Hints, Source, Table, choose_sheet, empty_file

_REFERENCE = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]{0,7})(\d{1,10})["']""")
# A cell or a row with a format and nothing inside: <c r="A9" s="1"/>, or <row r="9"></row>.
_EMPTY = rb"""<(?:\w+:)?%b(?:\s+[\w:]+=(?:"[^"<]*"|'[^'<]*'))*+\s*(?:/>|>\s*</[\w:]+>)"""
_EMPTY_CELL, _EMPTY_ROW = re.compile(_EMPTY % b"c"), re.compile(_EMPTY % b"row")
_TAG_BYTES = 1024  # more than a row's tag and a cell's take together


def read_workbook(source: Source, hints: Hints) -> Table:
    from python_calamine import CalamineWorkbook

    with open_zip(source) as archive:
        limits.check_unpacked_size(source.name, sum(e.file_size for e in archive.infolist()), limits.MAX_FILE_BYTES)
        for entry in archive.infolist():
            with archive.open(entry) as part:
                limits.check_shape(source.name, *_extent(part), max_cells=limits.MAX_SHEET_CELLS)
    with source.path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        open_sheet = partial(book.get_sheet_by_name, load_merged_cells=False)
        lengths = {name: open_sheet(name).height for name in book.sheet_names}
        sheet = choose_sheet(source.name, lengths, hints)
        rows = [[_as_typed(cell) for cell in row] for row in open_sheet(sheet).to_python()]
    if not any(map(grid.filled, rows)):
        raise empty_file(source.name)
    at = grid.find_top(rows[: grid.SAMPLE_ROWS], len(rows[0]), hints)
    body = [cells.text_column([row[place] for row in rows[at + 1 :]]) for place in range(len(rows[0]))]
    table = grid.build_table(source.name, f"the sheet {quoted([sheet])}", rows[at], body, hints)
    table.decimal = table.decimal or "."
    table.sides = frozenset(map(side_of, lengths))
    if at:
        table.remarks.append(f"Skipped {counted(at, 'row')} above the table in {source.name}.")
    return table


def _extent(part: IO[bytes]) -> tuple[int, int]:
    """The last row and column that hold a value. The parser allocates the whole rectangle, even for two far cells."""
    rows, letters = 0, {b""}
    for text in _without_empty_cells(part):
        found = _REFERENCE.findall(text)
        rows = max([rows, *(int(row) for _, row in found)])
        letters.add(max((column.upper() for column, _ in found), key=lambda c: (len(c), c), default=b""))
    places = (sum((code - 64) * 26**at for at, code in enumerate(column[::-1])) for column in letters)
    return rows, max(places)


def _without_empty_cells(part: IO[bytes]) -> Iterator[bytes]:
    """The XML in overlapping pieces. A block's end waits for the next block, which shows whether it is empty."""
    end = b""
    while block := part.read(BLOCK_BYTES):
        text = _EMPTY_ROW.sub(b"", _EMPTY_CELL.sub(b"", end + block))
        end = text[-2 * _TAG_BYTES :]
        yield text[:-_TAG_BYTES]
    yield end


def _as_typed(cell: object) -> str:
    """A workbook stores every number as a float, ids and labels included."""
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)
