"""Every team of a competition, and a host's sanctions."""

from django.contrib.auth.decorators import login_required
from django.db.models import Q
from django.http import HttpResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from foldstack_platform.errors import storable
from foldstack_platform.pages.forms import accepted
from foldstack_platform.pages.helpers import PageRequest, host_seat_in, paginate, render_tab, seat_in
from foldstack_platform.teams import membership, moderation
from foldstack_platform.teams.forms import PersonForm, ReasonForm, RemovalForm
from foldstack_platform.teams.views.inviting import back_to_people, invitations_context


@login_required
@never_cache
def teams(request: PageRequest, slug: str) -> HttpResponse:
    seat = host_seat_in(request, slug) if request.method == "POST" else seat_in(request, slug)
    actor, competition = request.user, seat.competition
    listed = membership.list_teams(actor=actor, competition=competition)
    rivals = listed.filter(house=False)
    if search := storable(request.GET.get("q", "")).strip():
        has_member = Q(memberships__user__username__icontains=search, memberships__left_at=None)
        rivals = rivals.filter(Q(name__icontains=search) | has_member).distinct()
    context = {"house": listed.get(house=True), "page": paginate(request, rivals), "search": search}
    if seat.is_host:
        context |= invitations_context(request, seat)
        context["removed"] = moderation.list_removed(actor=actor, competition=competition)
    return render_tab(request, "teams/teams.html", seat, context)


@login_required
@require_POST
def remove_member(request: PageRequest, slug: str) -> HttpResponse:
    seat = host_seat_in(request, slug)
    form = accepted(RemovalForm(request.POST))
    moderation.remove_member(actor=request.user, competition=seat.competition, **form)
    return back_to_people(request, seat, f"{form['username']} is removed.")


@login_required
@require_POST
def allow_back(request: PageRequest, slug: str) -> HttpResponse:
    seat = host_seat_in(request, slug)
    form = accepted(PersonForm(request.POST))
    restored = moderation.allow_back(actor=request.user, competition=seat.competition, **form)
    return back_to_people(request, seat, f"{form['username']} is back in {restored.team.name}.")


@login_required
@require_POST
def disqualify_team(request: PageRequest, slug: str, team_id: int) -> HttpResponse:
    seat = host_seat_in(request, slug)
    form = accepted(ReasonForm(request.POST))
    team = moderation.disqualify_team(actor=request.user, competition=seat.competition, team_id=team_id, **form)
    return back_to_people(request, seat, f"{team.name} is disqualified.")


@login_required
@require_POST
def reinstate_team(request: PageRequest, slug: str, team_id: int) -> HttpResponse:
    seat = host_seat_in(request, slug)
    team = moderation.reinstate_team(actor=request.user, competition=seat.competition, team_id=team_id)
    return back_to_people(request, seat, f"{team.name} is back in the competition.")
