"""Columns as text and as numbers. Nothing becomes a number until its role is known."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foldstack_stacking.threads import map_in_threads
from foldstack_stacking.truth import Array

Column: TypeAlias = pa.ChunkedArray
DecimalMark = Literal[".", ","]

MISSING = (
    *("", "na", "nan", "-nan", "n/a", "null", "none", "<na>", "nat", "\\n", "?", "-", "."),
    *("#n/a", "#div/0!", "#value!", "#num!", "#ref!", "#name?"),
)
_SPELLINGS = (
    (r"^(?:np\.float\d+\(|tensor\(|\[)\s*([^\s)\]]*)\s*[)\]]$", r"\1"),
    (r"^'|^\+|[$€£¥]\s*|\s*[$€£¥%]$", ""),
    (r"^\((.*)\)$", r"-\1"),
    (r"^(.*\d)-$", r"-\1"),
    ("\N{MINUS SIGN}|\N{EN DASH}", "-"),
    (r"(\d)[\pZ'\x{2019}](\d{3})(?:[\pZ'\x{2019}](\d{3}))?(?:[\pZ'\x{2019}](\d{3}))?", r"\1\2\3\4"),
    ("^true$", "1"),
    ("^false$", "0"),
)
_WRITTEN_WITH: dict[DecimalMark, str] = {
    ".": r"^-?(?:(?:(?:\d+|[1-9]\d{0,2}(?:,\d{2,3})*,\d{3})(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?|inf|infinity)$",
    ",": r"^-?(?:(?:(?:\d+|[1-9]\d{0,2}(?:\.\d{3})+)(?:,\d*)?|,\d+)(?:e[-+]?\d+)?|inf|infinity)$",
}
_PROBE_ROWS = 200


@dataclass(frozen=True, eq=False)
class Numbers:
    values: Array  # float64, NaN where a cell is empty or not a number
    wrong: Array  # positions of the cells that hold something else
    ambiguous: str | None = None  # a cell such as 1,234 that nothing else in the file explains


def is_text(column: Column) -> bool:
    return bool(pa.types.is_string(column.type))


def as_text(column: Column) -> Column:
    """Cells as typed, without the spaces around them. Nulls and NaNs become empty."""
    if pa.types.is_boolean(column.type):
        column = pc.if_else(column, "True", "False")
    elif pa.types.is_floating(column.type):
        column = _floats_as_text(column)
    return pc.utf8_trim_whitespace(column.cast(pa.string()).fill_null(""))


def _floats_as_text(column: Column) -> Column:
    # Arrow would write a long id such as 12345678901 with an exponent.
    whole = pc.and_(pc.equal(pc.floor(column), column), pc.less(pc.abs(column), 2.0**53))
    integers = pc.if_else(whole, column, None).cast(pa.int64()).cast(pa.string())
    return pc.coalesce(integers, pc.if_else(pc.is_nan(column), None, column).cast(pa.string()))


def is_missing(text: Column) -> Column:
    return pc.is_in(pc.utf8_lower(text), pa.array(MISSING))


def encode(column: Column) -> tuple[Array, Column]:
    """Each cell's position among the column's distinct texts, and those texts."""
    encoded = as_text(column).combine_chunks().dictionary_encode()
    return encoded.indices.to_numpy(), pa.chunked_array([encoded.dictionary])


def text_column(values: list[str]) -> Column:
    return pa.chunked_array([values], pa.string())


def cast_in_threads(column: Column, kind: pa.DataType, safe: bool = True) -> Array:
    chunks = map_in_threads(lambda chunk: chunk.cast(kind, safe=safe), column.chunks, len(column))
    return pa.chunked_array(chunks, kind).to_numpy()


def cast_floats(column: Column) -> Array | None:
    """The column as float64, if every cell is a number written the plain way."""
    try:
        # A failing cast still visits every cell, slowly, so a few cells are tried first.
        column[:_PROBE_ROWS].cast(pa.float64(), safe=False)
        return cast_in_threads(column, pa.float64(), safe=False)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return None


def parse_numbers(column: Column, decimal: DecimalMark | None = None) -> Numbers:
    """Read numbers however people write them. `decimal` settles cells that read both ways."""
    values = cast_floats(column) if decimal != "," or not is_text(column) else None
    if values is not None:
        return Numbers(values, np.empty(0, np.intp))
    text = as_text(column)
    tidy = _tidy(text)
    mark = _only_mark(tidy)
    ambiguous = None
    if mark is None and decimal is None:
        with_comma = text.filter(pc.and_(pc.match_substring(tidy, ","), _fits(tidy, ",")))
        ambiguous = with_comma[0].as_py() if len(with_comma) else None
    mark = mark or decimal or "."
    fits = _fits(tidy, mark)
    digits = pc.replace_substring(pc.if_else(fits, tidy, None), "," if mark == "." else ".", "")
    values = pc.replace_substring(digits, ",", ".").cast(pa.float64()).to_numpy()
    percent = pc.ends_with(text, "%").to_numpy()
    values = np.where(percent, values / 100, values)
    strays = _strays(text, values, percent)
    wrong = strays | pc.invert(fits).fill_null(False).to_numpy()
    return Numbers(np.where(strays, np.nan, values), np.flatnonzero(wrong), ambiguous)


def _strays(text: Column, values: Array, percent: Array) -> Array:
    """Cells of another kind than their column, such as `True` or `12%` among prices. The commonest kind is right."""
    present = ~np.isnan(values)
    truth_value = pc.is_in(pc.utf8_lower(text), pa.array(["true", "false"])).to_numpy()
    if not (truth_value | percent).any():
        return np.zeros(len(values), bool)
    money = pc.match_substring_regex(text, "[$€£¥]").to_numpy()
    plain = present & ~truth_value & ~percent
    # Bare numbers can say what truth values and percentages do: 0 and 1, or a fraction.
    as_truth_value = plain & ~money & np.isin(values, (0, 1))
    as_fraction = plain & ~money & (np.abs(values) <= 1)
    kinds = (
        plain,
        truth_value | as_truth_value if np.array_equal(as_truth_value, plain) else truth_value,
        percent | as_fraction if np.array_equal(as_fraction, plain) else percent,
    )
    return present & ~max(kinds, key=np.count_nonzero)


def decimal_mark(cells: Column) -> DecimalMark | None:
    """The decimal mark that a sample of a file's cells proves, if any."""
    return _only_mark(_tidy(as_text(cells)))


