"""The home page: the visitor's own competitions, and those that are open to join."""

from django.contrib.auth.decorators import login_required
from django.db.models import Count, OuterRef, Q, Subquery
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from foldstack_platform.pages.helpers import PageRequest, paginate
from foldstack_platform.stacks.models import Stack
from foldstack_platform.submissions.models import COUNTED, Submission
from foldstack_platform.teams.access import competitions_visible_to, removals_of, seats_kept_for, seats_of

TILES = 24


@login_required
@require_safe
def home(request: PageRequest) -> HttpResponse:
    seats = seats_of(request.user)
    score = Stack.objects.filter(team=OuterRef("team"), current=True).values("cv_score")[:1]
    submitted = Submission.objects.filter(COUNTED, team=OuterRef("team"), withdrawn_at=None).values("team")
    mine = seats.select_related("competition", "team").annotate(
        stack_score=Subquery(score), submitted=Subquery(submitted.annotate(count=Count("pk")).values("count"))
    )
    others = competitions_visible_to(request.user).exclude(pk__in=seats.values("competition"))
    others = others.filter(Q(closed_at=None) | Q(pk__in=seats_kept_for(request.user).values("competition")))
    context = {
        "page": paginate(request, mine.order_by("-competition_id"), TILES),
        "joinable": paginate(request, others.order_by("-pk"), TILES, parameter="open_page"),
        "removals": removals_of(request.user),
    }
    return render(request, "competitions/home.html", context)
