"""The operator's commands for looking after a server."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from foldstack.cli.server import django_ready

if TYPE_CHECKING:
    from foldstack_platform.operations.backup import Contents

COLOURS = {"ok": "green", "warning": "yellow", "error": "red"}


@click.command()
def doctor() -> None:
    """Check this server's parts and settings. Exits with 1 if one is broken."""
    with django_ready():
        from foldstack_platform.operations.doctor import examine

        levels = set()
        for finding in examine():
            levels.add(finding.level)
            level = click.style(f"{finding.level:8}", fg=COLOURS[finding.level])
            click.echo(f"{level}{finding.part:10}{finding.message}")
    if "error" in levels:
        raise click.exceptions.Exit(1)


def _report(outcome: str, contents: "Contents") -> None:
    click.echo(f"{outcome}: {contents.rows:,} rows and {contents.files:,} files.")
    if contents.missing:
        raise click.ClickException(f"{len(contents.missing):,} files were missing, such as {contents.missing[0]}.")


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def backup(file: Path) -> None:
    """Write the database and every stored file to one zip. The server may keep running."""
    if not file.parent.is_dir():
        raise click.BadParameter(f"There is no folder {file.parent}.", param_hint="FILE")
    with django_ready():
        from foldstack_platform.operations.backup import write_backup

        _report(f"Wrote {file}", write_backup(file))


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def restore(file: Path) -> None:
    """Fill a new server from a backup, whichever back end made it."""
    with django_ready():
        from foldstack_platform.operations.restore import restore_backup

        _report(f"Restored {file}", restore_backup(file))


@click.command()
def tidy() -> None:
    """Remove orphaned files and old jobs, and compress what is at full size. A running server does so hourly."""
    with django_ready():
        from foldstack_platform.operations.housekeeping import tidy_shared, tidy_this_machine

        removed = tidy_shared() + tidy_this_machine()
    click.echo(f"Removed {', '.join(f'{count:,} {what}' for what, count in removed.items()) or 'nothing'}.")


COMMANDS = (doctor, backup, restore, tidy)
