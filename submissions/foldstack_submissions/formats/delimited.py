"""CSV and its relatives, as pandas, R, NumPy and spreadsheets write them."""

import codecs
import csv
import io
import re
from collections import Counter
from contextlib import suppress
from itertools import islice, pairwise

import pyarrow as pa
import pyarrow.csv
from bs4 import UnicodeDammit

from foldstack_stacking.problems import Problem, Refusal

from .. import limits
from ..cells import Column
from ..names import plain
from ..wording import counted, examples, quoted
from . import grid
from .base import Hints, Source, Table, empty_file

ENCODINGS = {
    "utf-8": "UTF-8",
    "utf-16le": "UTF-16",
    "utf-16be": "UTF-16",
    "utf-32le": "UTF-32",
    "utf-32be": "UTF-32",
    "windows-1252": "Windows-1252",
}
# In order of preference where two fit equally well: `1;0,5` has a decimal comma.
DELIMITERS = {"\t": "tabs", ";": "semicolons", "|": "pipes", ",": "commas", " ": "spaces"}
HEAD_BYTES = 2**21
MAX_STRAY_LINES = 10_000
_NO_DELIMITER = "\x1f"
_ANY_DELIMITER = re.compile(r"[\t;|,]")
# R's write.table starts each line with a row name that the header has no cell for.
_ROW_NAME_FIRST = re.compile(r'"[^"]*"[\t;|, ](".*"|[-+.\de]+|NA)|\d+\t.*')
# Lines of one cell each, in which a cell that opens with a quote also ends with one.
_WELL_QUOTED = re.compile(rb'(?:(?:"(?:[^"]++|"")*+" *|[^"\r\n][^\r\n]*+)?(?:[\r\n]|\Z))*+')


def read_delimited(source: Source, hints: Hints) -> Table:
    data, encoding = _as_utf8(source)
    head = data[:HEAD_BYTES].decode(errors="ignore")
    if "\0" in head:
        raise _not_text(source.name)
    lone_header = _find_lone_header(head, hints)
    delimiter = _find_delimiter(head) if lone_header is None else _NO_DELIMITER
    if delimiter == " ":
        data = _single_spaced(data)
        head = data[:HEAD_BYTES].decode(errors="ignore")
    rows, ends = _first_rows(head, delimiter)
    width = _usual_width(rows)
    if not width:
        raise empty_file(source.name)
    at = grid.find_top(rows, width, hints) if lone_header is None else lone_header
    width = _usual_width(rows[at + 1 :]) or len(rows[at])
    _check_size(source.name, data, width)
    body = _read_body(source.name, data, delimiter, width, skip=ends[at])
    top = _fit_header(source.name, rows[at], rows[at + 1 :], width)
    separated = f"text separated by {DELIMITERS[delimiter]}" if delimiter in DELIMITERS else "text"
    table = grid.build_table(source.name, separated, top, body, hints)
    if delimiter == ";" and table.decimal is None:
        table.decimal = "," if b"," in data else None
    if encoding != "UTF-8":
        table.remarks.append(f"Read {source.name} as {encoding}, since it is not UTF-8.")
    if at:
        table.remarks.append(f"Skipped {counted(at, 'line')} above the table in {source.name}.")
    return table


def _as_utf8(source: Source) -> tuple[bytes, str]:
    """The text as UTF-8, and the name of the encoding that it came in."""
    data = source.path.read_bytes()
    if data in (b"", codecs.BOM_UTF8, codecs.BOM_UTF16_LE):
        raise empty_file(source.name)
    # It obeys a byte order mark, and else takes the first of these that decodes. A detector that goes by statistics
    # would take some valid UTF-8 for Windows-1252.
    text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"])
    if text.original_encoding not in ENCODINGS or text.contains_replacement_characters:
        raise _not_text(source.name)
    return (text.unicode_markup or "").encode(), ENCODINGS[text.original_encoding]


def _not_text(name: str) -> Refusal:
    return Refusal.of("unknown_format", f"{name} is not a table. Save it as CSV in UTF-8, Parquet or .npy.")


def _single_spaced(data: bytes) -> bytes:
    return re.sub(rb"(?m)^ +| +(?= |\r|$)", b"", data)


def _first_rows(head: str, delimiter: str) -> tuple[list[list[str]], list[int]]:
    """The first rows, and the line that each ends on."""
    reader = csv.reader(io.StringIO(head, newline=""), delimiter=delimiter, skipinitialspace=True)
    rows, ends = [], []
    # A cell may outgrow the csv module's limit. The rows before it are sample enough.
    with suppress(csv.Error):
        for row in islice(reader, grid.SAMPLE_ROWS):
            # NumPy writes its header as a comment.
            rows.append([row[0].removeprefix("# "), *row[1:]] if row else row)
            ends.append(reader.line_num)
    if delimiter == " ":
        rows = [[cell for at, cell in enumerate(row) if (at, cell) != (0, "#")] for row in rows]
    return rows, ends


