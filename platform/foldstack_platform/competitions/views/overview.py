"""A competition's front page."""

from typing import Any

from django.contrib.auth.decorators import login_required
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_safe

from foldstack_platform.competitions.downloads import available_downloads, download_route
from foldstack_platform.competitions.models import Competition
from foldstack_platform.leaderboards.schedule import next_nightly_time
from foldstack_platform.pages.helpers import PageRequest
from foldstack_platform.stacks.queries import current_stack
from foldstack_platform.submissions.queries import admitted_submissions
from foldstack_platform.teams.access import get_competition, seat_of
from foldstack_platform.teams.forms import TeamNameForm
from foldstack_platform.teams.membership import kept_seat
from foldstack_platform.teams.models import Membership
from foldstack_platform.teams.notices import notices_for
from foldstack_platform.teams.quotas import quota_of

DOWNLOADS_SHOWN = {
    "train.csv": "The training rows, with their labels",
    "folds.csv": "The shared fold of each training row",
    "test.csv": "The rows to predict",
    "sample_submission.csv": "The shape of a file to hand in",
}


@login_required
@require_safe
def overview(request: PageRequest, slug: str) -> HttpResponse:
    competition = get_competition(request.user, slug)
    seat = seat_of(request.user, competition)
    context: dict[str, Any] = {"competition": competition, "seat": seat, "live": competition.pending}
    if competition.state != "ready":
        return render(request, "competitions/unready.html", context)
    context |= {
        "live": competition.phase == "closing",
        "facts": competition.facts,
        "next_nightly": next_nightly_time(competition),
        "team_count": competition.teams.not_disbanded().filter(house=False).count(),
    }
    if seat:
        context |= _progress_of(seat)
    else:
        context |= {"join_form": TeamNameForm(), "kept_seat": kept_seat(request.user, competition)}
    return render(request, "competitions/overview.html", context)


def _progress_of(seat: Membership) -> dict[str, Any]:
    competition, team = seat.competition, seat.team
    return {
        "accepted": admitted_submissions(competition, team).count(),
        "stack": current_stack(competition, team),
        "has_teammates": team.members.count() > 1,
        "notices": notices_for(seat),
        "quota": quota_of(team),
        "downloads": _downloads(competition) if seat.is_host or competition.phase != "upcoming" else [],
    }


def _downloads(competition: Competition) -> list[dict[str, str]]:
    available = available_downloads(competition)
    return [
        {"name": name, "about": about, "url": reverse(f"api:{download_route(name)}", args=[competition.slug])}
        for name, about in DOWNLOADS_SHOWN.items()
        if name in available
    ]
