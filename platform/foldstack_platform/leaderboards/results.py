"""A hosted competition's results, frozen at the close: a sanction only takes a team's rows out, or puts them back.

Every function here runs under the competition's lock, and reads no file.
"""

from collections.abc import Collection, Iterable, Mapping

from foldstack_platform.competitions.models import Competition
from foldstack_platform.leaderboards.entries import final_entry_ids
from foldstack_platform.leaderboards.models import Leaderboard
from foldstack_platform.leaderboards.publishing import last_nightly
from foldstack_platform.leaderboards.rankings import Row, competing_entries, team_rows, with_movement

NOISE_MARKS = ("within_noise", "within_noise_of_above")


def private_rows(competition: Competition, scores: Mapping[int, float | None]) -> list[Row]:
    """Each team under its best final entry by `scores`, beside the public score of that same entry."""
    picks = [pk for team in competition.teams.all() for pk in final_entry_ids(competition, team)]
    entries = competing_entries(competition).filter(pk__in=picks)
    public = dict(entries.values_list("pk", "public_score"))
    return [{**row, "public_score": public[row["entry"]]} for row in team_rows(competition, entries, scores)]


def rank_contributions(rows: Iterable[Row]) -> list[Row]:
    """The largest share first. A tie goes to the older team."""
    return _numbered(sorted(rows, key=lambda row: (-row["score"], row["id"])))


def apply_sanctions(competition: Competition) -> None:
    """Make the public and the final leaderboard of a closed competition hold the teams that are not disqualified.

    The marks of noise compare a team with those above it, so they go: the close works them out again.
    """
    out = set(competition.teams.exclude(disqualified_reason="").values_list("pk", flat=True))
    arrival = {pk: place for place, pk in enumerate(competition.entries.values_list("pk", flat=True))}

    def rank(rows: list[Row]) -> list[Row]:
        rows = sorted(rows, key=lambda row: (competition.loss(row["score"]), arrival.get(row["entry"], -1)))
        return _numbered({key: value for key, value in row.items() if key not in NOISE_MARKS} for row in rows)

    public = competition.leaderboards.filter(kind=Leaderboard.Kind.PUBLIC).first()
    if public:
        rows, aside = _divide(public, "rows", out, team_rows(competition, competing_entries(competition)))
        night = last_nightly(competition)
        public.revise(
            rows=with_movement(rank(rows), night.rows if night else []),
            changes=night.changes_among(rows) if night else {},
            set_aside={"rows": aside},
        )
    final = competition.leaderboards.filter(kind=Leaderboard.Kind.FINAL)[0]
    scores = dict(
        competition.entries.values_list("pk", "private_score" if competition.private_labels else "public_score")
    )
    rows, aside = _divide(final, "rows", out, private_rows(competition, scores))
    shares, shares_aside = _divide(final, "contributions", out)
    final.revise(
        rows=with_movement(rank(rows), public.rows if public else []),
        contributions=rank_contributions(shares),
        set_aside={"rows": aside, "contributions": shares_aside},
    )


def _divide(
    board: Leaderboard, part: str, out: Collection[int], fresh: Iterable[Row] = ()
) -> tuple[list[Row], list[Row]]:
    """The rows of teams that rank, and of those that are out.

    A team's published row is never worked out again. A `fresh` one serves only a team that was out at the close.
    """
    rows = {row["id"]: row for row in (*fresh, *getattr(board, part), *board.set_aside.get(part, ()))}.values()
    return [row for row in rows if row["id"] not in out], [row for row in rows if row["id"] in out]


def _numbered(rows: Iterable[Row]) -> list[Row]:
    return [{**row, "rank": rank} for rank, row in enumerate(rows, start=1)]