def _usual_width(rows: list[list[str]]) -> int:
    widths = Counter(len(row) for row in rows if grid.filled(row))
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _find_lone_header(head: str, hints: Hints) -> int | None:
    """The row that names one training column and nothing else. The lines under it are whole cells, whatever they hold.

    Their own punctuation proves nothing: every message of a short file may hold one semicolon.
    """
    known = {plain(name) for name in hints.training_columns}
    if not known:
        return None
    rows, ends = _first_rows(head, _NO_DELIMITER)
    lines = [(at, row[0].strip()) for at, row in enumerate(rows[: grid.MAX_TITLE_ROWS + 2]) if grid.filled(row)]
    for (at, line), (_, below) in pairwise([*lines, (0, "")]):
        parts = [line] if line in hints.training_columns else _ANY_DELIMITER.split(line)
        if known.isdisjoint(map(plain, parts)):
            continue
        is_title = grid.names_several_columns(_ANY_DELIMITER.split(below), hints)
        body = [text.strip() for text in islice(io.StringIO(head, newline=""), ends[at], ends[-1]) if text.strip()]
        has_row_names = bool(body) and all(map(_ROW_NAME_FIRST.fullmatch, body))
        return at if len(parts) == 1 and not is_title and not has_row_names else None
    return None


def _find_delimiter(head: str) -> str:
    head = "".join(islice(io.StringIO(head[: HEAD_BYTES // 8], newline=""), 10 * grid.SAMPLE_ROWS))
    best, best_fit = _NO_DELIMITER, 0
    for delimiter in DELIMITERS:
        if delimiter not in head or (delimiter == " " and best_fit):
            continue
        rows = [row for row in _first_rows(head, delimiter)[0] if grid.filled(row)]
        width = _usual_width(rows)
        fit = sum(len(row) == width for row in rows)
        if width > 1 and fit > best_fit and not _splits_cells(delimiter, rows):
            best, best_fit = delimiter, fit
    return best


def _splits_cells(delimiter: str, rows: list[list[str]]) -> bool:
    """Whether this is one column whose cells hold the delimiter: decimal commas, or labels with spaces."""
    if delimiter == " ":
        return not any(grid.kind_of(cell) in ("integer", "decimal") for row in rows for cell in row)
    halves = [",".join(row) for row in rows[1:]]
    numbers = all(re.fullmatch(r"-?\d+(,\d+([eE][-+]?\d+)?)?|NA|", cell) for cell in halves)
    repeats = len({row[0] for row in rows[1:]}) < len(halves)
    fractions = repeats and all(row[0] == "0" or len(row) == 1 for row in rows)
    return delimiter == "," and numbers and (len(rows[0]) == 1 or fractions)


def _check_size(name: str, data: bytes, width: int) -> None:
    """Count lines before parsing them. Every cell takes a byte, so a small file needs no count."""
    limits.check_shape(name, 0, width)
    if len(data) > min(2 * width * limits.MAX_ROWS, limits.MAX_CELLS):
        lines = max(data.count(b"\n"), data.count(b"\r")) - 1
        # Quoted text may hold line breaks, so only a file far past the limit is judged by its lines.
        if lines > 2 * limits.MAX_ROWS or lines * width > 2 * limits.MAX_CELLS:
            limits.check_shape(name, lines, width)


def _read_body(name: str, data: bytes, delimiter: str, width: int, skip: int) -> list[Column]:
    ragged: list[str] = []
    seen = 0

    def on_stray_line(line: pyarrow.csv.InvalidRow) -> str:
        nonlocal seen
        seen += 1
        is_comment = line.text.startswith("#") and line.actual_columns == 1
        if line.text.strip(f" \t\x1a{delimiter}") and not is_comment:
            ragged.append(line.text)
        return "skip" if seen < MAX_STRAY_LINES else "error"

    start = _line_start(data, skip)
    if start == len(data):
        return [pa.chunked_array([], pa.string())] * width
    has_quotes = data.find(b'"', start) >= 0
    if has_quotes and delimiter == _NO_DELIMITER:
        # Lines that were typed, not written as CSV, may open with a quotation. Their quotes are part of the text.
        has_quotes = bool(_WELL_QUOTED.fullmatch(data, start))
    names = [str(number) for number in range(width)]
    try:
        body = pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(data)[start:]),
            pyarrow.csv.ReadOptions(column_names=names, block_size=max(2 * HEAD_BYTES, 2**12 * width)),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter,
                quote_char='"' if has_quotes else False,
                newlines_in_values=has_quotes,
                invalid_row_handler=on_stray_line,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        if not ragged:
            raise
    if ragged:
        raise _ragged(name, ragged, width)
    if has_quotes and body.num_rows:
        _check_closed(name, data, body.columns[-1][-1].as_py())
    return body.columns


def _line_start(data: bytes, line: int) -> int:
    breaks = list(islice(re.finditer(rb"\r\n|\r|\n", data), line))
    return breaks[-1].end() if len(breaks) == line else len(data)


def _check_closed(name: str, data: bytes, last_cell: str) -> None:
    """A quote that never closes swallows every later row into one cell."""
    if "\n" in last_cell.strip() and not data[-HEAD_BYTES:].rstrip().endswith(b'"'):
        message = f"In {name}, the quote before {quoted([last_cell])} is never closed. Close or remove it."
        raise Refusal.of("unclosed_quote", message)


def _ragged(name: str, lines: list[str], width: int) -> Refusal:
    message = (
        f"Most lines of {name} have {counted(width, 'cell')}, but not {quoted(lines[:1])}. "
        "Remove notes and totals, quote text that holds the separator, and check that the file is whole."
    )
    return Refusal([Problem("ragged_rows", message, len(lines), examples(lines))])


def _fit_header(name: str, top: list[str], below: list[list[str]], width: int) -> list[str]:
    """Square the first row with the rest, where trailing separators or R's row names make them differ."""
    if len(top) >= width and not grid.filled(top[width:]):
        return top[:width]
    if not any(grid.filled(row[len(top) :]) for row in below) and len(top) < width:
        return top + [""] * (width - len(top))
    if len(top) == width - 1:
        return ["", *top]
    raise _ragged(name, [",".join(top)], width)
