"""A pair of files with a column, or a set of class columns, for each model."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import mkdtemp

import pyarrow as pa
import pyarrow.parquet as pq

from foldstack_stacking.derived import UNLIKE_TARGET
from foldstack_stacking.problems import Problem, Refusal

from . import limits
from .choosing import choose, derived_problem, likeliest, pick, wrong_class_columns
from .class_columns import Group
from .columns import Sheet
from .file_names import model_key, without_sides
from .layout import Layout
from .names import plain, words
from .predictions import open_pair
from .tables import Source

# A column with one of these names is the file's own prediction, or one run of its model.
_THE_PREDICTION = {"", "p", "prob", "proba", "probability", "score", "y", "yhat", "predicted", "target"}
_RUN_WORDS = {"fold", "kfold", "rep", "repeat", "seed", "run", "epoch"}


@dataclass(frozen=True)
class Part:
    """One model of a bulk upload. If it has both files and problems, one of their choices would have it read."""

    name: str
    oof: Source | None
    test: Source | None = None
    options: Mapping[str, str] = field(default_factory=dict)
    problems: tuple[Problem, ...] = ()


def split_wide(
    layout: Layout, oof: Source, test: Source | None, into: Path, options: Mapping[str, str] | None = None
) -> list[Part]:
    """A part for each model, or for each that `columns` picks."""
    return _split(*open_pair(layout, oof, test, options or {}), into, options or {}, asked=True)


def split_if_wide(layout: Layout, part: Part, into: Path, options: Mapping[str, str] | None = None) -> list[Part]:
    """For the only pair in a folder. It stays whole, to be read or asked about, unless its columns name models."""
    options = options or {}
    if part.oof and not options.get("columns"):
        with suppress(Refusal):  # reading it whole gives every reason
            oof, test = open_pair(layout, part.oof, part.test, options)
            if _name_different_models(oof, likeliest(oof)):
                return _split(oof, test, into, options, asked=False)
    return [part]


def _name_different_models(sheet: Sheet, groups: Sequence[Group]) -> bool:
    keys = [model_key(group.name) for group in groups]
    runs = [key for key in keys if _RUN_WORDS & set(words(key))]
    of_one_model = len(runs) == len(keys) and len({tuple(filter(str.isalpha, words(key))) for key in keys}) == 1
    has_own = bool({*_THE_PREDICTION, plain(sheet.layout.target_column)} & set(map(plain, keys)))
    return len(set(keys)) == len(keys) > 1 and all(map(sheet.fits_task, groups)) and not (of_one_model or has_own)


def _split(oof: Sheet, test: Sheet | None, into: Path, options: Mapping[str, str], asked: bool) -> list[Part]:
    picked = options.get("columns")
    groups = pick(oof, picked) if picked else [group for group in oof.groups if oof.fits_task(group)]
    groups = groups or choose(oof, None)
    limits.check_members(len(groups))
    twins = _twins(test, groups, options.get("test_columns")) if test else [[] for _ in groups]
    claims = Counter(twin for of_one in twins for twin in of_one)
    passed_on = {name: value for name, value in options.items() if name in ("classes", "rows", "decimal") and value}
    folder, parts = Path(mkdtemp(dir=into)), []
    for number, (group, own) in enumerate(zip(groups, twins, strict=True)):
        doubt = None if picked else oof.doubts.get(group)
        # Nothing made from the label can be known for the test rows.
        if doubt and own and claims[own[0]] == 1 and (asked or doubt.what != UNLIKE_TARGET):
            doubt = None
        narrow_oof = _narrow(oof, [group], folder / f"oof-{number}", oof.label_columns[:1])
        narrow_test = test and own and _narrow(test, own, folder / f"test-{number}", [group.label or ""])
        problems = (derived_problem(oof, group, doubt),) if doubt else ()
        parts.append(Part(_name(group), narrow_oof, narrow_test or None, passed_on, problems))
    return parts if picked else parts + _no_models(oof)


def _twins(test: Sheet, groups: Sequence[Group], picked: str | None) -> list[list[Group]]:
    if not picked and len(groups) > 1:
        return [test.twins_of(group) for group in groups]
    if len(groups) == 1:
        return [choose(test, picked, groups)]
    twins = choose(test, picked)
    if len(twins) != len(groups):
        message = f"`test_columns` names {len(twins):,} models, and there are {len(groups):,}. Name each, in order."
        raise Refusal.of("bad_option", message)
    return [[twin] for twin in twins]


def _no_models(sheet: Sheet) -> list[Part]:
    """Rejected parts, so that no column that looked like a model is dropped without a word."""
    parts = [
        Part(_name(group), None, problems=(derived_problem(sheet, group, found),))
        for group, found in sheet.set_aside.items()
    ]
    unfit = [group.name for group in sheet.candidates if not sheet.fits_task(group) and group not in sheet.set_aside]
    if len(unfit) > 1:
        parts.append(Part(unfit[0], None, problems=wrong_class_columns(sheet, unfit).problems))
    return parts


def _name(group: Group) -> str:
    return without_sides([group.name])[0] or group.name


def _narrow(sheet: Sheet, groups: Sequence[Group], path: Path, more: Sequence[str]) -> Source:
    """One model's columns, beside those that place its rows, and those of `more` that the file has."""
    table = sheet.table
    own = {name for group in groups for name in group.columns}
    kept = {*sheet.key_columns, *sheet.fold_columns, *more, *(name for group in groups for name in group.all_columns)}
    # In the file's order, which is all that tells unnamed class columns apart.
    columns = {name: column for name, column in table.columns.items() if name in kept}
    for name in own:
        # Only the whole file shows what its commas mean, so its numbers are settled here.
        numbers = table.numbers(name)
        if not len(numbers.wrong) and numbers.ambiguous is None:
            columns[name] = pa.array(numbers.values)
    if not table.has_header:
        columns = {f"column {name}" if name in own else name: cells for name, cells in columns.items()}
    pq.write_table(pa.table(columns), path, compression="none", use_dictionary=False, write_statistics=False)
    return Source(f"{groups[0].name} of {table.name}", path)
