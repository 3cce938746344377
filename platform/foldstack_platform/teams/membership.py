"""Joining, leaving and running a team."""

from django.db import IntegrityError, transaction
from django.db.models import Prefetch, Q, QuerySet
from django.utils import timezone

from foldstack_platform.accounts.models import User
from foldstack_platform.competitions.audit import record
from foldstack_platform.competitions.models import Competition
from foldstack_platform.errors import Conflict, Forbidden, found, storable, validate
from foldstack_platform.leaderboards.publishing import publish_live
from foldstack_platform.teams.access import locked, require_member, require_open, require_owner, seat_of
from foldstack_platform.teams.models import Membership, Role, Team
from foldstack_platform.teams.quotas import units_charged


def list_teams(*, actor: User, competition: Competition) -> QuerySet[Team]:
    """Every team, with its current members in `roster`."""
    require_member(actor, competition)
    roster = Membership.objects.filter(left_at=None).select_related("user")
    disbanded = Q(submissions=None) & ~Q(pk__in=roster.values("team"))
    teams = competition.teams.exclude(pk__in=competition.teams.filter(disbanded))
    return teams.prefetch_related(Prefetch("memberships", roster, to_attr="roster"))


def join_competition(*, actor: User, competition: Competition, team_name: str = "") -> Membership:
    """Start a team in a competition that is open to everyone signed in."""
    with locked(competition) as competition:
        if not competition.open_to_join:
            raise Forbidden.of("invitation_needed", "This competition is by invitation. Ask its host for a link.")
        return start_team(actor, competition, team_name)


def start_team(user: User, competition: Competition, name: str) -> Membership:
    if seat := seat_of(user, competition):
        raise Conflict.of("already_in_team", f"You are already in the team {seat.team.name}.")
    team = Team(competition=competition)
    _save_under_name(team, name.strip() or user.username)
    return take_seat(user, team, Role.OWNER)


def _save_under_name(team: Team, name: str) -> None:
    team.name = name
    validate(team)
    try:
        with transaction.atomic():
            team.save()
    except IntegrityError:
        raise Conflict.of("name_taken", f"There is already a team named {name}. Choose another name.") from None


def take_seat(user: User, team: Team, role: Role) -> Membership:
    """Put a person into a team, under the competition's lock."""
    competition = team.competition
    if role != Role.HOST:
        require_open(competition)
    seat = competition.memberships.filter(user=user).select_related("team").first()
    if seat:
        _release_for(seat, team)
    if not team.house and team.members.exclude(user=user).count() >= competition.max_team_size:
        raise Conflict.of("team_full", f"{team.name} is full: a team has at most {competition.max_team_size} people.")
    if not team.house and not team.members.exists():
        role = Role.OWNER
    seat, _ = competition.memberships.update_or_create(
        user=user, defaults={"team": team, "role": role, "left_at": None}
    )
    record(competition, user, "joined", f"{team.name}, as {role}")
    return seat


def _release_for(seat: Membership, team: Team) -> None:
    """Let a person move to `team`, unless they would bring along a fresh quota or a rival's secrets."""
    if seat.removed_reason:
        raise Forbidden.of("removed", f"A host removed you from this competition: {seat.removed_reason}")
    if seat.team_id == team.pk:
        return
    if seat.team.house:
        raise Conflict.of("host_cannot_compete", "You have hosted this competition, so you cannot compete in it.")
    if units_charged(seat.team) or seat.team.disqualified_reason:
        raise Conflict.of(
            "already_in_team",
            f"You have competed with {seat.team.name}, and a person has one team. Ask the owners to merge the teams.",
        )
    if seat.left_at is None:
        vacate_seat(seat)


def vacate_seat(seat: Membership, reason: str = "") -> None:
    """End a membership, under the competition's lock. The person's submissions stay with the team."""
    others = seat.team.members.exclude(pk=seat.pk)
    if seat.is_host and not others.filter(role=Role.HOST).exists():
        raise Conflict.of(
            "last_host", f"{seat.competition.slug} would have no host. Invite a co-host first, or delete it."
        )
    if seat.role == Role.OWNER and not others.filter(role=Role.OWNER).exists() and (heir := others.first()):
        heir.role = Role.OWNER
        heir.save(update_fields=["role"])
    seat.left_at, seat.removed_reason = timezone.now(), reason
    validate(seat)
    seat.save(update_fields=["left_at", "removed_reason"])
    # Whoever leaves may still hold a link, of their own making or the one that let them in.
    links = seat.team.invitations
    (links.filter(created_by=seat.user_id) | links.filter(kind="teammate")).delete()
    if not seat.team.submissions.exists() and not others.exists():
        _free_name(seat.team)


def _free_name(team: Team) -> None:
    team.name = f"{team.name[:130]} (disbanded, {team.pk})"
    team.save(update_fields=["name"])


def leave_team(*, actor: User, competition: Competition) -> None:
    with locked(competition):
        seat = require_member(actor, competition)
        record(competition, actor, "left", seat.team.name)
        vacate_seat(seat)


def rename_team(*, actor: User, competition: Competition, name: str) -> Team:
    with locked(competition) as competition:
        team = require_owner(actor, competition).team
        require_open(competition)
        record(competition, actor, "team renamed", f"{team.name} to {name}")
        _save_under_name(team, name.strip())
        publish_live(competition)
    return team


def make_owner(*, actor: User, competition: Competition, username: str) -> Membership:
    """Let a teammate review submissions, invite people and agree to merges."""
    with locked(competition):
        team = require_owner(actor, competition).team
        seat = found(team.members.filter(user__username=storable(username)).first(), "teammate")
        if not seat.is_owner:
            seat.role = Role.OWNER
            seat.save(update_fields=["role"])
            record(competition, actor, "owner added", f"{username}, in {team.name}")
    return seat
