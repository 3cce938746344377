"""Seeing where things stand, refitting, and fetching the stack's files."""

import contextlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import foldstack
from foldstack.cli import options as shared
from foldstack.cli.output import Command, Exit, answer, finish, report, say, say_resource, say_table

if TYPE_CHECKING:
    from foldstack.client import Client
    from foldstack.stacks import Stack

BOARD_COLUMNS = ("rank", "name", "person", "score", "spread", "share", "weight", "public_score", "entries", "movement")
MEMBER_COLUMNS = ("name", "author", "cv_score", "weight", "share", "loss_without")
FILES = ("submission.csv", "probabilities.csv", "oof.csv", "oof_probabilities.csv", "weights.csv", "model")
stack_option = click.option("--stack", "stack_id", type=click.IntRange(0), help="A stack's id. By default the current.")


@click.command(cls=Command)
@click.argument("slug", required=False, shell_complete=shared.complete_slug)
@click.option("--submission", "submission_id", type=click.IntRange(0), help="Show this submission alone.")
@shared.grand_option
def status(slug: str | None, submission_id: int | None, scope: Any) -> None:
    """List your competitions, or your submissions to one."""
    from foldstack.submissions import LISTED

    client = foldstack.Client()
    if submission_id is not None:
        return report(client.submission(submission_id))
    if slug is None:
        rows = client.competition_rows()
        answer(rows)
        columns = ("slug", "title", "mode", "task", "metric", "state", "phase")
        return say_table(rows, columns, "You are in no competition yet. Use `foldstack create` or `foldstack join`.")
    competition = client.competition(slug)
    rows = [submission.json for submission in competition.submissions(scope)] if competition.you else []
    answer({**competition.json, "submissions": rows})
    say_resource(competition)
    say()
    say_table(rows, LISTED, "No submissions yet. Use `foldstack submit`.")


@click.command(cls=Command)
@shared.slug_argument
@click.option("--own", is_flag=True, help="Your team's submissions, by out-of-fold score.")
@click.option("--top", type=click.IntRange(1), help="Only this many rows.")
def leaderboard(slug: str, own: bool, top: int | None) -> None:
    """Show the leaderboard."""
    board = foldstack.Client().competition(slug).standings(own=own)
    board["rows"] = board["rows"][:top]
    answer(board)
    say_table([*board.get("benchmarks", ()), *board["rows"]], BOARD_COLUMNS, "Nothing is ranked yet.")


@click.command(cls=Command)
@shared.slug_argument
@click.option("--effort", type=shared.EFFORTS, default="full", show_default=True)
@click.option("--learner", "learners", multiple=True, help="A meta-learner, by name. Repeatable.")
@click.option("--levels", type=click.IntRange(1), help="How many levels of meta-learners.")
@click.option("--passthrough", help="The features that they see: all, none, or names separated by commas.")
@shared.grand_option
@shared.wait_option
@shared.timeout_option
def refit(
    slug: str, learners: tuple[str, ...], passthrough: Any, wait: bool, timeout: float | None, **settings: Any
) -> None:
    """Fit a new stack over every accepted submission."""
    features = passthrough if passthrough in (None, "all", "none") else passthrough.split(",")
    stack = foldstack.Client().competition(slug).refit(learners=learners or None, passthrough=features, **settings)
    answer((stack.settle(timeout) if wait else stack).json)
    say_resource(stack)
    say_table(stack.member_rows(), MEMBER_COLUMNS)
    finish([stack.state])


def _chosen_stack(
    slug: str, stack_id: int | None, timeout: float | None, scope: Any = "team", wait: bool = True
) -> "Stack":
    client = foldstack.Client()
    competition = client.competition(slug)
    if stack_id is None:
        if wait:
            _wait_for_todays_members(client, slug, scope, timeout)
        return competition.stack(scope)
    stack = client.stack(stack_id)
    if stack_id not in (row["id"] for row in competition.stack_rows(stack.scope)):
        raise foldstack.NotFound.of("not_found", f"The stack with id {stack_id} is not one of {slug}.")
    return stack


def _wait_for_todays_members(client: "Client", slug: str, scope: Any, timeout: float | None) -> None:
    """While the default stack is stale or missing, wait for the refits under way: quick ones first."""
    from foldstack.resources import PENDING

    competition = client.competition(slug)
    pending = [row for row in competition.stack_rows(scope) if row["state"] in PENDING]
    for row in sorted(pending, key=lambda row: row["effort"] != "quick"):
        with contextlib.suppress(foldstack.Rejected):
            if not competition.stack(scope).stale:
                return
        with contextlib.suppress(foldstack.NotFound):  # a refit that finds no member leaves no trace
            client.stack(row["id"]).settle(timeout)


@click.command(cls=Command)
@shared.slug_argument
@click.option("--to", type=shared.FOLDER, default=".", help="The folder to save in. By default, this one.")
@click.option(
    "--file",
    "files",
    multiple=True,
    type=click.Choice(FILES),
    default=["submission.csv"],
    help="Repeatable. By default, submission.csv.",
)
@stack_option
@shared.grand_option
@shared.wait_option
@shared.timeout_option
def pull(
    slug: str, to: Path, files: tuple[str, ...], stack_id: int | None, scope: str, wait: bool, timeout: float | None
) -> None:
    """Download the stack's submission.csv.

    If the stack is stale, this waits for a refit that is under way. If it stays stale, the exit code is 8.
    """
    stack = _chosen_stack(slug, stack_id, timeout, scope, wait)
    paths = [stack.download(to / file, file=file) for file in files]
    answer({"stack": stack.json, "files": paths})
    say_resource(stack)
    say(f"Saved {', '.join(map(str, paths))}.")
    # Whoever names an older stack knows that it lacks the newer models.
    if any(stack_id is None or problem.code == "members_out" for problem in stack.stale):
        click.get_current_context().exit(Exit.STALE)


@click.command(cls=Command)
@shared.slug_argument
@click.argument("rows", type=shared.FILE)
@click.option("--to", type=click.Path(dir_okay=False, path_type=Path), default="predictions.csv", show_default=True)
@click.option("--trainable-only", is_flag=True, help="Re-fit without the members that came as prediction files.")
@stack_option
@shared.timeout_option
def predict(slug: str, rows: Path, to: Path, trainable_only: bool, stack_id: int | None, timeout: float | None) -> None:
    """Predict a table of new ROWS with the stack."""
    prediction = _chosen_stack(slug, stack_id, timeout).predict(rows, trainable_only=trainable_only)
    try:
        prediction.wait(timeout)
    except KeyboardInterrupt:
        prediction.cancel()  # nobody could fetch its result
        raise
    for remark in prediction.json.get("remarks", ()):
        say(remark)
    answer({**prediction.json, "file": prediction.download(to)}, f"Saved {prediction.n_rows:,} predictions in {to}.")


COMMANDS = (status, leaderboard, refit, pull, predict)
