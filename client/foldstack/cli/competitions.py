"""Creating, joining and running competitions."""

from pathlib import Path
from typing import Any

import click

import foldstack
from foldstack.cli import hosting
from foldstack.cli import options as shared
from foldstack.cli.output import Command, answer, report, say
from foldstack_submissions.one_target import only_target


@click.command(cls=Command)
@click.argument("slug")
@click.option("--train", type=shared.FILE, required=True, help="The training rows, with the target.")
@click.option("--solution", type=shared.FILE, help="The test rows' labels, which stay hidden.")
@click.option("--hosted", is_flag=True, help="For rival teams. It needs --solution.")
@shared.data_options
@shared.pairs_option("--set", "settings", help="Any other setting, such as repeats=3 or daily_quota=5.")
@shared.timeout_option
def create(
    slug: str, train: Path, hosted: bool, settings: dict[str, str], timeout: float | None, **fields: Any
) -> None:
    """Create a competition from your files.

    The target and the task are proposed from the training file where you leave them out.
    """
    client = foldstack.Client()
    setup: dict[str, Any] = {"mode": "hosted" if hosted else "workspace", **shared.given(**fields), **settings}
    if "target_column" in settings and fields["target_column"]:
        only_target([fields["target_column"], settings["target_column"]])
    if not {"target_column", "task"} <= setup.keys():
        from foldstack.offline.proposals import read_data, with_proposals

        paths = shared.given(train=train, test=fields["test"], sample=fields["sample"])
        setup = with_proposals(read_data(paths, setup), setup)
    say(f"The target is '{setup['target_column']}' ({setup['task']}).")
    competition = client.create_competition(slug, train, **setup)
    report(competition.settle(timeout))


@click.command(cls=Command)
@shared.slug_argument
@click.option("--to", type=shared.FOLDER, help="The folder to save in. By default, one named SLUG.")
def download(slug: str, to: Path | None) -> None:
    """Download a competition's data and folds.

    From then on, `foldstack check` works with no server.
    """
    competition = foldstack.Client().competition(slug)
    paths = competition.download(to or Path(Path(slug).name))
    answer({"files": paths}, f"Saved {', '.join(map(str, paths))}.")


COMMANDS = (create, download, *hosting.COMMANDS)
