"""A person's own team: its members, its name and its merges."""

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpResponse
from django.shortcuts import redirect
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from foldstack_platform.pages.forms import accepted
from foldstack_platform.pages.helpers import PageRequest, render_tab, seat_in
from foldstack_platform.teams import membership, merging, moderation
from foldstack_platform.teams.access import require_owner
from foldstack_platform.teams.forms import MergeForm, PersonForm, RenameForm
from foldstack_platform.teams.models import Membership
from foldstack_platform.teams.notices import too_many_picks
from foldstack_platform.teams.views.inviting import back_to_people, invitations_context


@login_required
@never_cache
def team(request: PageRequest, slug: str) -> HttpResponse:
    seat = seat_in(request, slug)
    actor, competition = request.user, seat.competition
    context = {
        **invitations_context(request, seat),
        "members": seat.team.members.select_related("user"),
        "rename_form": RenameForm(initial={"name": seat.team.name}),
        "merges": merging.list_merges(actor=actor, competition=competition),
        "rivals": merging.merge_partners(seat.team),
        "removed": moderation.list_removed(actor=actor, competition=competition) if seat.is_host else (),
    }
    return render_tab(request, "teams/team.html", seat, context)


def _owner_seat(request: PageRequest, slug: str) -> Membership:
    """Checked before the form, so that a member hears of the role first."""
    return require_owner(request.user, seat_in(request, slug).competition)


@login_required
@require_POST
def rename_team(request: PageRequest, slug: str) -> HttpResponse:
    seat = _owner_seat(request, slug)
    team = membership.rename_team(
        actor=request.user, competition=seat.competition, **accepted(RenameForm(request.POST))
    )
    return back_to_people(request, seat, f"Your team is now called {team.name}.")


@login_required
@require_POST
def make_owner(request: PageRequest, slug: str) -> HttpResponse:
    seat = _owner_seat(request, slug)
    form = accepted(PersonForm(request.POST))
    membership.make_owner(actor=request.user, competition=seat.competition, **form)
    return back_to_people(request, seat, f"{form['username']} is now an owner.")


@login_required
@require_POST
def leave_team(request: PageRequest, slug: str) -> HttpResponse:
    competition = seat_in(request, slug).competition
    membership.leave_team(actor=request.user, competition=competition)
    messages.success(request, f"You have left {competition.title}.")
    return redirect("home")


@login_required
@require_POST
def offer_merge(request: PageRequest, slug: str) -> HttpResponse:
    seat = _owner_seat(request, slug)
    target_id = accepted(MergeForm(request.POST))["target"]
    offer = merging.offer_merge(actor=request.user, competition=seat.competition, target_id=target_id)
    return back_to_people(request, seat, f"Offered. An owner of {offer.target.name} can accept on their team page.")


@login_required
@require_POST
def accept_merge(request: PageRequest, slug: str, merge_id: int) -> HttpResponse:
    seat = seat_in(request, slug)
    merging.accept_merge(actor=request.user, competition=seat.competition, merge_id=merge_id)
    if notice := too_many_picks(seat.team):
        messages.warning(request, notice.message)
    return back_to_people(request, seat, "The teams are merged, with all their submissions, picks and owners.")


@login_required
@require_POST
def decline_merge(request: PageRequest, slug: str, merge_id: int) -> HttpResponse:
    seat = seat_in(request, slug)
    merging.decline_merge(actor=request.user, competition=seat.competition, merge_id=merge_id)
    return back_to_people(request, seat, "The merge is called off.")
