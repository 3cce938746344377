from datetime import datetime
from functools import lru_cache
from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponse
from ninja import Router, Schema, Status
from ninja.pagination import paginate
from ninja.responses import Response
from pydantic import BaseModel, Field

from foldstack_platform.leaderboards import boards, entries, queries
from foldstack_platform.leaderboards.models import Entry, Leaderboard
from foldstack_platform.leaderboards.rankings import Row
from foldstack_platform.rest.auth import ANYONE, ApiRequest
from foldstack_platform.rest.schemas import Id, Input, a_file, answers
from foldstack_platform.stacks.queries import get_stack
from foldstack_platform.teams.access import get_competition, get_competition_for_leaderboard, seat_of

router = Router()


class RowOut(BaseModel):
    """A team where the competition is hosted, else a submission. A benchmark has no rank."""

    rank: int | None = None
    id: int | None = None
    name: str
    score: float | None
    movement: int | None = Field(None, description="Places gained since last night, or from the public ranking.")
    public_score: float | None = None
    private_score: float | None = None
    within_noise: bool | None = Field(None, description="Whether its distance from the best is within noise.")
    within_noise_of_above: bool | None = None
    entries: int | None = None
    person: str | None = None
    spread: float | None = None
    weight: float | None = None
    share: float | None = None
    duplicate_of: int | None = None
    fit_seconds: float | None = None
    predict_seconds: float | None = None


class LeaderboardBrief(Schema):
    id: int
    kind: str
    published_at: datetime


class LeaderboardOut(LeaderboardBrief):
    rows: list[RowOut]
    benchmarks: list[RowOut]
    contributions: list[RowOut] = Field(description="At the close: teams by what they add to the grand stack.")
    changes: dict[str, Any]


class ScoredEntryOut(Schema):
    id: int
    name: str = Field(validation_alias="label")
    state: str = Field(validation_alias="progress")
    submission_id: int | None
    stack_id: int | None
    created_at: datetime
    public_score: float | None
    private_score: float | None
    final: bool = Field(description="Picked by its team.")
    counts: bool = Field(False, description="Among the entries that its team is judged on, picked or by default.")


class PicksIn(Input):
    entries: list[Id]


@lru_cache(maxsize=16)
def _as_json(board: Leaderboard, kind: str, changed_at: datetime) -> bytes:
    """Any edit changes the kind or the time. The time also tells apart two boards to which a restore gave one id."""
    return Response(LeaderboardOut.from_orm(board).model_dump(exclude_unset=True)).content


@router.get("/competitions/{slug}/leaderboard", response=answers(LeaderboardOut), auth=ANYONE)
def read_leaderboard(request: ApiRequest, slug: str, id: Id | None = None) -> HttpResponse:
    """The latest leaderboard, or the earlier one that `id` names."""
    board = queries.get_leaderboard(get_competition_for_leaderboard(request.auth, slug), id)
    return HttpResponse(
        _as_json(board, board.kind, board.revised_at or board.published_at), content_type="application/json"
    )


@router.get("/competitions/{slug}/leaderboard.csv", auth=ANYONE, **a_file())
def download_results(
    request: ApiRequest, slug: str, id: Id | None = None, by: boards.View | None = None
) -> HttpResponse:
    """One ranking of a leaderboard. By default teams where the competition is hosted, else submissions."""
    competition = get_competition_for_leaderboard(request.auth, slug)
    seat = seat_of(request.auth, competition) if request.auth.is_authenticated else None
    return boards.results_csv(queries.get_leaderboard(competition, id), by, seat)


@router.get("/competitions/{slug}/leaderboards", response=answers(list[LeaderboardBrief]), auth=ANYONE)
@paginate
def list_leaderboards(request: ApiRequest, slug: str) -> QuerySet[Leaderboard]:
    return queries.list_leaderboards(get_competition_for_leaderboard(request.auth, slug))


@router.get("/competitions/{slug}/team/leaderboard", response=answers(list[RowOut]), exclude_unset=True)
def read_team_board(request: ApiRequest, slug: str) -> list[Row]:
    """Your own team's submissions, by out-of-fold score."""
    return queries.team_board(actor=request.auth, competition=get_competition(request.auth, slug))


@router.get("/competitions/{slug}/entries", response=answers(list[ScoredEntryOut]))
@paginate
def list_entries(request: ApiRequest, slug: str) -> QuerySet[Entry]:
    return entries.list_entries(actor=request.auth, competition=get_competition(request.auth, slug))


@router.put("/competitions/{slug}/entries/final", response=answers(None, 204))
def pick_final_entries(request: ApiRequest, slug: str, body: PicksIn) -> Status:
    """Replace your team's picks. Places left open go to its best entries on the public rows."""
    competition = get_competition(request.auth, slug)
    entries.pick_final_entries(actor=request.auth, competition=competition, entry_ids=body.entries)
    return Status(204, None)


@router.post("/stacks/{stack_id}/entry", response=answers(ScoredEntryOut, 202))
def enter_stack(request: ApiRequest, stack_id: Id) -> Status:
    """Score your team's stack on the public rows now, for one unit of quota."""
    return Status(202, entries.enter_stack(actor=request.auth, stack=get_stack(request.auth, stack_id)))
