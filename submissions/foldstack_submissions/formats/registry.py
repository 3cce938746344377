"""The accepted formats. To add one, write its reader and list it in `FORMATS`."""

import bz2
import gzip
import lzma
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa

from foldstack_stacking.problems import Refusal

from .. import limits
from ..names import side_of
from ..wording import counted, quoted
from . import archives
from .arrays import read_npy, read_npz
from .base import Hints, Source, Table
from .columnar import read_arrow_stream, read_feather, read_parquet
from .delimited import read_delimited
from .workbook import read_workbook

Reader = Callable[[Source, Hints], Table]
Unpacker = Callable[[Source, Hints, Path], Source]

MAX_WRAPPINGS = 2
PICKLE_SUFFIXES = (".pkl", ".pickle", ".joblib", ".pt", ".pth")
_ZIP = rb"PK\x03\x04|PK\x05\x06"


@dataclass(frozen=True)
class Format:
    """Known by its first bytes, whatever the file is called. It has a reader, or wraps a file that does."""

    suffixes: tuple[str, ...]
    signature: bytes
    read: Reader | None = None
    unpack: Unpacker | None = None
    entries: Callable[[list[str]], bool] | None = None  # tells apart the formats that are zip archives


def _decompress(opener: Callable[[Path], Any], source: Source, hints: Hints, target: Path) -> Source:
    with opener(source.path) as stream:
        return archives.unpack(source.name, stream, target)


def _unzip(source: Source, hints: Hints, target: Path) -> Source:
    with archives.open_zip(source) as archive:
        entries = archives.real_entries(archive)
        if len(entries) > 1:
            entries = [entry for entry in entries if is_table_name(entry.filename)] or entries
        wanted = [entry for entry in entries if side_of(archives.entry_path(entry).name) == hints.side]
        if len(entries) == 1 or (hints.side and len(wanted) == 1):
            return archives.extract(archive, entries[0] if len(entries) == 1 else wanted[0], target)
    raise Refusal.of(
        "several_files",
        f"{source.name} holds {counted(len(entries), 'file')} where one table is needed"
        f"{': ' * bool(entries)}{quoted([entry.filename for entry in entries])}. "
        "Send one file, or use the bulk upload for many models.",
    )


def _refuse_pickle(source: Source, hints: Hints) -> Table:
    raise Refusal.of(
        "pickle_refused",
        f"{source.name} is a pickle, which could run code, so it was not read. Convert it: "
        "pd.DataFrame(joblib.load(path)).to_csv('oof.csv')",
    )


def _refuse_other(source: Source, hints: Hints) -> Table:
    message = f"{source.name} is in a format that is not read here. Save it as CSV, Parquet, xlsx or .npy."
    raise Refusal.of("unknown_format", message)


def _all_arrays(names: list[str]) -> bool:
    """NumPy writes bare entries. A Mac adds folders, and two arrays named by side are a pair either way."""
    return bool(names) and all(name.endswith(".npy") and "/" not in name for name in names)


ZIP = Format((".zip",), _ZIP, unpack=_unzip)
NPZ = Format((".npz",), _ZIP, read_npz, entries=_all_arrays)
FORMATS = (
    Format((".parquet", ".pq"), rb"PAR1[\x00-\x1f]", read_parquet),
    Format((".feather", ".arrow", ".ftr"), rb"ARROW1\0", read_feather),
    Format((".arrows",), rb"\xff\xff\xff\xff", read_arrow_stream),
    Format((".npy",), rb"\x93NUMPY", read_npy),
    Format((".xlsx", ".xlsm"), _ZIP, read_workbook, entries=lambda names: "xl/workbook.xml" in names),
    NPZ,
    Format((), _ZIP, _refuse_pickle, entries=lambda names: any(n.endswith("/data.pkl") for n in names)),
    Format((), _ZIP, _refuse_other, entries=lambda names: bool({"mimetype", "[Content_Types].xml"} & {*names})),
    ZIP,
    Format((".gz",), rb"\x1f\x8b", unpack=partial(_decompress, gzip.open)),
    Format((".bz2",), rb"BZh[1-9]1AY", unpack=partial(_decompress, bz2.open)),
    Format((".xz",), rb"\xfd7zXZ", unpack=partial(_decompress, lzma.open)),
    Format((".zst",), rb"\x28\xb5\x2f\xfd", unpack=partial(_decompress, partial(pa.input_stream, compression="zstd"))),
    Format(PICKLE_SUFFIXES, rb"\x80[\x02-\x05]|\x78[\x01\x9c\xda]", _refuse_pickle),
    Format((), rb'\xd0\xcf\x11\xe0|%PDF|\x89HDF|\s*(\[\s*)?\{\s*"|\s*<(!|\?xml|html)|.{257}ustar|\0', _refuse_other),
    Format((".csv", ".tsv", ".txt", ".psv", ".dat"), rb"", read_delimited),
)
SUFFIXES = tuple(suffix for format in FORMATS for suffix in format.suffixes)


def is_table_name(name: str) -> bool:
    return name.lower().endswith(SUFFIXES) and not re.search(r"(?i)readme|requirements|licen[cs]e", name)


def format_of(source: Source) -> Format:
    with source.path.open("rb") as file:
        head = file.read(512)
    names = []
    if re.match(_ZIP, head):
        with archives.open_zip(source) as archive:
            names = archive.namelist()
    return next(
        format
        for format in FORMATS
        if re.match(format.signature, head, re.DOTALL) and (format.entries is None or format.entries(names))
    )


def read_any(source: Source, hints: Hints, wrappings: int = 0) -> Table:
    limits.check_file_size(source.name, source.path.stat().st_size)
    if source.name.lower().endswith(PICKLE_SUFFIXES):
        return _refuse_pickle(source, hints)
    with archives.unreadable_as_refusal(source.name):
        format = format_of(source)
        if format.unpack is None or wrappings == MAX_WRAPPINGS:
            return (format.read or _refuse_other)(source, hints)
        with TemporaryDirectory() as folder:
            return read_any(format.unpack(source, hints, Path(folder, "unpacked")), hints, wrappings + 1)
