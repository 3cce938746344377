"""Finding a file's ids among a competition's. Ids are text; integers and hashes only make it fast."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foldstack_stacking.truth import Array

from . import cells
from .cells import Column
from .dates import date_readings

_PROBE_ROWS = 100
_MAX_HASHED_BYTES = 64
_MIX = np.uint64(0x9E3779B97F4A7C15)


def loosen(text: Column) -> Column:
    """Undo what spreadsheets and floats do to numeric ids: `00417`, `417.0` and `'417` are all 417.

    Accents are written in one way too, since macOS lists file names with another than people type.
    """
    text = pc.utf8_normalize(text, "NFD")
    text = pc.replace_substring_regex(text, r"""^'|^="(.*)"$""", r"\1")
    text = pc.replace_substring_regex(text, r"^\+?(-?)0*(\d+)(?:[.,]0*)?$", r"\1\2")
    # R writes 100000 as 1e+05, and NumPy writes 7 as 7.000000000000000000e+00.
    scientific = pc.match_substring_regex(text, r"^-?\d(\.\d+)?[eE]\+(0\d|1[0-4])$")
    if not pc.any(scientific).as_py():
        return text
    return pc.if_else(scientific, cells.as_text(pc.if_else(scientific, text, None).cast(pa.float64())), text)


class IdIndex:
    """The ids of the training or the test rows: one column, or several that tell the rows apart together."""

    def __init__(self, columns: Mapping[str, pa.StringArray], numbered: bool = False) -> None:
        self.columns = dict(columns)
        self.names = list(columns)
        self.numbered = numbered  # the host's files had no ids, so these are row numbers from 0

    @classmethod
    def of_row_numbers(cls, name: str, count: int) -> Self:
        return cls({name: pa.array(np.arange(count)).cast(pa.string())}, numbered=True)

    def __len__(self) -> int:
        return len(self.columns[self.names[0]])

    @cached_property
    def ids(self) -> pa.StringArray:
        """One text for each row."""
        return joined(list(self.columns.values()))

    def take(self, rows: Array) -> Self:
        return type(self)({name: column.take(rows) for name, column in self.columns.items()}, self.numbered)

    def is_in_order(self, columns: Sequence[Column]) -> bool:
        if len(self.names) == 1:
            return self._parts[0].is_in_order(columns[0])
        pairs = zip(columns, self.columns.values(), strict=True)
        return all(column.equals(pa.chunked_array([ids])) for column, ids in pairs)

    def locate(self, columns: Sequence[Column]) -> tuple[Array, bool]:
        """Each line's row, or -1, and whether some ids matched only once their spelling was loosened."""
        found = [part.locate(column) for part, column in zip(self._parts, columns, strict=True)]
        if len(found) == 1:
            return found[0]
        return self._combinations.get_indexer(_multi_index([at for at, _ in found])), any(loose for _, loose in found)

    def contradicts(self, name: str, column: Column, rows: Array) -> bool:
        """Whether a file has other values in one of several id columns than these rows have."""
        at = self.names.index(name)
        found = self._parts[at].locate(column)[0]
        return bool(((found >= 0) & (found != self._encoded[at].indices.to_numpy()[rows])).any())

    @cached_property
    def _encoded(self) -> list[pa.DictionaryArray]:
        return [column.dictionary_encode() for column in self.columns.values()]

    @cached_property
    def _parts(self) -> list["_Lookup"]:
        if len(self.names) == 1:
            return [_Lookup(self.ids)]
        return [_Lookup(column.dictionary) for column in self._encoded]

    @cached_property
    def _combinations(self) -> Any:
        return _multi_index([column.indices.to_numpy() for column in self._encoded])


def joined(columns: Sequence[Column | pa.Array]) -> Column | pa.Array:
    """An id of several columns as one text, for people to read."""
    return columns[0] if len(columns) == 1 else pc.binary_join_element_wise(*columns, " / ")


def _multi_index(codes: Sequence[Array]) -> Any:
    import pandas as pd

    return pd.MultiIndex.from_arrays(list(codes))


