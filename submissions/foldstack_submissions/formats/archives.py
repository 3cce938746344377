"""Unpacking zip archives and compressed files, within the limits."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO

from foldstack_stacking.problems import Refusal

from .. import limits
from ..wording import shorten
from .base import Source

BLOCK_BYTES = 2**20
_CLUTTER = {"__macosx", "thumbs.db", "desktop.ini", "__pycache__"}


@contextmanager
def unreadable_as_refusal(name: str) -> Iterator[None]:
    """Parsers raise every kind of error on damaged input, and Rust's panics are not even `Exception`s."""
    try:
        yield
    except Refusal:
        raise
    except BaseException as error:
        ours = isinstance(error, MemoryError | FileNotFoundError) or "TimeLimit" in type(error).__name__
        if ours or not (isinstance(error, Exception) or type(error).__name__ == "PanicException"):
            raise
        message = f"{name} is damaged, cut short or protected by a password. Save it again, and resend it."
        raise Refusal.of("unreadable_file", message) from error


@contextmanager
def open_zip(source: Source) -> Iterator[zipfile.ZipFile]:
    with zipfile.ZipFile(source.path) as archive:
        entries = archive.infolist()
        limits.check_entries(source.name, len(entries))
        limits.check_unpacked_size(source.name, sum(entry.file_size for entry in entries))
        # The other methods unpack without a bound on each read, whatever size the entry declares.
        if any(entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for entry in entries):
            message = f"{source.name} uses an unusual compression method. Zip it with the default, deflate."
            raise Refusal.of("unknown_format", message)
        yield archive


def entry_path(entry: zipfile.ZipInfo) -> PurePosixPath:
    return PurePosixPath(entry.filename.replace("\\", "/"))


def real_entries(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    """The files that someone meant to pack, without folders and what their system added."""

    def is_clutter(part: str) -> bool:
        return part.lower() in _CLUTTER or (part.startswith((".", "~$")) and part != "..")

    return [
        entry
        for entry in archive.infolist()
        if entry_path(entry).name and not entry.is_dir() and not any(map(is_clutter, entry_path(entry).parts))
    ]


def extract(archive: zipfile.ZipFile, entry: zipfile.ZipInfo, target: Path) -> Source:
    """Unpack one entry to `target`. Its own name is only ever a label, never a path."""
    name = shorten(entry_path(entry).name)
    limits.check_unpacked_size(name, entry.file_size, limits.MAX_FILE_BYTES)
    with unreadable_as_refusal(name), archive.open(entry) as stream:
        return unpack(name, stream, target)


def unpack(name: str, stream: IO[bytes], target: Path) -> Source:
    with target.open("wb") as file:
        while block := stream.read(BLOCK_BYTES):
            limits.check_unpacked_size(name, file.tell() + len(block), limits.MAX_FILE_BYTES)
            file.write(block)
    return Source(name, target)
