"""The ways to look at a leaderboard: by team, submission or person, and by contribution after the close."""

from collections.abc import Sequence
from typing import Literal

from django.http import HttpResponse

from foldstack_platform.competitions.models import Competition
from foldstack_platform.errors import Conflict
from foldstack_platform.leaderboards.models import Leaderboard
from foldstack_platform.leaderboards.queries import list_leaderboards
from foldstack_platform.leaderboards.rankings import Row, submission_rows, with_movement
from foldstack_platform.pages.tables import Column
from foldstack_platform.spreadsheets import csv_response
from foldstack_platform.teams.models import Membership

View = Literal["team", "contribution", "submission", "person"]
_CSV_COLUMNS = {
    "team": ("score", "movement", "public_score", "entries"),
    "contribution": ("share",),
    "submission": ("score", "movement", "public_score", "private_score", "person", "spread", "weight", "share"),
    "person": ("score", "movement", "best", "entries", "weight", "share"),
}
_NAMES = {"live": "Live", "final": "Final", "public": "Public, at the close"}


def published_boards(competition: Competition) -> list[Row]:
    """Newest first, each with a label to choose it by."""
    boards = list(list_leaderboards(competition))
    labels = [_NAMES.get(board.kind) or f"Night of {competition.local_time(board.published_at)}" for board in boards]
    # Version 0.1 published another final leaderboard after each sanction.
    labels[1:] = ["Final, before a sanction" if label == "Final" else label for label in labels[1:]]
    return [{"pk": board.pk, "label": label} for board, label in zip(boards, labels, strict=True)]


def views_offered(board: Leaderboard, seat: Membership | None, latest: bool) -> dict[str, str]:
    """The first is the default. A hosted snapshot holds teams alone, so one's own models are shown only as of now."""
    if not board.competition.hosted:
        return {"submission": "Submissions", "person": "People"}
    views = {"team": "Teams"}
    if board.contributions:
        views["contribution"] = "Contribution"
    if seat and latest:
        views |= {"submission": "Our submissions", "person": "Our people"}
    return views


def rows_of(board: Leaderboard, view: str, seat: Membership | None) -> list[Row]:
    competition = board.competition
    if view == "contribution":
        return [{**row, "share": row["score"], "score": None} for row in board.contributions]
    if view != "team" and competition.hosted:
        assert seat is not None
        own = submission_rows(competition, seat.team)
        return person_rows(own) if view == "person" else own
    rows = board.rows
    if view == "person":
        earlier = competition.leaderboards.filter(kind=Leaderboard.Kind.NIGHTLY, pk__lt=board.pk).first()
        rows = with_movement(person_rows(rows), person_rows(earlier.rows) if earlier else [])
    benchmarks = [{**row, "benchmark": True} for row in board.benchmarks if row["score"] is not None]
    return sorted([*rows, *benchmarks], key=lambda row: competition.loss(row["score"]))


def results_csv(board: Leaderboard, view: str | None, seat: Membership | None) -> HttpResponse:
    """The ranking that the page shows under the same view, without the benchmarks."""
    competition = board.competition
    offered = list(views_offered(board, seat, latest=board == list_leaderboards(competition).first()))
    view = view or offered[0]
    if view not in offered:
        raise Conflict.of(
            "no_such_ranking", f"This leaderboard has no ranking by {view}. Choose {' or '.join(offered)}."
        )
    columns = ("rank", "name", *_CSV_COLUMNS[view])
    rows = ([row.get(column) for column in columns] for row in rows_of(board, view, seat) if not row.get("benchmark"))
    ending = "" if view == offered[0] else f"-{view}"
    return csv_response(f"{competition.slug}-{board.kind}{ending}.csv", columns, rows)


def own_row_id(view: str, seat: Membership | None, username: str) -> int | str | None:
    if seat is None or view == "submission":
        return None
    return username if view == "person" else seat.team_id


def person_rows(submissions: Sequence[Row]) -> list[Row]:
    """People under their best submission, from ranked ones, with the credit of all that they sent."""
    people: dict[str, Row] = {}
    for row in submissions:
        name = row["person"]
        best = {key: row.get(key) for key in ("score", "spread", "within_noise")}
        person = people.setdefault(
            name, {"rank": len(people) + 1, "id": name, "name": name, "best": row["name"], "best_id": row["id"], **best}
        )
        person["entries"] = person.get("entries", 0) + 1
        for key in ("share", "weight"):
            if key in row:
                person[key] = person.get(key, 0) + row[key]
    return list(people.values())


def columns_of(competition: Competition, board: Leaderboard, view: str) -> list[Column]:
    high_first = competition.scorer.greater_is_better
    hidden = "Private score" if board.kind == Leaderboard.Kind.FINAL else "Public score"
    return [
        Column("rank", "#"),
        Column("name", "Team" if view == "contribution" else view.capitalize(), text=True),
        Column("person", "By", text=True, wide=True),
        Column("best", "Best submission", text=True, wide=True),
        Column("score", hidden if view == "team" else "Score", high_first),
        Column("public_score", "Public", high_first, wide=True),
        Column("private_score", "Private", high_first, wide=True),
        Column("share", "Contribution", descending=True),
        Column("weight", "Weight", descending=True, wide=True),
        Column("movement", "Moved", descending=True, wide=view != "team"),
        Column("entries", "Entries" if view == "team" else "Models", descending=True, wide=True),
        Column("fit_seconds", "Fit", wide=True),
        Column("predict_seconds", "Predict", wide=True),
    ]
