"""Many models in one upload, as one small pair of files each, so that each gets its own verdict."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

import pyarrow as pa
import pyarrow.parquet as pq

from foldstack_stacking.problems import Problem, Refusal

from . import limits
from .class_columns import Group
from .columns import Sheet, model_key
from .formats import archives
from .formats.registry import NPZ, SUFFIXES, ZIP, format_of, is_table_name
from .layout import Layout
from .names import SIDE_WORDS, Side, side_of
from .predictions import open_sheet, open_table
from .tables import Source
from .wording import quoted

_SUFFIX = re.compile(f"({'|'.join(map(re.escape, SUFFIXES))})+$", re.IGNORECASE)
_SIDE_WORD = "|".join([*SIDE_WORDS["oof"], *SIDE_WORDS["test"], "preds?", "predictions?"])
_NOT_MODELS = ("sample", "folds", "solution")


@dataclass(frozen=True)
class Part:
    name: str
    oof: Source | None
    test: Source | None = None
    options: Mapping[str, str] = field(default_factory=dict)
    problems: tuple[Problem, ...] = ()


@dataclass(frozen=True)
class Found:
    """A file under its path in a folder or an archive, or the reason why it could not be unpacked."""

    path: PurePosixPath
    source: Source | Refusal
    side: Side | None = None  # where the way it was sent settles that


def split_upload(layout: Layout, oof: Source, test: Source | None, into: Path) -> list[Part]:
    """A zip of pairs, a zip for each side, or a wide pair of files with a column per model."""
    if not _is_archive(oof):
        return split_wide(layout, oof, test, into)
    found = _unzip(oof, into, "oof" if test else None)
    if test:
        found += _unzip(test, into, "test") if _is_archive(test) else [Found(PurePosixPath(test.name), test, "test")]
    parts = pair_files(found)
    if not parts:
        raise Refusal.of(
            "no_models", f"{oof.name} holds no prediction file. Pack pairs such as lgbm_oof.csv and lgbm_test.csv."
        )
    return parts


def _is_archive(source: Source) -> bool:
    limits.check_file_size(source.name, source.path.stat().st_size)
    with archives.unreadable_as_refusal(source.name):
        format = format_of(source)
    return format is ZIP or (format is NPZ and source.name.lower().endswith(".zip"))


def _unzip(source: Source, into: Path, side: Side | None) -> list[Found]:
    found = []
    with archives.unreadable_as_refusal(source.name), archives.open_zip(source) as archive:
        for number, entry in enumerate(archives.real_entries(archive)):
            if is_table_name(entry.filename):
                try:
                    unpacked: Source | Refusal = archives.extract(archive, entry, into / f"{side}-{number}")
                except Refusal as refusal:
                    unpacked = refusal
                found.append(Found(archives.entry_path(entry), unpacked, side))
    return found


def pair_files(files: Iterable[Found]) -> list[Part]:
    """Match files whose paths differ only in words such as oof and test, in their names or their folders."""
    files = [file for file in files if model_key(_SUFFIX.sub("", file.path.name)) not in _NOT_MODELS]
    folders = {side: {file.path.parts[0] for file in files if file.side == side} for side in (None, "oof", "test")}
    models: dict[str, dict[Side | None, list[Found]]] = defaultdict(lambda: defaultdict(list))
    names: dict[str, str] = {}
    for file in files:
        steps = [*file.path.parts[:-1], _SUFFIX.sub("", file.path.name)]
        side = file.side or next(filter(None, map(side_of, reversed(steps))), None)
        wrapped = len(folders[file.side]) == 1 and len(steps) > 1
        name = "/".join(filter(None, map(_without_side, steps[wrapped:]))) or _without_side(steps[0]) or "model"
        models[model_key(name)][side].append(file)
        names.setdefault(model_key(name), name)
    limits.check_members(len(models))
    return [_pair(names[key], sides) for key, sides in sorted(models.items())]


def _without_side(name: str) -> str:
    return re.sub(rf"(?i)(?:^|[-_. ]+)(?:{_SIDE_WORD})(?=$|[-_. \d])", "", name).strip("-_. ")


def _pair(name: str, named: Mapping[Side | None, list[Found]]) -> Part:
    # A file that names no side, such as lgbm.csv or lgbm_preds.csv, is whichever side is missing.
    sides = {side: named[side] for side in SIDE_WORDS}
    sides["test" if named["oof"] else "oof"] += named[None]
    files = [*sides["oof"], *sides["test"]]
    problems = [problem for file in files if isinstance(file.source, Refusal) for problem in file.source.problems]
    paths = quoted([file.path for file in files])
    if not sides["oof"]:
        problems.append(Problem("unpaired_file", f"{paths} has no out-of-fold file. Name that one {name}_oof."))
    elif max(map(len, sides.values())) > 1:
        problems.append(
            Problem("unpaired_file", f"{paths} all name one model. Keep one out-of-fold and one test file.")
        )
    if problems:
        return Part(name, None, problems=tuple(problems))
    return Part(name, *(file.source for file in files if isinstance(file.source, Source)))  # type: ignore[arg-type]


def split_wide(layout: Layout, oof: Source, test: Source | None, into: Path) -> list[Part]:
    oof_sheet = open_sheet(layout, open_table(layout, oof, "oof", {}), "oof", {})
    if test is None and layout.n_test and {"oof", "test"} <= oof_sheet.table.sides:
        test = oof
    test_sheet = open_sheet(layout, open_table(layout, test, "test", {}), "test", {}) if test else None
    groups = oof_sheet.groups or oof_sheet.choose(None)
    limits.check_members(len(groups))
    parts = []
    for number, group in enumerate(groups):
        twin = test_sheet and (test_sheet.choose(None)[0] if len(groups) == 1 else test_sheet.twin_of(group))
        parts.append(
            Part(
                _without_side(group.name) or group.name,
                _narrow(oof_sheet, group, into / f"oof-{number}"),
                _narrow(test_sheet, twin, into / f"test-{number}") if test_sheet and twin else None,
            )
        )
    return parts


def _narrow(sheet: Sheet, group: Group, path: Path) -> Source:
    """One model's columns, beside those that place its rows."""
    table = sheet.table
    columns = {name: table.columns[name] for name in (*sheet.key_columns, *sheet.fold_columns, *group.columns)}
    for name in group.columns:
        # Only the whole file shows what its commas mean, so its numbers are settled here.
        numbers = table.numbers(name)
        if not len(numbers.wrong) and numbers.ambiguous is None:
            columns[name] = pa.array(numbers.values)
    if not table.has_header:
        columns = {f"column {name}" if name in group.columns else name: cells for name, cells in columns.items()}
    pq.write_table(pa.table(columns), path)
    return Source(f"{group.name} of {table.name}", path)
