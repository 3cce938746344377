"""The invitation links on the team page and the teams page."""

from typing import Any

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from foldstack_platform.pages.forms import accepted
from foldstack_platform.pages.helpers import PageRequest, seat_in
from foldstack_platform.teams import invitations
from foldstack_platform.teams.forms import InviteForm
from foldstack_platform.teams.models import Membership


def invitations_context(request: PageRequest, seat: Membership) -> dict[str, Any]:
    """For teams/invitations.html. A POST makes a link, shown in that answer alone so that it is never stored."""
    context: dict[str, Any] = {}
    if request.method == "POST":
        form = accepted(InviteForm(request.POST))
        invitation, secret = invitations.invite(actor=request.user, competition=seat.competition, **form)
        context |= {"new_invitation": invitation, "new_link": invitations.link_for(request, secret)}
    if seat.is_owner:
        context["invitations"] = invitations.list_invitations(actor=request.user, competition=seat.competition)
    return context


def back_to_people(request: PageRequest, seat: Membership, news: str) -> HttpResponse:
    """To the page on which this person manages people."""
    messages.success(request, news)
    return redirect("teams" if seat.is_host and seat.competition.hosted else "team", seat.competition.slug)


@login_required
@require_POST
def revoke_invitation(request: PageRequest, slug: str, invitation_id: int) -> HttpResponse:
    seat = seat_in(request, slug)
    invitations.revoke_invitation(actor=request.user, competition=seat.competition, invitation_id=invitation_id)
    return back_to_people(request, seat, "The link is revoked.")
