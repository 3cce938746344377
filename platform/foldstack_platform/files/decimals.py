"""A compact and lossless form for arrays that were read from text with few digits.

"0.1234" takes 7 bytes in a CSV file and 8 as a float64, whose bits look random to a compressor. So each value is kept
as the fraction that was typed, 1234 / 10000, and as the distance in bits from that fraction to the value itself.
The distance is nearly always zero, and makes any float64 come back exactly.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from foldstack_stacking.truth import Array

Denominators = Callable[[Array], Array]

MAX_DIGITS = 9  # enough for a float32. With more, a plain float64 is under 0.65 of its text, and can be memory-mapped
ROUNDING_BITS = 16  # a parser, a division by the row's sum or `1 - p` may leave a value this many floats away
SHARE_TO_FIT = 0.9  # a value that does not fit costs its 8 bytes and the fraction's too
SAMPLE_VALUES = 2_000
BLOCK_VALUES = 1 << 19
SCHEMA = pa.schema(
    pa.field(name, kind, nullable=False)
    for name, kind in (("numerator", pa.int64()), ("denominator", pa.float64()), ("distance", pa.int64()))
)


def find_denominators(array: Array) -> Denominators | None:
    """The way of rounding, with the fewest digits, that a sample of the rows fits."""
    if array.dtype != np.float64 or not array.size:
        return None
    rows = _as_rows(array)
    sample = rows[:: max(1, min(rows.size // SAMPLE_VALUES, len(rows) // 10))]
    ways = (_fixed, _significant, _normalised) if rows.shape[1] > 1 else (_fixed, _significant)
    candidates = (partial(way, digits) for digits in range(MAX_DIGITS + 1) for way in ways)
    return next((way for way in candidates if _fits(sample, way(sample)).mean() >= SHARE_TO_FIT), None)


def _fixed(decimals: int, rows: Array) -> Array:
    return np.full((len(rows), 1), 10.0**decimals)


def _significant(digits: int, rows: Array) -> Array:
    """As `%g` prints, and as a float32 is printed."""
    with np.errstate(all="ignore"):
        exponents = np.nan_to_num(np.floor(np.log10(np.abs(rows))), posinf=0, neginf=0)
    return 10.0 ** (digits - 1 - exponents).clip(0, 300)


def _normalised(decimals: int, rows: Array) -> Array:
    """Rounded probabilities that were then divided by their row's sum, which is within a few last digits of 1."""
    sums, unsolved = _fixed(decimals, rows), np.arange(len(rows))
    # Each class's rounding error has a variance of 1/12, so this is over 3 standard deviations of their sum.
    reach = min(math.ceil(math.sqrt(rows.shape[1])), 10**decimals - 1)
    for excess in sorted(range(-reach, reach + 1), key=abs):
        solved = _fits(rows[unsolved], np.array(10.0**decimals + excess)).all(axis=1)
        sums[unsolved[solved]] += excess
        unsolved = unsolved[~solved]
    return sums


def _as_rows(array: Array) -> Array:
    return array.reshape(len(array), -1)


def _split(rows: Array, denominators: Array) -> tuple[Array, Array]:
    """Numerators and distances."""
    with np.errstate(all="ignore"):
        scaled = np.rint(rows * denominators)
    numerators = np.where(np.abs(scaled) <= 10.0**MAX_DIGITS, scaled, 0).astype(np.int64)
    return numerators, rows.view(np.int64) - (numerators / denominators).view(np.int64)


def _fits(rows: Array, denominators: Array) -> Array:
    """NaN and -0.0 count as fitting: their distance is always the same, which costs next to nothing."""
    distances = _split(rows, denominators)[1]
    return ((distances >= -ROUNDING_BITS) & (distances <= ROUNDING_BITS)) | np.isnan(rows) | (rows == 0)


def write_decimals(array: Array, denominators_of: Denominators, file: BinaryIO) -> None:
    rows = _as_rows(array)
    step = max(1, BLOCK_VALUES // rows.shape[1])
    with pq.ParquetWriter(
        file,
        SCHEMA.with_metadata({"shape": " ".join(map(str, array.shape))}),
        compression="zstd",
        use_dictionary=["denominator", "distance"],
        column_encoding={"numerator": "DELTA_BINARY_PACKED"},
        write_statistics=False,
    ) as writer:
        for start in range(0, len(rows), step):
            block = rows[start : start + step]
            denominators = np.broadcast_to(denominators_of(block), block.shape)
            numerators, distances = _split(block, denominators)
            columns = [part.ravel() for part in (numerators, denominators, distances)]
            writer.write_table(pa.table(columns, schema=SCHEMA))


def read_decimals(path: Path) -> tuple[tuple[int, ...], Iterator[memoryview]]:
    """The array's shape, and its bytes in blocks."""
    stored = pq.ParquetFile(path)
    return tuple(map(int, stored.schema_arrow.metadata[b"shape"].split())), _blocks(stored)


def _blocks(stored: pq.ParquetFile) -> Iterator[memoryview]:
    with stored:
        for batch in stored.iter_batches(use_threads=False):
            numerators, denominators, distances = (column.to_numpy() for column in batch.columns)
            yield ((numerators / denominators).view(np.int64) + distances).data
