"""Reading a folder's models as a bulk upload would, with the answers that were given on the command line."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from foldstack.offline.checking import Checked
from foldstack.progress import progress_bar
from foldstack_stacking.problems import Problem, Refusal
from foldstack_submissions import export, limits
from foldstack_submissions.layout import Layout
from foldstack_submissions.names import Side
from foldstack_submissions.predictions import OPTIONS, Reading, checked_options, open_table, read_submission
from foldstack_submissions.room import require_room
from foldstack_submissions.wide import Part, split_if_wide, split_wide
from foldstack_submissions.wording import join_names, quoted, split_names

_OPTION = re.compile(rf"(?:(.+?):)?({'|'.join(OPTIONS)})=(.*)", re.DOTALL)
_PICKS: dict[str, Side] = {"columns": "oof", "test_columns": "test"}


@dataclass(frozen=True)
class Answers:
    """Reading options for every model, and for single ones by name."""

    shared: Mapping[str, str]
    by_model: Mapping[str, Mapping[str, str]]

    @classmethod
    def parse(cls, typed: Sequence[str], shared: Mapping[str, str]) -> Self:
        options: dict[str, dict[str, str]] = defaultdict(dict, {"": dict(shared)})
        for text in typed:
            if not (found := _OPTION.fullmatch(text)):
                message = (
                    f"Write {quoted([text])} as NAME=VALUE or MODEL:NAME=VALUE. The names are {quoted([*OPTIONS])}."
                )
                raise Refusal.of("bad_option", message)
            options[found[1] or ""][found[2]] = found[3]
        checked = {model: checked_options(given) for model, given in options.items()}
        return cls(checked.pop(""), checked)


def for_model(name: str, problems: Sequence[Problem]) -> tuple[Problem, ...]:
    """The problems, with choices that name the model, so that taking one changes no other."""
    return tuple(
        replace(problem, choices=tuple(replace(one, option=f"{name}:{one.option}") for one in problem.choices))
        for problem in problems
    )


def prepare(layout: Layout, pairs: Sequence[Part], answers: Answers, each: bool, scratch: Path) -> list[Part]:
    """A part for each model, with a name of its own and the options that it is to be read with."""
    shared = [_applicable(layout, pair, answers.shared, each) for pair in pairs]
    if len(pairs) == 1 or any(all(name not in own for own in shared) for name in answers.shared):
        shared = [dict(answers.shared)] * len(pairs)  # no file has the columns, and each will say what it has
    parts: dict[str, Part] = {}
    for pair, options in zip(pairs, shared, strict=True):
        pair = replace(pair, options={**options, **answers.by_model.get(pair.name, {})})
        if each:
            found = list(_split(layout, pair, len(pairs) > 1, scratch))
        else:
            found = split_if_wide(layout, pair, scratch, pair.options) if len(pairs) == 1 else [pair]
        for part in found:
            name = export.unused_name(part.name, parts)
            own = {} if part is pair else answers.by_model.get(name, {})
            problems = () if own and part.oof else part.problems
            parts[name] = replace(part, name=name, options={**part.options, **own}, problems=problems)
    known = dict.fromkeys([*parts, *(pair.name for pair in pairs)])
    if unknown := [name for name in answers.by_model if name not in known]:
        raise Refusal.of("unknown_model", f"No model is called {quoted(unknown)}. Choose among {quoted([*known])}.")
    return list(parts.values())


def _applicable(layout: Layout, pair: Part, options: Mapping[str, str], each: bool) -> dict[str, str]:
    """Columns that were picked for some files do not concern a file that has none of them."""
    kept = dict(options)
    for option in _PICKS.keys() & options.keys():
        found: list[str] = []
        if source := getattr(pair, _PICKS[option]):
            with suppress(Refusal):
                found = list(
                    filter(open_table(layout, source, _PICKS[option], options).find, split_names(kept[option]))
                )
        if not found:
            del kept[option]
        elif each:
            kept[option] = join_names(found)
    return kept


def _split(layout: Layout, pair: Part, prefixed: bool, scratch: Path) -> Iterator[Part]:
    """A part for each prediction column. A file that cannot be split goes on whole, to be rejected with reasons."""
    try:
        narrow = split_wide(layout, pair.oof, pair.test, scratch, pair.options) if pair.oof else []
    except Refusal:
        narrow = []
    if sum(part.oof is not None for part in narrow) < 2:
        yield pair
    else:
        yield from (replace(part, name=f"{pair.name}/" * prefixed + part.name) for part in narrow)


def read_parts(
    layout: Layout, parts: Sequence[Part], admit: Collection[str]
) -> tuple[dict[str, Reading], dict[str, Checked]]:
    """The models that could be read, and the rejected ones. To admit a doubtful column is to say that it is a model."""
    limits.check_stack_size(layout.n_train, len(layout.classes), len(parts))
    require_room(layout, models=len(parts))
    readings: dict[str, Reading] = {}
    rejected: dict[str, Checked] = {}
    with progress_bar("Reading") as report:
        for part in parts:
            try:
                if part.oof is None or (part.problems and part.name not in admit):
                    raise Refusal(part.problems)
                readings[part.name] = read_submission(layout, part.oof, part.test, part.options)
            except Refusal as refusal:
                rejected[part.name] = Checked("rejected", for_model(part.name, refusal.problems))
            report(advance=1, total=len(parts))
    return readings, rejected


def reading_notes(readings: Mapping[str, Reading]) -> list[str]:
    notes = [remark for reading in readings.values() for remark in reading.report["remarks"]]
    if unproven := [name for name, reading in readings.items() if reading.report["by_position"]]:
        notes.append(f"Read by position, with no ids to vouch for the order: {quoted(unproven)}.")
    return notes
