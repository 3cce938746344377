"""Who stands where: a team's submissions by out-of-fold score, and teams by their hidden-row scores."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from django.db.models import F, QuerySet

from foldstack_platform.competitions.models import Competition
from foldstack_platform.jobs.models import Progress
from foldstack_platform.leaderboards.models import Entry
from foldstack_platform.stacks.models import Member
from foldstack_platform.submissions.models import label_of
from foldstack_platform.submissions.queries import admitted_submissions
from foldstack_platform.teams.models import Team

Row = dict[str, Any]


def ranked(competition: Competition, rows: Iterable[Row]) -> list[Row]:
    """Best first. The rows come in order of arrival and the sort is stable, so a tie goes to the earlier."""
    scored = sorted((row for row in rows if row["score"] is not None), key=lambda row: competition.loss(row["score"]))
    return [{"rank": rank, **row} for rank, row in enumerate(scored, start=1)]


def with_movement(rows: list[Row], earlier: Iterable[Row]) -> list[Row]:
    """Add the places gained since an earlier ranking; None for a newcomer."""
    was = {row["id"]: row["rank"] for row in earlier}
    return [{**row, "movement": was[row["id"]] - row["rank"] if row["id"] in was else None} for row in rows]


def submission_rows(competition: Competition, team: Team) -> list[Row]:
    """A team's accepted submissions, with their part in the team's stack."""
    parts = {
        part["submission"]: {name: value for name, value in part.items() if name != "submission"}
        for part in Member.objects.filter(stack__team=team, stack__current=True).values(
            "submission", "weight", "share", within_noise=F("details__within_noise_of_best")
        )
    }
    rows = admitted_submissions(competition, team).values(
        "id",
        "fit_seconds",
        "predict_seconds",
        label=label_of(),
        person=F("author__username"),
        score=F("cv_score"),
        spread=F("cv_spread"),
        public_score=F("entry__public_score"),
        private_score=F("entry__private_score"),
        duplicate_of=F("admissions__duplicate_of"),
    )
    return ranked(competition, (named | parts.get(named["id"], {}) for named in map(_under_label, rows)))


def _under_label(values: Mapping[str, Any]) -> Row:
    return {"name" if key == "label" else key: value for key, value in values.items()}


def live_entries(competition: Competition) -> QuerySet[Entry]:
    """Entries that count: scored and not withdrawn. Held ones count, since hidden rows cannot be faked."""
    return competition.entries.filter(progress=Progress.DONE, submission__withdrawn_at=None)


def competing_entries(competition: Competition) -> QuerySet[Entry]:
    return live_entries(competition).filter(team__house=False, team__disqualified_reason="")


def team_rows(
    competition: Competition, entries: QuerySet[Entry], scores: Mapping[int, float | None] | None = None
) -> list[Row]:
    """Each team under its best entry, by `scores` or else on the public rows. Rivals read it, so it names no model."""
    counts = Counter(competing_entries(competition).values_list("team", flat=True))
    candidates = (
        {"id": team, "name": name, "score": scores[pk] if scores else public, "entry": pk, "entries": counts[team]}
        for team, name, public, pk in entries.values_list("team", "team__name", "public_score", "pk")
    )
    best: dict[int, Row] = {}
    for row in ranked(competition, candidates):
        best.setdefault(row["id"], {**row, "rank": len(best) + 1})
    return list(best.values())


def benchmark_rows(competition: Competition, score: str) -> list[Row]:
    """What stands beside the ranking: the team's stack in a workspace; else the hosts' entries."""
    if not competition.hosted:
        stacks = competition.stacks.filter(current=True, team__house=True)
        return [
            {"name": f"Stack {number}", "score": cv, "public_score": public, "private_score": private}
            for number, cv, public, private in stacks.values_list(
                "number", "cv_score", "entry__public_score", "entry__private_score"
            )
        ]
    entries = live_entries(competition)
    hosts = entries.filter(team__house=True).exclude(stack__current=False)
    named = hosts.values_list(label_of("submission__"), score)
    rows = [{"name": name or "Hosts' stack", "score": value} for name, value in named]
    grand = entries.filter(team=None, stack__current=True)
    rows += [{"name": "Grand stack", "score": value} for value in grand.values_list(score, flat=True)]
    return [{**row, "rank": None} for row in ranked(competition, rows)]


def movers(rows: list[Row]) -> list[Row]:
    """The ten longest moves. A newcomer has climbed from below the last place."""

    def places(row: Row) -> int:
        return len(rows) + 1 - row["rank"] if row["movement"] is None else abs(row["movement"])

    moved = sorted(filter(places, rows), key=places, reverse=True)[:10]
    return [{key: row[key] for key in ("name", "rank", "movement")} for row in moved]
