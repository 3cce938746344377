"""A host's sanctions: removing a person, and disqualifying a team."""

from contextlib import suppress

from django.db.models import QuerySet

from foldstack_platform.accounts.models import User
from foldstack_platform.competitions.audit import record
from foldstack_platform.competitions.models import Competition
from foldstack_platform.errors import Conflict, TooMany, found, storable, validate
from foldstack_platform.leaderboards.publishing import publish_live
from foldstack_platform.leaderboards.results import apply_sanctions
from foldstack_platform.leaderboards.schedule import redo_close
from foldstack_platform.stacks.defaults import choose_default
from foldstack_platform.stacks.requests import request_refit
from foldstack_platform.submissions.models import Scope
from foldstack_platform.teams.access import locked, require_host
from foldstack_platform.teams.membership import restore_seat, vacate_seat
from foldstack_platform.teams.models import Membership, Team
from foldstack_stacking.problems import Refusal


def _require_reason(reason: str) -> str:
    if not reason.strip():
        raise Refusal.of("invalid_field", "reason: Give a reason. The people concerned will see it.")
    return reason.strip()


def remove_member(*, actor: User, competition: Competition, username: str, reason: str) -> None:
    """The person loses access and is told the reason. Their submissions stay with the team."""
    require_host(actor, competition)
    with locked(competition):
        seats = competition.memberships.filter(user__username=storable(username), left_at=None)
        vacate_seat(found(seats.first(), "member"), _require_reason(reason))
        record(competition, actor, "member removed", f"{username}: {reason}")


def list_removed(*, actor: User, competition: Competition) -> QuerySet[Membership]:
    require_host(actor, competition)
    return competition.memberships.exclude(removed_reason="").select_related("user")


def allow_back(*, actor: User, competition: Competition, username: str) -> Membership:
    """Undo a removal: the person is back in their team, in the role that they had."""
    with locked(competition) as competition:
        seats = list_removed(actor=actor, competition=competition).filter(user__username=storable(username))
        seat = found(seats.first(), "removed person")
        restore_seat(seat)
        record(competition, actor, "removal undone", username)
    return seat


def disqualify_team(*, actor: User, competition: Competition, team_id: int, reason: str) -> Team:
    """The team stops ranking and submitting, and its models leave the grand stack."""
    require_host(actor, competition)
    return _set_standing(actor, competition, team_id, _require_reason(reason))


def reinstate_team(*, actor: User, competition: Competition, team_id: int) -> Team:
    require_host(actor, competition)
    return _set_standing(actor, competition, team_id, "")


def _set_standing(actor: User, competition: Competition, team_id: int, reason: str) -> Team:
    with locked(competition) as competition:
        team = found(competition.teams.filter(pk=team_id, house=False).first(), "team")
        team.disqualified_reason = reason
        validate(team)
        team.save(update_fields=["disqualified_reason"])
        record(competition, actor, "disqualified" if reason else "reinstated", f"{team.name}: {reason}".rstrip(": "))
        choose_default(competition, None)
        if not competition.accepts_changes:  # no night will refit the grand stack any more
            with suppress(Conflict, TooMany):  # there is nothing left to stack, or refits are waiting already
                request_refit(actor=actor, competition=competition, scope=Scope.GRAND)
        if competition.closed_at:
            apply_sanctions(competition)
            redo_close(competition)
        else:
            publish_live(competition)
    return team
