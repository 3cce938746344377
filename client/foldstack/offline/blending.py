"""From a folder of prediction files to a submission and a report."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from foldstack.files import replacing, scratch_folder
from foldstack.folders import find_pairs
from foldstack.offline.checking import Checked
from foldstack.offline.gathering import DATA_FILES, find_data, gather
from foldstack.offline.reading import Answers, for_model, prepare, read_parts, reading_notes
from foldstack.progress import progress_bar
from foldstack_stacking.engine import fit_stack
from foldstack_stacking.plan import Effort
from foldstack_stacking.problems import Problem, Refusal
from foldstack_stacking.report import render_report
from foldstack_stacking.result import StackResult
from foldstack_stacking.screen import screen_members
from foldstack_stacking.truth import Predictions, Truth
from foldstack_submissions import export
from foldstack_submissions.bulk import Part, as_part
from foldstack_submissions.dataset import Dataset
from foldstack_submissions.pairing import STACK_OOF
from foldstack_submissions.predictions import NO_TEST_FILE, Reading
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
    test_columns: str = "",
    options: Sequence[str] = (),
    admit: Collection[str] = (),
    **settings: Any,
) -> Blended:
    """`settings` are the data files, by role, and the fields of a `Setup`."""
    answers = Answers.parse(options, {"columns": columns, "test_columns": test_columns})
    data = find_data(folder, {role: settings.pop(role, None) for role in DATA_FILES})
    pairs = _find_models(folder, list(data.values()), to / SUBMISSION)
    dataset, notes = gather(data, settings, pairs)
    with scratch_folder() as scratch:
        parts = prepare(dataset.layout, pairs, answers, each, scratch)
        readings, left_out = read_parts(dataset.layout, parts, admit)
    notes += reading_notes(readings)
    with progress_bar("Screening and stacking", delay=0):
        members, held = _screen(dataset, readings, admit, effort)
        left_out |= {name: Checked("held", for_model(name, problems)) for name, problems in held.items()}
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
    def parts(leave_out: Collection[Path]) -> list[Part]:
        pairs = find_pairs(folder, leave_out)
        return [as_part(pair, lambda entry: Source(str(entry.path), folder / entry.path)) for pair in pairs]

    if output.resolve() in [part.test.path.resolve() for part in parts(data) if part.test]:
        raise Refusal.of("would_overwrite", f"{output} holds a model's test predictions. Write elsewhere with --to.")
    return parts([*data, output])


def _screen(
    dataset: Dataset, readings: Mapping[str, Reading], admit: Collection[str], effort: Effort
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
    truth, screened, references = _with_references(dataset, members, effort)
    verdicts = screen_members(
        truth,
        screened,
        references=references,
        trusted=admit,
        by_position=[name for name in members if readings[name].report["by_position"]],
        classes=dataset.layout.classes,
    )
    held |= {name: verdict.problems for name, verdict in verdicts.items() if verdict.held}
    return {name: member for name, member in members.items() if name not in held}, held


def _with_references(
    dataset: Dataset, members: Mapping[str, Predictions], effort: Effort
) -> tuple[Truth, Mapping[str, Predictions], dict[str, Predictions]]:
    truth, features = dataset.layout.truth, dataset.features
    if not members or not dataset.has_references or features is None:
        return truth, members, {}
    # scikit-learn takes as long to import as the rest of a quick blend takes to run.
    from foldstack_stacking.screen.quick import with_quick_references
    from foldstack_stacking.screen.references import train_references

    if effort == "quick":
        return with_quick_references(truth, members, features, dataset.test_features)
    return truth, members, train_references(truth, features, dataset.test_features)


def _nothing_left(left_out: Mapping[str, Checked]) -> Refusal:
    reasons = [
        replace(problem, message=f"{name}: {problem.message}")
        for name, checked in left_out.items()
        for problem in checked.problems
    ]
    overrule = " To stack one that is held, give --admit NAME." * any(c.state == "held" for c in left_out.values())
    return Refusal([Problem("no_members", f"No model is left to stack.{overrule}"), *reasons])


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
