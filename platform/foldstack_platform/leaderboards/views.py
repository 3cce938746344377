"""The leaderboard, and a team's entries."""

from typing import Any

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.contrib.auth.views import redirect_to_login
from django.db.models import F, Q
from django.db.models.functions import Coalesce
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from foldstack_platform.accounts.models import User
from foldstack_platform.errors import NotFound, found
from foldstack_platform.jobs.models import PENDING, UNSUCCESSFUL, Progress
from foldstack_platform.leaderboards import boards, entries, queries
from foldstack_platform.leaderboards.forms import BoardForm, PicksForm
from foldstack_platform.leaderboards.rankings import Row
from foldstack_platform.leaderboards.schedule import next_nightly_time
from foldstack_platform.pages.forms import accepted
from foldstack_platform.pages.helpers import PageRequest, render_tab, seat_in
from foldstack_platform.pages.tables import Column, largest, table_of_rows
from foldstack_platform.stacks.defaults import members_out
from foldstack_platform.stacks.queries import get_stack
from foldstack_platform.submissions.models import label_of
from foldstack_platform.teams.access import get_competition_for_leaderboard, require_ready, seat_of
from foldstack_platform.teams.models import Membership
from foldstack_platform.teams.notices import too_many_picks
from foldstack_platform.teams.quotas import quota_of

STACKS_OFFERED = 5


@require_safe
def leaderboard(request: HttpRequest, slug: str) -> HttpResponse:
    try:
        competition = get_competition_for_leaderboard(request.user, slug)
    except NotFound:
        if request.user.is_authenticated:
            raise
        return redirect_to_login(request.get_full_path())
    seat = seat_of(request.user, competition) if isinstance(request.user, User) else None
    choice = BoardForm(request.GET)
    wanted = found(choice if choice.is_valid() else None, "leaderboard").cleaned_data["id"]
    board = queries.get_leaderboard(competition, wanted)
    published = boards.published_boards(competition)
    latest = not wanted or board.pk == published[0]["pk"]
    views = boards.views_offered(board, seat, latest)
    view = asked if (asked := request.GET.get("by", "")) in views else next(iter(views))
    rows = boards.rows_of(board, view, seat)
    columns = boards.columns_of(competition, board, view)
    context = {
        "competition": competition,
        "seat": seat,
        "board": board,
        "latest": latest,
        "published": published,
        "views": views,
        "view": view,
        "own_models": view in ("submission", "person"),
        "ranked": sum(not row.get("benchmark") for row in rows),
        "mine": boards.own_row_id(view, seat, request.user.get_username()),
        "table": table_of_rows(request, rows, columns, "rank" if view == "contribution" else "score"),
        "largest_share": largest(rows, "share"),
        "next_night": next_nightly_time(competition),
    }
    return render(request, "leaderboards/leaderboard.html", context)


@login_required
@require_http_methods(["GET", "HEAD", "POST"])
def team_entries(request: PageRequest, slug: str) -> HttpResponse:
    seat = seat_in(request, slug)
    competition = seat.competition
    require_ready(competition)
    if request.method == "POST":
        picks = accepted(PicksForm(request.POST))["entries"]
        entries.pick_final_entries(actor=request.user, competition=competition, entry_ids=picks)
        messages.success(request, "Your picks are saved.")
        return redirect("entries", slug)
    rows = _entry_rows(request.user, seat)
    high_first = competition.scorer.greater_is_better
    columns = [
        Column("name", "Entry", text=True),
        Column("public_score", "Public", high_first),
        Column("private_score", "Private", high_first),
        Column("cv_score", "Out of fold", high_first, wide=True),
        Column("created_at", "Entered", descending=True, wide=True),
    ]
    table = table_of_rows(request, rows, columns, "public_score")
    shown = {row["id"] for row in table.page}
    context = {
        "table": table,
        "has_entries": bool(rows),
        "too_many_picks": too_many_picks(seat.team) if competition.accepts_changes else None,
        "picked_elsewhere": [row for row in rows if row["final"] and row["id"] not in shown],
        "live": any(row["progress"] in PENDING for row in rows),
        **_ways_to_enter(seat),
    }
    return render_tab(request, "leaderboards/entries.html", seat, context)


def _entry_rows(actor: User, seat: Membership) -> list[Row]:
    rows = entries.list_entries(actor=actor, competition=seat.competition).values(
        *("id", "submission_id", "stack_id", "progress", "final", "counts", "created_at"),
        *("public_score", "private_score"),
        name=label_of("submission__"),
        number=F("stack__number"),
        cv_score=Coalesce("submission__cv_score", "stack__cv_score"),
    )
    return [{**row, "name": row["name"] or f"Stack {row['number']}"} for row in rows]


def _ways_to_enter(seat: Membership) -> dict[str, Any]:
    team = seat.team
    if team.house or team.disqualified_reason or seat.competition.phase != "open":
        return {}
    unscored = team.stacks.filter(Q(entry=None) | Q(entry__progress__in=UNSUCCESSFUL), progress=Progress.DONE)
    unscored = unscored.exclude(pk__in=members_out(seat.competition, team).filter(stack__team=team).values("stack"))
    stacks = unscored.order_by("-current", "-number").defer("summary", "diagnostics")[:STACKS_OFFERED]
    return {"competing": True, "may_pick": seat.is_owner, "quota": quota_of(team), "stacks": stacks}


@login_required
@require_POST
def enter_stack(request: PageRequest, stack_id: int) -> HttpResponse:
    stack = get_stack(request.user, stack_id)
    entries.enter_stack(actor=request.user, stack=stack)
    messages.success(request, f"{stack.name} is entered.")
    return redirect("entries", stack.competition.slug)
