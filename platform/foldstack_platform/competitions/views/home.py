"""The list of competitions."""

from django.contrib.auth.decorators import login_required
from django.db.models import Count, OuterRef, Q, Subquery
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from foldstack_platform.pages.helpers import PageRequest, paginate
from foldstack_platform.stacks.models import Stack
from foldstack_platform.teams.access import competitions_visible_to, removals_of, seats_of

TILES = 24


@login_required
@require_safe
def home(request: PageRequest) -> HttpResponse:
    seats = seats_of(request.user)
    score = Stack.objects.filter(team=OuterRef("team"), current=True).values("cv_score")[:1]
    mine = (
        seats.select_related("competition", "team")
        .annotate(
            stack_score=Subquery(score),
            submitted=Count("team__submissions", filter=Q(team__submissions__withdrawn_at=None)),
        )
        .order_by("-competition_id")
    )
    others = competitions_visible_to(request.user).exclude(pk__in=seats.values("competition")).filter(closed_at=None)
    context = {"page": paginate(request, mine, TILES), "joinable": others, "removals": removals_of(request.user)}
    return render(request, "competitions/home.html", context)
