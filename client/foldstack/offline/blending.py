"""From a folder of prediction files to a submission and a report."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from tempfile import mkdtemp
from typing import Any

from foldstack.files import replacing, scratch_folder
from foldstack.folders import STACK_OOF, prediction_files
from foldstack.offline.checking import Checked
from foldstack.offline.gathering import DATA_FILES, find_data, gather
from foldstack.progress import progress_bar
from foldstack_stacking.engine import fit_stack
from foldstack_stacking.plan import Effort
from foldstack_stacking.problems import Problem, Refusal
from foldstack_stacking.report import render_report
from foldstack_stacking.result import StackResult
from foldstack_stacking.screen import screen_members
from foldstack_stacking.screen.misreading import at_chance
from foldstack_stacking.screen.references import train_references
from foldstack_stacking.screen.sample import draw_sample
from foldstack_stacking.truth import Predictions
from foldstack_submissions import export, limits
from foldstack_submissions.bulk import Found, Part, pair_files, split_wide
from foldstack_submissions.dataset import Dataset
from foldstack_submissions.layout import Layout
from foldstack_submissions.predictions import NO_TEST_FILE, Reading, read_submission
from foldstack_submissions.tables import Source
from foldstack_submissions.wording import quoted

SUBMISSION, REPORT = "submission.csv", "report.html"


@dataclass(frozen=True)
class Blended:
    summary: dict[str, Any]
    left_out: dict[str, Checked]
    notes: list[str]
    files: list[Path]

    def as_dict(self) -> dict[str, Any]:
        left_out = {name: checked.as_dict() for name, checked in self.left_out.items()}
        return {**self.summary, "left_out": left_out, "notes": self.notes, "files": self.files}


def blend_folder(
    folder: Path,
    to: Path,
    *,
    effort: Effort = "full",
    each: bool = False,
    columns: str = "",
    admit: Collection[str] = (),
    **settings: Any,
) -> Blended:
    """`settings` are the data files, by role, and the fields of a `Setup`."""
    data = find_data(folder, {role: settings.pop(role, None) for role in DATA_FILES})
    parts = _find_models(folder, list(data.values()), to / SUBMISSION)
    with scratch_folder() as scratch:
        dataset, notes = gather(data, settings, parts, scratch)
        if each or (len(parts) == 1 and not columns):
            parts = [narrow for part in parts for narrow in _split(dataset.layout, part, len(parts) > 1, scratch)]
        readings, left_out = _read(dataset.layout, parts, columns)
    with progress_bar("Screening and stacking", delay=0):
        members, held = _screen(dataset, readings, admit)
        left_out |= {name: Checked("held", problems) for name, problems in held.items()}
        if not members:
            raise _nothing_left(left_out)
        result = fit_stack(
            dataset.layout.truth, members, features=dataset.features, test_features=dataset.test_features, effort=effort
        )
    result.held, result.held_because = list(held), held
    rejections = [f"{name} was rejected. {Refusal(c.problems)}" for name, c in left_out.items() if name not in held]
    files = _write(dataset, result, to, f"Stack of {folder.resolve().name}", [*notes, *rejections])
    return Blended(result.summary(), left_out, notes, files)


def _find_models(folder: Path, data: Collection[Path], output: Path) -> list[Part]:
    def pairs(leave_out: Collection[Path]) -> list[Part]:
        files = prediction_files(folder, leave_out)
        return pair_files(Found(PurePosixPath(name), Source(name, path)) for name, path in files.items())

    if output.resolve() in [part.test.path.resolve() for part in pairs(data) if part.test]:
        raise Refusal.of("would_overwrite", f"{output} holds a model's test predictions. Write elsewhere with --to.")
    return pairs([*data, output])


def _split(layout: Layout, part: Part, prefixed: bool, scratch: Path) -> Iterator[Part]:
    """A part for each prediction column. A file that cannot be split goes on whole, to be rejected with reasons."""
    try:
        narrow = split_wide(layout, part.oof, part.test, Path(mkdtemp(dir=scratch))) if part.oof else []
    except Refusal:
        narrow = []
    if len(narrow) < 2:
        yield part
    else:
        yield from (Part(f"{part.name}/" * prefixed + one.name, one.oof, one.test, one.options) for one in narrow)


def _read(layout: Layout, parts: Sequence[Part], columns: str) -> tuple[dict[str, Reading], dict[str, Checked]]:
    limits.check_stack_size(layout.n_train, len(layout.classes), len(parts))
    readings: dict[str, Reading] = {}
    rejected: dict[str, Checked] = {}
    with progress_bar("Reading") as report:
        for part in parts:
            name = export.unused_name(part.name, {*readings, *rejected})
            try:
                if part.oof is None:
                    raise Refusal(part.problems)
                readings[name] = read_submission(layout, part.oof, part.test, {"columns": columns, **part.options})
            except Refusal as refusal:
                rejected[name] = Checked("rejected", refusal.problems)
            report(advance=1, total=len(parts))
    return readings, rejected


def _screen(
    dataset: Dataset, readings: Mapping[str, Reading], admit: Collection[str]
) -> tuple[dict[str, Predictions], dict[str, tuple[Problem, ...]]]:
    """The members that may enter the stack, and why the others may not."""
    if unknown := [name for name in admit if name not in readings]:
        raise Refusal.of("unknown_model", f"{quoted(unknown)} cannot be admitted. Choose among {quoted([*readings])}.")
    held = {
        name: reading.holds
        for name, reading in readings.items()
        if NO_TEST_FILE in reading.holds or (reading.holds and name not in admit)
    }
    members = {name: reading.predictions for name, reading in readings.items() if name not in held}
    layout, features = dataset.layout, dataset.features
    references = (
        {} if features is None or not members else train_references(layout.truth, features, dataset.test_features)
    )
    verdicts = screen_members(layout.truth, members, references=references, trusted=admit, classes=layout.classes)
    held |= {name: verdict.problems for name, verdict in verdicts.items() if verdict.held}
    without_ids = [name for name in members if readings[name].report["by_position"] and name not in admit]
    held = _out_of_order(layout, members, without_ids) | held
    return {name: member for name, member in members.items() if name not in held}, held


def _out_of_order(
    layout: Layout, members: Mapping[str, Predictions], without_ids: Collection[str]
) -> dict[str, tuple[Problem, ...]]:
    if not without_ids:
        return {}
    sample = draw_sample(layout.truth, list(members.values()))
    doubts = {name: at_chance(sample, at) for at, name in enumerate(members) if name in without_ids}
    return {name: (problem,) for name, problem in doubts.items() if problem}


def _nothing_left(left_out: Mapping[str, Checked]) -> Refusal:
    reasons = [Problem(p.code, f"{name}: {p.message}") for name, checked in left_out.items() for p in checked.problems]
    return Refusal([Problem("no_members", "No model is left to stack."), *reasons])


def _write(dataset: Dataset, result: StackResult, to: Path, title: str, notes: Sequence[str]) -> list[Path]:
    layout, files = dataset.layout, [to / STACK_OOF, to / REPORT]
    if result.test_decisions is not None:
        files.insert(0, to / SUBMISSION)
        with replacing(to / SUBMISSION) as file:
            export.write_submission(layout, result.test_decisions, file)
    with replacing(to / STACK_OOF) as file:
        export.write_oof(layout, result.oof_decisions, file)
    page = render_report(
        result, layout.truth, title=title, classes=layout.classes, features=dataset.features, notes=notes
    )
    with replacing(to / REPORT) as file:
        file.write(page.encode())
    return files