def looks_numeric(column: Column) -> bool:
    """Whether the column is meant as numbers, judging by a sample, even if a few cells are not."""
    if not is_text(column):
        return not pa.types.is_temporal(column.type)
    probe = sample(column)
    parsed = parse_numbers(probe)
    return len(parsed.wrong) <= int(np.count_nonzero(~np.isnan(parsed.values)))


def sample(column: Column, size: int = _PROBE_ROWS) -> Column:
    """A few runs of cells from all over the column. Slices cost nothing, where `take` joins the chunks."""
    if len(column) <= size:
        return column
    run = size // 4
    starts = np.linspace(0, len(column) - run, 4).astype(int)
    return pa.chunked_array([c for start in starts for c in column.slice(start, run).chunks], column.type)


def _tidy(text: Column) -> Column:
    tidy = pc.if_else(is_missing(text), None, pc.utf8_lower(text))
    if pc.any(pc.match_substring_regex(tidy, r"[^\d.,e+-]|^\+|-$")).as_py():
        for pattern, replacement in _SPELLINGS:
            tidy = pc.replace_substring_regex(tidy, pattern, replacement)
    return pc.utf8_ltrim(tidy, "+")


def _fits(tidy: Column, mark: DecimalMark) -> Column:
    return pc.match_substring_regex(tidy, _WRITTEN_WITH[mark])


def _only_mark(tidy: Column) -> DecimalMark | None:
    point, comma = (pc.sum(_fits(tidy, mark), min_count=0).as_py() for mark in _WRITTEN_WITH)
    return None if point == comma else "." if point > comma else ","
