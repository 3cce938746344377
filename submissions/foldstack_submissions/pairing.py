"""Finding the models among the files of a folder or an archive, by their paths alone."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from foldstack_stacking.problems import Problem

from . import limits
from .file_names import model_key, side_in, steps_of, without_sides
from .formats.registry import PICKLE_SUFFIXES, SUFFIXES, is_table_name
from .names import Side, words
from .wording import quoted

STACK_OOF = "stack_oof.csv"  # written by `blend`
_NOT_MODELS = ("sample", "folds", "solution")
# Code, documents, pictures and logs are passed over, whatever they are called.
_NEVER_DATA = {
    *(".py", ".pyc", ".ipynb", ".r", ".rmd", ".jl", ".sh", ".sql", ".yaml", ".yml", ".toml", ".ini", ".cfg"),
    *(".md", ".rst", ".html", ".pdf", ".docx", ".log", ".png", ".jpg", ".jpeg", ".gif", ".svg", ".tif", ".wav"),
}
_CONVERSIONS = {
    ".json": " In Python: pd.read_json(path).to_csv('oof.csv', index=False)",
    ".jsonl": " In Python: pd.read_json(path, lines=True).to_csv('oof.csv', index=False)",
    ".rds": " In R: write.csv(readRDS(path), 'oof.csv', row.names = FALSE)",
}


@dataclass(frozen=True)
class Entry:
    path: PurePosixPath
    side: Side | None = None  # where the way it was sent settles that

    @property
    def is_readable(self) -> bool:
        """A pickle counts, since the reader refuses it with the line that converts it."""
        return self.path.name.lower().endswith(SUFFIXES)


@dataclass(frozen=True)
class Pair:
    """The files that name one model. Unless there are problems, they are its out-of-fold file and any test file."""

    name: str
    entries: Sequence[Entry]
    problems: tuple[Problem, ...] = ()


def pair_files(entries: Iterable[Entry]) -> list[Pair]:
    """Match files whose paths differ only in words such as oof and test, in their names or their folders."""
    entries = [entry for entry in entries if entry.path.suffix.lower() not in _NEVER_DATA]
    # Pairing twice keeps a stray file from deciding which folder wraps the others.
    entries = [entry for pair in _pair_all(entries) for entry in pair.entries]
    pairs = _pair_all(_without_data(entries))
    limits.check_members(len(pairs))
    return pairs


def _pair_all(entries: Sequence[Entry]) -> list[Pair]:
    models: dict[str, dict[Side | None, list[Entry]]] = defaultdict(lambda: defaultdict(list))
    names: dict[str, str] = {}
    wrapped = _wrapped_sides(entries)
    for entry in entries:
        steps = steps_of(entry.path)
        bare = without_sides(steps)
        name = "/".join(filter(None, bare[entry.side in wrapped :])) or bare[0] or "model"
        models[model_key(name)][entry.side or side_in(steps)].append(entry)
        names.setdefault(model_key(name), name)
    kept = {key: _without_strays(sides) for key, sides in sorted(models.items())}
    return [_pair(names[key], sides) for key, sides in kept.items() if any(sides.values())]


def _wrapped_sides(entries: Sequence[Entry]) -> set[Side | None]:
    """The archives whose files all lie in one folder, which then names no model."""
    tops: dict[Side | None, set[tuple[str, ...]]] = defaultdict(set)
    for entry in entries:
        tops[entry.side].add(entry.path.parts[:-1][:1])
    return {side for side, folders in tops.items() if len(folders) == 1 and () not in folders}


def _without_data(entries: Sequence[Entry]) -> Sequence[Entry]:
    """train.csv and test.csv at the top are the data, though beside an oof.csv, test.csv holds predictions."""
    depth = 1 + (None in _wrapped_sides(entries))
    stems = {entry: steps_of(entry.path)[-1] for entry in entries if not entry.side and len(entry.path.parts) == depth}
    data = ("train",) if "oof" in stems.values() else ("train", "test")
    return [entry for entry in entries if stems.get(entry) not in data] or entries


def _without_strays(sides: Mapping[Side | None, list[Entry]]) -> dict[Side | None, list[Entry]]:
    """A file that may be something else is kept only where its name, or a partner, says that it holds predictions."""
    named = [entry for side in ("oof", "test") for entry in sides[side]]
    if [entry.path.name for entry in (*named, *sides[None])] == [STACK_OOF]:
        return {}
    plain = {side: list(filter(_is_plain, sides[side])) for side in ("oof", "test", None)}
    said = {word for entry in named for word in words(str(entry.path))}
    unread = [entry for entry in named if not entry.is_readable or _is_pickle(entry)]
    is_pair = bool(sides["oof"] and sides["test"])
    says_predictions = any(word.startswith("pred") for word in said) or any(map(_is_pickle, named))
    if any(plain.values()) or "oof" in said or (unread and (is_pair or says_predictions)):
        return {"oof": plain["oof"] or sides["oof"], "test": plain["test"] or sides["test"], None: plain[None]}
    return {}


def _is_pickle(entry: Entry) -> bool:
    return entry.path.name.lower().endswith(PICKLE_SUFFIXES)


def _is_plain(entry: Entry) -> bool:
    is_table = is_table_name(entry.path.name) and not _is_pickle(entry)
    return is_table and model_key(steps_of(entry.path)[-1]) not in _NOT_MODELS


def _pair(name: str, named: Mapping[Side | None, list[Entry]]) -> Pair:
    # A file that names no side, such as lgbm.csv or lgbm_preds.csv, is whichever side is missing.
    oof, test = named["oof"], named["test"]
    if named[None] and not all(entry.is_readable for entry in oof):
        oof = []  # such as lgbm_cv.json, with the scores of lgbm.csv
    oof, test = (oof, test + named[None]) if oof else (named[None], test)
    entries = [*oof, *test]
    problems = [_unreadable(entry.path) for entry in entries if not entry.is_readable]
    paths = quoted([entry.path for entry in entries])
    if not oof:
        problems.append(Problem("unpaired_file", f"{paths} has no out-of-fold file. Name that one {name}_oof."))
    elif max(len(oof), len(test)) > 1:
        message = f"{paths} all name one model. Keep one out-of-fold and one test file."
        problems.append(Problem("unpaired_file", message))
    return Pair(name, entries, tuple(problems))


def _unreadable(path: PurePosixPath) -> Problem:
    message = f"{quoted([path])} is in a format that is not read here. Save it as CSV, Parquet, xlsx or .npy."
    return Problem("unknown_format", message + _CONVERSIONS.get(path.suffix.lower(), ""))
