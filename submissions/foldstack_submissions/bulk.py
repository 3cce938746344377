"""Many models in one upload, as one small pair of files each, so that each gets its own verdict."""

from collections.abc import Callable
from contextlib import ExitStack
from itertools import count
from pathlib import Path, PurePosixPath
from zipfile import ZipFile, ZipInfo

from foldstack_stacking.problems import Problem, Refusal

from . import limits
from .formats import archives
from .formats.registry import NPZ, ZIP, format_of
from .layout import Layout
from .names import Side
from .pairing import Entry, Pair, pair_files
from .tables import Source
from .wide import Part, split_if_wide, split_wide
from .wording import collecting

__all__ = ["Part", "as_part", "split_upload"]


def split_upload(layout: Layout, oof: Source, test: Source | None, into: Path) -> list[Part]:
    """A zip of pairs, a zip for each side, or a wide pair of files with a column per model."""
    if not _is_archive(oof):
        return split_wide(layout, oof, test, into)
    parts = _unzip({"oof": oof, "test": test} if test else {None: oof}, into)
    if not parts:
        raise Refusal.of(
            "no_models", f"{oof.name} holds no prediction file. Pack pairs such as lgbm_oof.csv and lgbm_test.csv."
        )
    return split_if_wide(layout, parts[0], into) if len(parts) == 1 else parts


def as_part(pair: Pair, fetch: Callable[[Entry], Source]) -> Part:
    problems: list[Problem] = list(pair.problems)
    sources = []
    for entry in () if problems else pair.entries:
        with collecting(problems):
            sources.append(fetch(entry))
    if problems:
        return Part(pair.name, None, problems=tuple(problems))
    return Part(pair.name, sources[0], sources[1] if len(sources) > 1 else None)


def _is_archive(source: Source) -> bool:
    limits.check_file_size(source.name, source.path.stat().st_size)
    with archives.unreadable_as_refusal(source.name):
        format = format_of(source)
    return format is ZIP or (format is NPZ and source.name.lower().endswith(".zip"))


def _unzip(sent: dict[Side | None, Source], into: Path) -> list[Part]:
    """Only the files that name a model are unpacked."""
    targets = (into / f"unpacked-{number}" for number in count())
    with ExitStack() as opened:
        packed: dict[Entry, tuple[ZipFile, ZipInfo]] = {}
        loose: dict[Entry, Source] = {}
        for side, source in sent.items():
            if not _is_archive(source):
                loose[Entry(PurePosixPath(source.name), side)] = source
                continue
            with archives.unreadable_as_refusal(source.name):
                archive = opened.enter_context(archives.open_zip(source))
            packed |= {Entry(archives.entry_path(one), side): (archive, one) for one in archives.real_entries(archive)}

        def fetch(entry: Entry) -> Source:
            return loose.get(entry) or archives.extract(*packed[entry], next(targets))

        return [as_part(pair, fetch) for pair in pair_files([*packed, *loose])]
