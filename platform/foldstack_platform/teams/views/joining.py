"""Getting into a competition: by an invitation link, or through its open door."""

from django.contrib import messages
from django.contrib.auth import login
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from foldstack_platform.accounts.forms import NewcomerForm
from foldstack_platform.accounts.models import User
from foldstack_platform.pages.forms import accepted, posted, refusals_into, status_for
from foldstack_platform.pages.helpers import PageRequest
from foldstack_platform.teams import invitations, membership
from foldstack_platform.teams.access import get_competition, seat_of
from foldstack_platform.teams.forms import JoinForm, TeamNameForm
from foldstack_platform.teams.models import Membership


@never_cache
def join(request: HttpRequest, secret: str) -> HttpResponse:
    """Only a POST joins: chat programs fetch every link that they see."""
    invitation = invitations.get_invitation(secret)
    form = JoinForm(posted(request))
    newcomer = None if request.user.is_authenticated else NewcomerForm(posted(request))
    warning = invitations.cost_of_accepting(request.user, invitation) if isinstance(request.user, User) else ""
    unwarned = warning and not request.POST.get("leave_team")
    if form.is_valid() and (newcomer is None or newcomer.is_valid()) and not unwarned:
        with refusals_into(form):
            return _welcome(request, _accept(request, newcomer, secret, **form.cleaned_data))
    context = {
        "invitation": invitation,
        "inviter": invitation.created_by if seat_of(invitation.created_by, invitation.competition) else None,
        "warning": warning,
        "form": form,
        "newcomer": newcomer,
    }
    return render(request, "teams/join.html", context, status=status_for(form, newcomer or form))


def _accept(
    request: HttpRequest, newcomer: NewcomerForm | None, secret: str, team_name: str, leave_team: bool
) -> Membership:
    if newcomer is None:
        assert isinstance(request.user, User)
        return invitations.accept_invitation(
            actor=request.user, secret=secret, team_name=team_name, leave_team=leave_team
        )
    user = newcomer.save(commit=False)
    seat = invitations.accept_as_newcomer(user=user, secret=secret, team_name=team_name)
    login(request, user)
    return seat


@login_required
@require_POST
def join_competition(request: PageRequest, slug: str) -> HttpResponse:
    competition = get_competition(request.user, slug)
    form = accepted(TeamNameForm(request.POST))
    return _welcome(request, membership.join_competition(actor=request.user, competition=competition, **form))


def _welcome(request: HttpRequest, seat: Membership) -> HttpResponse:
    messages.success(request, f"You have joined {seat.competition.title}.")
    return redirect("competition", seat.competition.slug)
