"""Arguments and options that several commands share."""

import contextlib
import json
from pathlib import Path
from typing import Any

import click

from foldstack.errors import FoldstackError
from foldstack.wording import printable
from foldstack_submissions.one_target import several_targets
from foldstack_submissions.wording import join_names

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)
TASKS = click.Choice(["regression", "binary", "multiclass"])
EFFORTS = click.Choice(["quick", "full"])
COMPLETION_SECONDS = 2


def complete_slug(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    from foldstack.connection import Connection

    with contextlib.suppress(FoldstackError):
        competitions = Connection(timeout=COMPLETION_SECONDS, retries=0).items("/competitions")
        return [printable(item["slug"]) for item in competitions if item["slug"].startswith(typed)]
    return []


def read_pairs(context: click.Context, parameter: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    if any("=" not in pair for pair in pairs):
        raise click.BadParameter("Write each as NAME=VALUE.")
    return dict(pair.split("=", 1) for pair in pairs)


def one_target(context: click.Context, parameter: click.Parameter, names: tuple[str, ...]) -> str | None:
    """An option that is given twice would otherwise keep its last value in silence."""
    if len(set(names)) > 1:
        raise click.BadParameter(str(several_targets(names)))
    return names[0] if names else None


def joined_names(context: click.Context, parameter: click.Parameter, names: tuple[str, ...]) -> str | None:
    return join_names(names) if len(names) > 1 else next(iter(names), None)


def typed(value: str) -> Any:
    """A number or a flag where the text spells one in JSON, and else the text."""
    with contextlib.suppress(ValueError):
        return json.loads(value)
    return value


def given(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def pairs_option(*names: str, help: str) -> Any:
    return click.option(*names, multiple=True, metavar="NAME=VALUE", callback=read_pairs, help=f"{help} Repeatable.")


slug_argument = click.argument("slug", shell_complete=complete_slug)
submission_argument = click.argument("submission_id", type=click.IntRange(0))
columns_option = click.option("--columns", help="The prediction columns, separated by commas.")
reading_option = pairs_option("--option", "options", help="How to read an ambiguous file.")
timeout_option = click.option("--timeout", type=click.FloatRange(0), metavar="SECONDS", help="Stop waiting after this.")
wait_option = click.option("--wait/--no-wait", default=True, help="Whether to wait for the result. By default, yes.")
grand_option = click.option(
    "--grand",
    "scope",
    is_flag=True,
    callback=lambda context, parameter, grand: "grand" if grand else "team",
    help="For hosts: over every team.",
)
_DATA_OPTIONS = (
    click.option("--test", type=FILE, help="The test rows."),
    click.option("--folds", type=FILE, help="Each training row's fold."),
    click.option("--sample", type=FILE, help="A sample submission, whose shape submission.csv takes."),
    click.option("--target", "target_column", multiple=True, callback=one_target, help="The target column."),
    click.option("--id", "id_column", multiple=True, callback=joined_names, help="The id column. Repeat it for two."),
    click.option("--task", type=TASKS),
    click.option("--metric", help="Such as rmse, mae, log_loss, roc_auc or accuracy."),
    click.option("--positive-class", help="By default, the last label in sorted order."),
    click.option("--fold-scheme", help="shuffled, stratified, grouped, time or holdout."),
    click.option("--n-folds", type=click.IntRange(2)),
    click.option("--fold-columns", help="The columns that hold the folds, separated by commas."),
    click.option("--group-column", help="Rows that share its value stay in one fold."),
    click.option("--time-column", help="What orders the rows in time."),
)


def data_options(command: Any) -> Any:
    """What describes a data set, to a server or to `blend`."""
    for option in reversed(_DATA_OPTIONS):
        command = option(command)
    return command
