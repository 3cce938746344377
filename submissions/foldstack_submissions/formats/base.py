"""What every format's reader takes and returns."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa

from foldstack_stacking.problems import Choice, Problem, Refusal

from .. import cells
from ..cells import Column, DecimalMark, Numbers
from ..names import Side, plain, side_of
from ..wording import quoted


@dataclass(frozen=True)
class Source:
    """An uploaded file on local disk, under the name that its owner gave it."""

    name: str
    path: Path


@dataclass(frozen=True)
class Hints:
    """What the caller expects, for the places where a file could be read in two ways."""

    names: Collection[str] = ()  # likely column names
    rows: Collection[int] = ()  # likely row counts
    side: Side | None = None
    sheet: str | None = None
    decimal: DecimalMark | None = None
    training_columns: Collection[str] = ()  # for test rows and new rows: a header that is one of these is no title


@dataclass(eq=False)
class Table:
    """Named columns of one length. Those of a text file or a workbook hold the cells as typed."""

    name: str
    columns: dict[str, Column]
    format: str
    has_header: bool = True
    decimal: DecimalMark | None = None
    remarks: list[str] = field(default_factory=list)
    sides: frozenset[Side | None] = frozenset()  # what the sheets or arrays of the file say they cover
    _numbers: dict[str, Numbers] = field(default_factory=dict)

    @property
    def n_rows(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def find(self, wanted: str | None) -> str | None:
        """The column of this name, or else the only one that differs in letter case and punctuation."""
        if wanted is None or wanted in self.columns:
            return wanted
        key = plain(wanted)
        alike = [name for name in self.columns if plain(name) == key]
        return alike[0] if len(alike) == 1 else None

    def require(self, wanted: str, role: str) -> str:
        name = self.find(wanted)
        if name is None:
            raise Refusal.of(
                "column_not_found",
                f"{self.name} has no column {quoted([wanted])} to use as {role}. "
                f"Choose among {quoted(list(self.columns))}.",
            )
        return name

    def text(self, name: str) -> Column:
        return cells.as_text(self.columns[name])

    def numbers(self, name: str) -> Numbers:
        if name not in self._numbers:
            self._numbers[name] = cells.parse_numbers(self.columns[name], self.decimal)
        return self._numbers[name]


def empty_file(name: str) -> Refusal:
    return Refusal.of("empty_file", f"{name} is empty. Save it again, and check its size.")


def named_columns(names: list[str], columns: list[Column]) -> dict[str, Column]:
    """Give every column a name of its own, the way pandas does."""
    named: dict[str, Column] = {}
    repeats: dict[str, int] = {}
    for position, (given, column) in enumerate(zip(names, columns, strict=True)):
        name = stem = " ".join(given.split()) or f"Unnamed: {position}"
        while name in named:
            repeats[stem] = repeats.get(stem, 0) + 1
            name = f"{stem}.{repeats[stem]}"
        named[name] = column
    return named


def spread(name: str, columns: list[pa.Array]) -> dict[str, Column]:
    """Name the columns of a matrix that was stored under one name."""
    names = [name] if len(columns) == 1 else [f"{name}_{number}" for number in range(len(columns))]
    return {name: pa.chunked_array([column]) for name, column in zip(names, columns, strict=True)}


def choose_sheet(name: str, lengths: Mapping[str, int], hints: Hints) -> str:
    """Pick among a workbook's sheets, given their row counts: by request, by name, then by length."""
    if hints.sheet and hints.sheet in lengths:
        return hints.sheet
    named = [sheet for sheet in lengths if hints.side and side_of(sheet) == hints.side]
    sheets = named or list(lengths)
    longest = max(lengths[sheet] for sheet in sheets)
    sheets = [sheet for sheet in sheets if 2 * lengths[sheet] > longest] or sheets[:1]
    if len(sheets) == 1 and hints.sheet is None:
        return sheets[0]
    message = f"{name} has the sheets {quoted(list(lengths))}. Choose one, or save it as a file of its own."
    choices = tuple(Choice(f"Read the sheet {sheet}", "sheet", sheet) for sheet in lengths)
    raise Refusal([Problem("several_sheets", message, choices=choices)])
