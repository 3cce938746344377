"""Invitation links, which bring people in with no mail server."""

import secrets
from datetime import timedelta

from django.db.models import F, QuerySet
from django.http import HttpRequest
from django.utils import timezone

from foldstack_platform.accounts.models import User, digest_of
from foldstack_platform.accounts.users import save_new_user
from foldstack_platform.competitions.audit import record
from foldstack_platform.competitions.models import Competition
from foldstack_platform.errors import Conflict, NotFound, found
from foldstack_platform.pages.helpers import site_url
from foldstack_platform.teams.access import locked, require_host, require_not_removed, require_owner, seat_of
from foldstack_platform.teams.membership import require_may_join, start_team, take_seat
from foldstack_platform.teams.models import Invitation, Membership, Role
from foldstack_stacking.problems import Refusal

LIFETIME = timedelta(days=14)
# A link for teammates or participants is meant for a chat room; one that makes a host is for one person.
USES = {Invitation.Kind.TEAMMATE: 500, Invitation.Kind.PARTICIPANT: 5000, Invitation.Kind.HOST: 1}


def _usable() -> QuerySet[Invitation]:
    return Invitation.objects.filter(expires_at__gt=timezone.now(), uses_left__gt=0)


def invite(*, actor: User, competition: Competition, kind: str) -> tuple[Invitation, str]:
    """The invitation and its secret, which is shown once."""
    if kind not in Invitation.Kind.values:
        raise Refusal.of("invalid_field", f"kind: Choose one of {', '.join(Invitation.Kind.values)}.")
    teammate = kind == Invitation.Kind.TEAMMATE
    seat = require_owner(actor, competition) if teammate else require_host(actor, competition)
    if teammate and competition.hosted and seat.is_host:
        raise Conflict.of("wrong_invitation", "Hosts have no teammates here. Invite a participant or a host.")
    if kind == Invitation.Kind.PARTICIPANT and not competition.hosted:
        raise Conflict.of("wrong_invitation", "A workspace has one team. Invite a teammate or a host.")
    secret = secrets.token_urlsafe(24)
    with locked(competition):
        invitation = competition.invitations.create(
            team=seat.team,
            kind=kind,
            digest=digest_of(secret),
            created_by=actor,
            expires_at=timezone.now() + LIFETIME,
            uses_left=USES[Invitation.Kind(kind)],
        )
        record(competition, actor, "invited", f"a {kind}")
    return invitation, secret


def link_for(request: HttpRequest, secret: str) -> str:
    return f"{site_url(request)}/join/{secret}/"


def list_invitations(*, actor: User, competition: Competition) -> QuerySet[Invitation]:
    return _usable().filter(team=require_owner(actor, competition).team).select_related("created_by")


def revoke_invitation(*, actor: User, competition: Competition, invitation_id: int) -> None:
    invitations = list_invitations(actor=actor, competition=competition)
    invitation = found(invitations.filter(pk=invitation_id).first(), "invitation")
    with locked(competition):
        invitation.delete()
        record(competition, actor, "invitation revoked", f"for a {invitation.kind}")


def get_invitation(secret: str) -> Invitation:
    invitation = Invitation.objects.filter(digest=digest_of(secret)).select_related("competition", "team").first()
    if invitation is None or not invitation.uses_left:
        raise NotFound.of("invitation_expired", "This invitation is used up, expired or revoked. Ask for a new link.")
    if invitation.expires_at <= timezone.now():
        when = invitation.competition.local_time(invitation.expires_at)
        raise NotFound.of("invitation_expired", f"This invitation expired on {when}. Ask for a new link.")
    return invitation


def _role_offered(invitation: Invitation) -> Role:
    return Role.HOST if invitation.kind == Invitation.Kind.HOST else Role.MEMBER


def cost_of_accepting(actor: User, invitation: Invitation) -> str:
    """The warning for someone whom this invitation would take out of their team. Refuses one who may not move."""
    seat = seat_of(actor, invitation.competition)
    if seat is None or invitation.kind == Invitation.Kind.PARTICIPANT or seat.team == invitation.team:
        return ""
    require_may_join(actor, invitation.team, _role_offered(invitation))
    others = seat.team.members.exclude(pk=seat.pk)
    if not others.exists():
        effect = ", which then disbands"
    else:
        effect = "" if others.filter(role=Role.OWNER).exists() else ", and a teammate becomes its owner"
    return f"Joining {invitation.team.name} takes you out of your team {seat.team.name}{effect}."


def accept_invitation(*, actor: User, secret: str, team_name: str = "", leave_team: bool = False) -> Membership:
    """`leave_team` is the actor's consent to being moved out of their present team."""
    with locked(get_invitation(secret).competition) as competition:
        invitation = get_invitation(secret)
        require_not_removed(actor, competition.slug)
        seat = seat_of(actor, competition)
        if invitation.kind == Invitation.Kind.PARTICIPANT:
            if seat:
                return seat
            seat = start_team(actor, competition, team_name)
        else:
            role = _role_offered(invitation)
            if seat and seat.team_id == invitation.team_id and (seat.is_host or role == Role.MEMBER):
                return seat
            if not leave_team and (cost := cost_of_accepting(actor, invitation)):
                raise Conflict.of(
                    "would_leave_team",
                    f"{cost} To agree, open the link in a browser, or accept it with `leave_team` (`--leave-team`).",
                )
            seat = take_seat(actor, invitation.team, role)
        Invitation.objects.filter(pk=invitation.pk).update(uses_left=F("uses_left") - 1)
    return seat


def accept_as_newcomer(*, user: User, secret: str, team_name: str = "") -> Membership:
    """Create the account and seat it, or do neither."""
    with locked(get_invitation(secret).competition):
        save_new_user(user)
        return accept_invitation(actor=user, secret=secret, team_name=team_name)
