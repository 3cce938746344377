"""Joining, leaving and running a team."""

from django.db import IntegrityError, transaction
from django.db.models import Prefetch, Q, QuerySet
from django.utils import timezone

from foldstack_platform.accounts.models import User
from foldstack_platform.competitions.audit import record
from foldstack_platform.competitions.models import Competition
from foldstack_platform.errors import Conflict, Forbidden, found, storable, validate
from foldstack_platform.leaderboards.publishing import publish_live
from foldstack_platform.teams.access import (
    locked,
    require_member,
    require_not_removed,
    require_open,
    require_owner,
    seat_of,
    seats_kept_for,
)
from foldstack_platform.teams.models import Invitation, Membership, MergeRequest, Role, Team


def list_teams(*, actor: User, competition: Competition) -> QuerySet[Team]:
    """Every team that has not disbanded, with its current members in `roster`."""
    require_member(actor, competition)
    roster = Membership.objects.filter(left_at=None).select_related("user")
    return competition.teams.not_disbanded().prefetch_related(Prefetch("memberships", roster, to_attr="roster"))


def join_competition(*, actor: User, competition: Competition, team_name: str = "") -> Membership:
    """Start a team in a competition that is open to everyone signed in, or return to the empty one that you left."""
    with locked(competition) as competition:
        if not (competition.open_to_join or kept_seat(actor, competition)):
            raise Forbidden.of("invitation_needed", "This competition is by invitation. Ask its host for a link.")
        return start_team(actor, competition, team_name)


def kept_seat(user: User, competition: Competition) -> Membership | None:
    return seats_kept_for(user).filter(competition=competition).select_related("team").first()


def start_team(user: User, competition: Competition, name: str) -> Membership:
    """Someone whose team has submitted can start no other, so they get that one back if it is empty."""
    if seat := seat_of(user, competition):
        raise Conflict.of("already_in_team", f"You are already in the team {seat.team.name}.")
    if seat := kept_seat(user, competition):
        return take_seat(user, seat.team, Role.OWNER)
    team = Team(competition=competition, founder=user)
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
    """Put a person into a team, and out of any other, under the competition's lock."""
    competition = team.competition
    require_may_join(user, team, role)
    if (seat := seat_of(user, competition)) and seat.team != team:
        record(competition, user, "left", seat.team.name)
        vacate_seat(seat)
    if not team.house and not team.members.exists():
        role = Role.OWNER
    seat, _ = competition.memberships.update_or_create(
        user=user, defaults={"team": team, "role": role, "left_at": None, "stands_in_for": None}
    )
    record(competition, user, "joined", f"{team.name}, as {role}")
    return seat


def require_may_join(user: User, team: Team, role: Role) -> None:
    """Refuse a move that would bring along a fresh quota or a rival's secrets. A return is no move."""
    competition = team.competition
    require_not_removed(user, competition.slug)
    seat = competition.memberships.filter(user=user).select_related("team").first()
    returning = seat is not None and seat.team == team
    if role != Role.HOST and not returning:
        require_open(competition)
    if seat and not returning:
        if seat.team.house:
            raise Conflict.of("host_cannot_compete", "You have hosted this competition, so you cannot compete in it.")
        if _has_record(seat.team):
            cure = "Ask the owners to merge the teams." if seat.left_at is None else _way_back(seat.team)
            raise Conflict.of(
                "already_in_team", f"You have competed with {seat.team.name}, and a person has one team. {cure}"
            )
    _require_room(team, user)


def _way_back(team: Team) -> str:
    return "Ask its owner for a link to return." if team.members.exists() else "Rejoin it from your home page."


def _has_record(team: Team) -> bool:
    return Team.objects.with_record().filter(pk=team.pk).exists()


def _require_room(team: Team, user: User, cure: str = "") -> None:
    limit = team.competition.max_team_size
    if not team.house and team.members.exclude(user=user).count() >= limit:
        raise Conflict.of("team_full", f"{team.name} is full: a team has at most {limit} people. {cure}".strip())


def vacate_seat(seat: Membership, reason: str = "") -> None:
    """End a membership, under the competition's lock. The person's submissions stay with the team."""
    team = seat.team
    if seat.is_host and not team.members.exclude(pk=seat.pk).filter(role=Role.HOST).exists():
        raise Conflict.of(
            "last_host", f"{seat.competition.slug} would have no host. Invite a co-host first, or delete it."
        )
    seat.left_at, seat.removed_reason = timezone.now(), reason
    validate(seat)
    seat.save(update_fields=["left_at", "removed_reason"])
    _keep_an_owner(team, in_place_of=seat if reason else None)
    # Whoever leaves may still hold a link that would let them back in. A link for participants would not.
    links = team.invitations
    (
        links.filter(kind=Invitation.Kind.HOST, created_by=seat.user_id) | links.filter(kind=Invitation.Kind.TEAMMATE)
    ).delete()
    if not team.members.exists():
        MergeRequest.objects.filter(Q(source=team) | Q(target=team)).delete()
        if not _has_record(team):  # it disbands, and its name is free again
            _rename_if_free(team, f"{team.name[:130]}{_disbanded_mark(team)}")


def restore_seat(seat: Membership) -> None:
    """Undo `vacate_seat` for a removed person, under the competition's lock."""
    team = seat.team
    _require_room(team, seat.user, "Raise that limit in the settings, or remove someone else first.")
    seat.allowed_back_at, seat.past_removal_reason = timezone.now(), seat.removed_reason
    seat.left_at, seat.removed_reason = None, ""
    seat.save()
    seat.stand_ins.update(role=Role.MEMBER, stands_in_for=None)
    _keep_an_owner(team)
    _rename_if_free(team, team.name.removesuffix(_disbanded_mark(team)))


def _keep_an_owner(team: Team, in_place_of: Membership | None = None) -> None:
    """A team left with no owner passes to its longest-standing member."""
    if not team.members.exclude(role=Role.MEMBER).exists() and (heir := team.members.first()):
        heir.role, heir.stands_in_for = Role.OWNER, in_place_of
        heir.save(update_fields=["role", "stands_in_for"])


def _disbanded_mark(team: Team) -> str:
    return f" (disbanded, {team.pk})"


def _rename_if_free(team: Team, name: str) -> None:
    if not team.competition.teams.filter(name__iexact=name).exists():
        _save_under_name(team, name)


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
