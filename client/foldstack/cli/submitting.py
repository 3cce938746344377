"""Handing work in, and changing it afterwards."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import foldstack
from foldstack.cli import options as shared
from foldstack.cli.output import Command, answer, finish, report, say, say_problems, say_table
from foldstack_submissions.file_names import model_name

if TYPE_CHECKING:
    from foldstack.submissions import Batch, Submission

MODEL_SUFFIXES = (".py", ".skops")
MANY_COLUMNS = ("id", "name", "state", "cv_score", "public_score", "share", "weight")
notes_option = click.option("--notes", default="", help="What you tried.")
code_url_option = click.option("--code-url", default="", help="A link to its code.")
test_from_option = click.option(
    "--test-from",
    type=click.Choice(["folds", "refit"]),
    default="folds",
    help="What predicts a model's test rows: the fold models' mean (the default), or a fit on all rows.",
)


def report_one(submission: "Submission", wait: bool, timeout: float | None) -> None:
    report(submission.wait_for_stack(timeout) if wait else submission)


def report_many(submissions: Sequence["Submission"], wait: bool, timeout: float | None) -> None:
    if wait:
        for submission in submissions:
            submission.settle(timeout)
        # The last to arrive goes first: the stack that holds it holds the others too.
        for submission in reversed(submissions):
            submission.wait_for_stack(timeout)
    _list(submissions)


def report_batch(batch: "Batch", timeout: float | None) -> None:
    """The stack that holds the last of them holds the others too, and the batch then tells of all at once."""
    for submission in reversed(batch.wait(timeout).submissions):
        if submission.state == "accepted" and submission.wait_for_stack(timeout).state == "accepted":
            break
    _list(batch.refresh().submissions)


def _list(submissions: Sequence["Submission"]) -> None:
    answer([submission.json for submission in submissions])
    say_table([submission.json | (submission.contribution or {}) for submission in submissions], MANY_COLUMNS)
    for submission in submissions:
        say_problems(submission.problems, submission.label)
    finish(submission.state for submission in submissions)


@click.command(cls=Command)
@shared.slug_argument
@click.argument("path", type=click.Path(exists=True, path_type=Path))
@click.argument("test", type=shared.FILE, required=False)
@click.option("--name", help="By default, the file's.")
@click.option("--each", is_flag=True, help="One submission for each column of a wide file.")
@click.option("--dry-run", is_flag=True, help="Score and screen, keeping nothing and using no quota.")
@click.option("--parent", "parents", multiple=True, help="A submission it is built on, by id or name. Repeatable.")
@shared.columns_option
@shared.reading_option
@test_from_option
@notes_option
@code_url_option
@shared.wait_option
@shared.timeout_option
def submit(slug: str, path: Path, test: Path | None, wait: bool, timeout: float | None, **flags: Any) -> None:
    """Submit predictions, a folder of them, or a model.

    PATH is an out-of-fold file, with its TEST file after it; a folder or a zip of such pairs; or a .py or .skops model.
    """
    competition = foldstack.Client().competition(slug)
    name = flags["name"] or model_name(str(path.absolute())) or path.stem
    reading = {"columns": flags["columns"], "options": flags["options"]}
    about = {"notes": flags["notes"], "code_url": flags["code_url"]}
    bare_zip = path.suffix.lower() == ".zip" and not (test or flags["name"] or flags["dry_run"])
    if path.is_dir() or bare_zip or flags["each"]:
        _refuse_flags("many models at once", flags, "name", "dry_run", "parents", *reading, *about)
        batch = competition.submit_many(path, test)
        return report_batch(batch, timeout) if wait else report(batch)
    if path.suffix.lower() in MODEL_SUFFIXES:
        _refuse_flags("a model", {**flags, "test": test}, "test", "dry_run", "parents", *reading)
        return report_one(competition.submit_model(name, path, test_from=flags["test_from"], **about), wait, timeout)
    if flags["dry_run"]:
        return report(competition.dry_run(path, test, **reading).settle(timeout))
    parents = [int(parent) if parent.isdecimal() else parent for parent in flags["parents"]]
    report_one(competition.submit(name, path, test, parents=parents, **reading, **about), wait, timeout)


def _refuse_flags(what: str, flags: dict[str, Any], *names: str) -> None:
    parameters = click.get_current_context().command.params
    if unusable := [parameter.opts[0] for parameter in parameters if parameter.name in names and flags[parameter.name]]:
        raise click.UsageError(f"{', '.join(unusable)} cannot be used with {what}.")


@click.command(cls=Command)
@shared.slug_argument
@click.argument("model", required=False)
@click.option("--starters", is_flag=True, help="Train a diverse set, chosen from the table's shape.")
@click.option("--name", help="By default, the model's.")
@shared.pairs_option("--set", "parameters", help="One of the model's parameters.")
@test_from_option
@notes_option
@shared.wait_option
@shared.timeout_option
def train(
    slug: str,
    model: str | None,
    starters: bool,
    name: str | None,
    parameters: dict[str, str],
    wait: bool,
    timeout: float | None,
    **about: Any,
) -> None:
    """Have the workers train a built-in MODEL, or list those models."""
    if starters and (model or name or parameters):
        raise click.UsageError("Give either a model or --starters.")
    competition = foldstack.Client().competition(slug)
    if starters:
        return report_many(competition.submit_starters(), wait, timeout)
    if model:
        values = {parameter: shared.typed(value) for parameter, value in parameters.items()}
        return report_one(competition.submit_model(name or model, model, parameters=values, **about), wait, timeout)
    offer = competition.catalogue()
    answer(offer)
    say_table(offer["catalogue"], ("name", "label"))
    say("With --json, each model's parameters are listed too.")


@click.command(cls=Command)
@shared.submission_argument
@shared.reading_option
@click.option("--each", is_flag=True, help="Make a submission of each prediction column.")
@shared.timeout_option
def reread(submission_id: int, options: dict[str, str], each: bool, timeout: float | None) -> None:
    """Settle an ambiguous upload without sending it again."""
    if each == bool(options):
        raise click.UsageError("Give either --option or --each.")
    submission = foldstack.Client().submission(submission_id)
    if each:
        return report_batch(submission.split(), timeout)
    report_one(submission.choose(None, **options), True, timeout)


def _say_state(submission: "Submission") -> None:
    answer(submission.json, f"{submission.heading} is now {submission.state}.")


@click.command(cls=Command)
@shared.submission_argument
@click.option("--undo", is_flag=True, help="Bring a withdrawn submission back.")
def withdraw(submission_id: int, undo: bool) -> None:
    """Take a submission out, or stop a model's training."""
    submission = foldstack.Client().submission(submission_id)
    if undo:
        return _say_state(submission.restore())
    _say_state(submission.cancel() if submission.in_training else submission.withdraw())


@click.command(cls=Command)
@shared.submission_argument
def remove(submission_id: int) -> None:
    """Delete a rejected or failed upload, with its files."""
    submission = foldstack.Client().submission(submission_id)
    submission.remove()
    answer({"id": submission_id}, f"{submission.heading} is removed.")


@click.command(cls=Command)
@shared.submission_argument
@click.argument("decision", type=click.Choice(["admit", "exclude", "screen"]))
@click.option("--reason", default="", help="For the audit log.")
@shared.grand_option
def review(submission_id: int, decision: Any, reason: str, scope: Any) -> None:
    """Overrule the screen, or hand a submission back to it."""
    submission = foldstack.Client().submission(submission_id)
    _say_state(submission.review(None if decision == "screen" else decision, reason, scope=scope))


COMMANDS = (submit, train, reread, withdraw, remove, review)