class _Lookup:
    """Finds cells among distinct texts. Its tables are built on first use, and kept."""

    def __init__(self, ids: pa.StringArray) -> None:
        self.ids = ids

    def __len__(self) -> int:
        return len(self.ids)

    def is_in_order(self, column: Column) -> bool:
        if len(column) != len(self):
            return False
        if pa.types.is_integer(column.type) and self._integers is not None:
            return np.array_equal(column.to_numpy(), self._integers)
        return bool(column.equals(pa.chunked_array([self.ids])))

    def locate(self, column: Column) -> tuple[Array, bool]:
        """Each cell's row, or -1, and whether some ids matched only once their spelling was loosened."""
        rows = self._locate_quickly(column)
        if rows is not None:
            return rows, False
        text = cells.as_text(column)
        rows = _index_in(text, self.ids)
        unknown = np.flatnonzero(rows < 0)
        if not len(unknown):
            return rows, False
        if self._loose_ids is not None:
            rows[unknown] = _index_in(loosen(text.take(unknown)), self._loose_ids)
        if (rows < 0).any() and (by_date := self._locate_dates(text)) is not None:
            return by_date, True
        return rows, bool((rows[unknown] >= 0).any())

    def _locate_dates(self, text: Column) -> Array | None:
        """Dates that pandas or a spreadsheet spelled anew, if there is just one way in which all of them match."""
        readings = date_readings(text) if self._dates else []
        matches = [dates.get_indexer(reading) for dates in self._dates for reading in readings]
        whole = [rows for rows in matches if (rows >= 0).all()]
        return whole[0] if whole and all(np.array_equal(rows, whole[0]) for rows in whole) else None

    @cached_property
    def _dates(self) -> list[Any]:
        import pandas as pd

        readings = map(pd.Index, date_readings(pa.chunked_array([self.ids])))
        return [dates for dates in readings if dates.is_unique]

    def _locate_quickly(self, column: Column) -> Array | None:
        """The rows, if every cell is exactly one of the ids."""
        if self._integers is not None:
            keys = _canonical_integers(column)
            rows = None if keys is None else self._rows_of(keys)
            return rows if rows is not None and (rows >= 0).all() else None
        if not cells.is_text(column) or column.null_count or not self._index.is_unique:
            return None
        rows = self._index.get_indexer(_hashes(column))
        found = (rows >= 0).all() and column.equals(pa.chunked_array([self.ids.take(rows)]))
        return rows if found else None

    def _rows_of(self, keys: Array) -> Array:
        if self._dense is None:
            return self._index.get_indexer(keys)
        lowest, rows = self._dense
        return rows.take(keys - (lowest - 1), mode="clip")

    @cached_property
    def _integers(self) -> Array | None:
        return _canonical_integers(pa.chunked_array([self.ids]))

    @cached_property
    def _dense(self) -> tuple[int, Array] | None:
        """For integer ids with few gaps: the lowest, and each one's row in a table with -1 at both ends."""
        assert self._integers is not None
        lowest, highest = int(self._integers.min()), int(self._integers.max())
        if highest - lowest > 8 * len(self):
            return None
        rows = np.full(highest - lowest + 3, -1, np.int32)
        rows[self._integers - (lowest - 1)] = np.arange(len(self))
        return lowest, rows

    @cached_property
    def _index(self) -> Any:
        # Unlike Arrow's `index_in`, a pandas index keeps its hash table between look-ups.
        import pandas as pd

        return pd.Index(_hashes(pa.chunked_array([self.ids])) if self._integers is None else self._integers)

    @cached_property
    def _loose_ids(self) -> Column | None:
        """None where two ids differ only in spelling, since a loose match would then be a guess."""
        loose = loosen(pa.chunked_array([self.ids]))
        return loose if pc.count_distinct(loose).as_py() == len(self) else None


def _index_in(text: Column, ids: Column | pa.Array) -> Array:
    return pc.index_in(text, ids).fill_null(-1).to_numpy().copy()


def _canonical_integers(column: Column) -> Array | None:
    """The cells as int64, if writing those out again gives the very same text."""
    if column.null_count or not (cells.is_text(column) or pa.types.is_integer(column.type)):
        return None
    if cells.is_text(column):
        if not all(pc.all(pc.ascii_is_decimal(part)).as_py() for part in (column[:_PROBE_ROWS], column)):
            return None
        if not pc.all(pc.equal(column.filter(pc.starts_with(column, "0")), "0"), min_count=0).as_py():
            return None
    try:
        return cells.cast_in_threads(column, pa.int64())
    except pa.ArrowInvalid:
        return None


def _hashes(column: Column) -> Array:
    return np.concatenate([np.empty(0, np.uint64), *(_hash_chunk(c) for c in column.chunks if len(c))])


def _hash_chunk(chunk: pa.StringArray) -> Array:
    """Mix each id's length with its last bytes, eight at a time. Matches are confirmed on the text."""
    _, offset_buffer, text = chunk.buffers()
    offsets = np.frombuffer(offset_buffer, np.int32, len(chunk) + 1, 4 * chunk.offset)
    starts, lengths = offsets[:-1] - offsets[0], np.diff(offsets)
    padded = np.zeros(offsets[-1] - offsets[0] + 8, np.uint8)
    padded[:-8] = np.frombuffer(text or b"", np.uint8)[offsets[0] : offsets[-1]]
    words = np.ndarray(len(padded) - 7, "<u8", padded, strides=(1,))
    starts = starts + np.maximum(lengths - _MAX_HASHED_BYTES, 0)
    hashes = lengths.astype(np.uint64)
    lengths = np.minimum(lengths, _MAX_HASHED_BYTES)
    shortest = int(lengths.min())
    for done in range(0, int(lengths.max()), 8):
        word = words[np.minimum(starts + done, len(words) - 1)]
        if done + 8 > shortest:
            # Shifting drops the bytes that belong to the next id.
            word <<= (8 * np.clip(done + 8 - lengths, 0, 8)).astype(np.uint64)
        word *= _MIX
        word ^= word >> np.uint64(29)
        hashes += word * (np.uint64(2 * done + 1) * np.uint64(0x100000001B3))
    return hashes
