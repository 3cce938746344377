"""Taking a deleted account's name out of the places that copied it: team names, leaderboards and the audit log."""

import re
from itertools import count

from django.db.models import Q

from foldstack_platform.competitions.models import Competition
from foldstack_platform.leaderboards.rankings import Row
from foldstack_platform.teams.models import Membership, Team


def erase_name(seat: Membership, alias: str) -> None:
    """Call it under the competition's lock, while the account still has its name.

    Only the person's own teams are renamed: a rival's may share a word with a username by chance.
    """
    competition, username = seat.competition, seat.user.username
    mention = re.compile(rf"(?<!\w){re.escape(username)}(?!\w)", re.IGNORECASE)
    renamed, team_names = {}, {}
    for team in competition.teams.filter(Q(pk=seat.team_id) | Q(founder=seat.user)):
        if mention.search(team.name):
            name = _unused_name(team)
            renamed[team.name], team.name = name, name
            team.save(update_fields=["name"])
        team_names[team.pk] = team.name
    others = set(competition.teams.exclude(pk__in=team_names).values_list("pk", flat=True))

    def erased(row: Row) -> Row:
        if not competition.hosted:
            return {**row, "person": alias} if row.get("person") == username else row
        if row["id"] in team_names and mention.search(row["name"]):  # perhaps under an earlier name
            name = team_names[row["id"]]
        elif row["id"] not in others and row["name"] == username:  # their team before a merge
            name = f"Team {row['id']}"
        else:
            return row
        renamed.setdefault(row["name"], name)
        return {**row, "name": name}

    # Oldest first, since a leaderboard's changes can name a team as the night before did.
    for board in competition.leaderboards.order_by("pk").iterator():
        contents = {
            "rows": list(map(erased, board.rows)),
            "contributions": list(map(erased, board.contributions)),
            "set_aside": {part: list(map(erased, rows)) for part, rows in board.set_aside.items()},
        }
        if competition.hosted and "moved" in board.changes:
            moved = [{**row, "name": renamed.get(row["name"], row["name"])} for row in board.changes["moved"]]
            board.revise(changes={**board.changes, "moved": moved})
        board.revise(**contents)
    _erase_from_log(competition, {**renamed, username: alias})


def _unused_name(team: Team) -> str:
    names = (f"Team {number}" for number in count(team.pk))
    return next(name for name in names if not team.competition.teams.filter(name__iexact=name).exists())


def _erase_from_log(competition: Competition, replacements: dict[str, str]) -> None:
    """Replace a name only where a line puts names, so that someone called `owner` or `data` garbles no other word."""
    names = "|".join(map(re.escape, sorted(replacements, key=len, reverse=True)))
    place = re.compile(rf"(?:^|(?<=, in )|(?<= to )|(?<= into ))(?:{names})(?=$|, |: | to | into )")
    for event in competition.events.filter(subject="").exclude(action="settings changed").iterator():
        detail = place.sub(lambda match: replacements[match[0]], event.detail)
        if detail != event.detail:
            event.detail = detail
            event.save(update_fields=["detail"])
