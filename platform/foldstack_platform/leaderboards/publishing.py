"""Publishing leaderboards. Every function here runs under the competition's lock."""

from typing import Any

from foldstack_platform.competitions.models import Competition
from foldstack_platform.leaderboards.models import Leaderboard
from foldstack_platform.leaderboards.rankings import (
    Row,
    benchmark_rows,
    competing_entries,
    movers,
    submission_rows,
    team_rows,
    with_movement,
)
from foldstack_platform.stacks.queries import current_stack
from foldstack_platform.teams.models import Team


def public_rows(competition: Competition) -> list[Row]:
    if competition.hosted:
        return team_rows(competition, competing_entries(competition))
    return submission_rows(competition, competition.teams.get(house=True))


def last_nightly(competition: Competition) -> Leaderboard | None:
    return competition.leaderboards.filter(kind=Leaderboard.Kind.NIGHTLY).first()


def publish(competition: Competition, kind: Leaderboard.Kind, **contents: Any) -> Leaderboard:
    competition.leaderboards.filter(kind=Leaderboard.Kind.LIVE).delete()
    return competition.leaderboards.create(kind=kind, **contents)


def _standings(competition: Competition, previous: Leaderboard | None) -> dict[str, Any]:
    return {
        "rows": with_movement(public_rows(competition), previous.rows if previous else []),
        "benchmarks": benchmark_rows(competition, "public_score"),
    }


def publish_live(competition: Competition) -> None:
    """Bring the leaderboard up to date between nights."""
    if Competition.objects.filter(pk=competition.pk, closed_at=None).exists():
        previous = last_nightly(competition)
        standings = _standings(competition, previous)
        changes = previous.changes_among(standings["rows"]) if previous else {}
        publish(competition, Leaderboard.Kind.LIVE, changes=changes, **standings)


def publish_nightly(competition: Competition) -> Leaderboard:
    previous = last_nightly(competition)
    standings = _standings(competition, previous)
    team = None if competition.hosted else competition.teams.get(house=True)
    changes = stack_changes(competition, team, previous.changes if previous else {})
    if competition.hosted:  # the grand stack's members are rivals' models: count them, and name none
        changes["new_member_names"] = []
    return publish(
        competition, Leaderboard.Kind.NIGHTLY, changes={**changes, "moved": movers(standings["rows"])}, **standings
    )


def stack_changes(competition: Competition, team: Team | None, before: dict[str, Any]) -> dict[str, Any]:
    """How a scope's default stack differs from the one that `before` describes."""
    stack = current_stack(competition, team)
    if stack is None:
        return {}
    earlier = competition.stacks.filter(team=team, number=before.get("stack_number", 0)).first()
    known = set(earlier.members.values_list("submission", flat=True)) if earlier else set()
    members = list(stack.members.values_list("submission", "key"))
    new = [stack.names[key] for submission, key in members if submission not in known]
    return {
        "stack_number": stack.number,
        "members": len(members),
        "new_members": len(new),
        "new_member_names": new,
        "cv_score": stack.cv_score,
        "previous_cv_score": before.get("cv_score"),
        "gain": stack.summary["gain"],
    }
