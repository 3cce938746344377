"""The stack's pages."""

from typing import Any

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe
from django_htmx.http import HttpResponseClientRefresh

from foldstack_platform.errors import Conflict
from foldstack_platform.pages.forms import accepted
from foldstack_platform.pages.helpers import PageRequest, render_tab, seat_in
from foldstack_platform.pages.tables import Column, table_of_rows
from foldstack_platform.stacks import comparing, queries, showing
from foldstack_platform.stacks.forms import RefitForm
from foldstack_platform.stacks.models import Stack
from foldstack_platform.stacks.requests import request_refit
from foldstack_platform.stacks.staleness import why_no_stack
from foldstack_platform.submissions.models import Scope
from foldstack_platform.teams.access import require_member, require_ready
from foldstack_platform.teams.models import Membership, Team
from foldstack_stacking import charts


@login_required
@require_safe
def current_stack(request: PageRequest, slug: str) -> HttpResponse:
    seat = seat_in(request, slug)
    require_ready(seat.competition)
    team = queries.team_for_scope(request.user, seat.competition, request.GET.get("scope", Scope.TEAM))
    if request.htmx and "pending" in request.GET:
        return _poll(request, seat, team)
    current = seat.competition.stacks.filter(team=team, current=True).select_related("team", "entry").first()
    return _stack_page(request, seat, team, current)


def _poll(request: PageRequest, seat: Membership, team: Team | None) -> HttpResponse:
    """Only the status line is redrawn while a refit runs, so that charts and forms are left alone."""
    activity = showing.activity(seat.competition, team)
    if activity["pending_token"] != request.GET["pending"]:
        return HttpResponseClientRefresh()
    return render(request, "stacks/activity.html", {"competition": seat.competition, "team": team, **activity})


@login_required
@require_safe
def stack(request: PageRequest, stack_id: int) -> HttpResponse:
    shown = queries.get_stack(request.user, stack_id)
    return _stack_page(request, require_member(request.user, shown.competition), shown.team, shown)


def _stack_page(request: PageRequest, seat: Membership, team: Team | None, shown: Stack | None) -> HttpResponse:
    competition = seat.competition
    ours = team is None or team == seat.team
    has_work = queries.has_work_to_stack(competition, team)
    running = team is None or (competition.accepts_changes and not team.disqualified_reason)
    context: dict[str, Any] = {
        "stack": shown,
        "team": team,
        "ours": ours,
        "has_work": has_work,
        "may_refit": ours and has_work and running,
        "may_enter": ours and running and team and not team.house and competition.public_labels,
        "live": bool(shown and shown.pending),
        **showing.history(request, competition, team),
    }
    if ours and not context["live"]:
        context |= showing.activity(competition, team)
    if shown and shown.state == "published":
        context |= showing.results(request, shown)
    elif shown is None and (has_work or context["history"]):
        context["why_no_stack"] = why_no_stack(competition, team)
    return render_tab(request, "stacks/stack.html", seat, context)


@login_required
@require_POST
def refit(request: PageRequest, slug: str) -> HttpResponse:
    competition = seat_in(request, slug).competition
    queued = request_refit(actor=request.user, competition=competition, **accepted(RefitForm(request.POST)))
    if not queued.pending:
        messages.info(request, f"{queued.name} is that very refit: nothing has changed since.")
    return redirect("stack", queued.pk)


@login_required
@require_safe
def compare(request: PageRequest, stack_id: int, other_id: int) -> HttpResponse:
    first, second = (queries.get_stack(request.user, pk) for pk in (stack_id, other_id))
    if first.competition_id != second.competition_id:
        raise Conflict.of("different_competitions", "Only stacks of one competition share rows to be compared on.")
    for side in (first, second):
        queries.require_published(side)
    rows = comparing.compare_members(first, second)
    columns = [
        Column("name", "Submission", text=True),
        Column("share", f"In {first.name.lower()}", descending=True),
        Column("other_share", f"In {second.name.lower()}", descending=True),
        Column("change", "Difference", descending=True, wide=True),
    ]
    folds = [(side.name, side.summary["fold_scores"]) for side in (first, second)]
    context = {
        "stack": first,
        "other": second,
        "sides": (first, second),
        "verdict": comparing.compare_scores(first, second),
        "only_here": sum(row["other_share"] is None for row in rows),
        "only_there": sum(row["share"] is None for row in rows),
        "table": table_of_rows(request, rows, columns, "change"),
        "fold_chart": charts.fold_chart(first.competition.scorer, *folds),
    }
    return render_tab(request, "stacks/compare.html", require_member(request.user, first.competition), context)
