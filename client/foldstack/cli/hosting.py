"""Joining and running competitions."""

from typing import Any

import click

import foldstack
from foldstack.cli import options as shared
from foldstack.cli.output import Command, answer, report, say_facts, say_table

ENTRY_COLUMNS = ("id", "name", "state", "public_score", "private_score", "final", "counts")
DATES = ("starts_at", "ends_at", "merge_deadline")


@click.command(cls=Command)
@shared.slug_argument
@click.option("--as", "kind", type=click.Choice(["teammate", "participant", "host"]))
def invite(slug: str, kind: Any) -> None:
    """Print a link that brings someone in.

    By default they join your team or, if you host a competition between teams, start their own.
    """
    competition = foldstack.Client().competition(slug)
    hosts_rivals = competition.mode == "hosted" and competition.you and competition.you["role"] == "host"
    kind = kind or ("participant" if hosts_rivals else "teammate")
    link = competition.team.invite() if kind == "teammate" else competition.hosting.invite(kind)
    answer({"url": link}, link)


@click.command(cls=Command)
@click.argument("where", metavar="LINK_OR_SLUG")
@click.option("--team", default="", help="The name of the team that you start.")
@click.option("--leave-team", is_flag=True, help="Agree to leave the team that you are in now.")
def join(where: str, team: str, leave_team: bool) -> None:
    """Accept an invitation, join an open competition, or return to the empty team that you left."""
    client = foldstack.Client()
    if "/" in where:
        report(client.accept_invitation(where, team, leave_team=leave_team))
    else:
        report(client.competition(where).join(team))


@click.command(cls=Command)
@shared.slug_argument
@click.argument("changes", nargs=-1, metavar="[NAME=VALUE]...", callback=shared.read_pairs)
def settings(slug: str, changes: dict[str, Any]) -> None:
    """Show a competition's settings, or as its host change them.

    An empty value clears a date.
    """
    from foldstack.settings import Settings

    competition = foldstack.Client().competition(slug)
    kinds = Settings.__annotations__
    if changes:
        cleared = [name for name, value in changes.items() if not value and kinds.get(name) is not str]
        changes.update(dict.fromkeys(cleared))
        competition.hosting.configure(**changes)
    current = {name: competition.json[name] for name in kinds}
    answer(current)
    say_facts(competition.heading, current | {name: competition.in_own_zone(current[name]) for name in DATES})


@click.command(cls=Command)
@shared.slug_argument
@click.argument("entry_ids", nargs=-1, type=click.IntRange(0))
@click.option("--clear", is_flag=True, help="Leave the choice to the public scores.")
def final(slug: str, entry_ids: tuple[int, ...], clear: bool) -> None:
    """List your team's entries, or pick the final ones."""
    team = foldstack.Client().competition(slug).team
    if entry_ids or clear:
        team.pick_final(entry_ids)
    rows = team.entry_rows()
    answer(rows)
    say_table(rows, ENTRY_COLUMNS, "Your team has no entry yet.")


@click.command(cls=Command)
@shared.slug_argument
@click.confirmation_option(prompt="Only a workspace can be reopened. Close it now?")
@shared.wait_option
@shared.timeout_option
def close(slug: str, wait: bool, timeout: float | None) -> None:
    """End a competition now, and publish its final ranking."""
    competition = foldstack.Client().competition(slug).hosting.close()
    report(competition.wait_until_closed(timeout) if wait else competition)


@click.command(cls=Command)
@shared.slug_argument
def reopen(slug: str) -> None:
    """Open a closed workspace again, with no deadline."""
    report(foldstack.Client().competition(slug).hosting.reopen())


COMMANDS = (invite, join, settings, final, close, reopen)
