"""Who may see and do what. Every read starts from the actor: outsiders get 404, members an explained 403."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.contrib.auth.models import AnonymousUser
from django.db import transaction
from django.db.models import Q, QuerySet

from foldstack_platform.accounts.models import User
from foldstack_platform.arrival import arrived_at
from foldstack_platform.competitions.models import Competition, lock_competition
from foldstack_platform.errors import Conflict, Forbidden, found, storable
from foldstack_platform.jobs.models import Progress
from foldstack_platform.prepared import first_row
from foldstack_platform.teams.models import Membership, Role, Team


def seats_of(actor: User) -> QuerySet[Membership]:
    return Membership.objects.filter(user=actor, left_at=None)


def removals_of(actor: User) -> QuerySet[Membership]:
    """The seats from which a host has removed the actor, each with its reason."""
    return Membership.objects.filter(user=actor).exclude(removed_reason="").select_related("competition")


def seats_kept_for(actor: User) -> QuerySet[Membership]:
    """Seats that the actor gave up in a team that has submitted and is now empty, so that nobody could invite them."""
    return Membership.objects.filter(user=actor, removed_reason="", team__in=Team.objects.empty().with_record())


def competitions_visible_to(actor: User) -> QuerySet[Competition]:
    """The actor's own competitions, those to which they may return, and those that anyone signed in may join."""
    seats = seats_of(actor) | seats_kept_for(actor)
    joinable = Q(open_to_join=True, progress=Progress.DONE) & ~Q(pk__in=removals_of(actor).values("competition"))
    return Competition.objects.filter(Q(pk__in=seats.values("competition")) | joinable)


def get_competition(actor: User, slug: str) -> Competition:
    # Nearly every request comes from a member, and the query for those alone is far quicker to build.
    competition = _own_competition(actor.pk, storable(slug))
    if competition is None:
        require_not_removed(actor, slug)
        competition = competitions_visible_to(actor).filter(slug=storable(slug)).first()
    return found(competition, "competition")


@first_row
def _own_competition(user_id: int, slug: str) -> QuerySet[Competition]:
    return Competition.objects.filter(pk__in=seats_of(User(pk=user_id)).values("competition"), slug=slug)


def require_not_removed(actor: User, slug: str) -> None:
    if removal := removals_of(actor).filter(competition__slug=storable(slug)).first():
        raise Forbidden.of("removed", f"A host removed you from this competition: {removal.removed_reason}")


@first_row
def _leaderboard_owner(user_id: int, slug: str) -> QuerySet[Competition]:
    own = Q(pk__in=seats_of(User(pk=user_id)).values("competition"))
    return Competition.objects.filter(own | Q(public_leaderboard=True), slug=slug)


def get_competition_for_leaderboard(actor: User | AnonymousUser, slug: str) -> Competition:
    competition = _leaderboard_owner(actor.pk or 0, storable(slug))  # no account has the id 0
    if competition is None and isinstance(actor, User):
        require_not_removed(actor, slug)
    return found(competition, "leaderboard")


def team_work_visible_to(actor: User) -> Q:
    """Filters rows that have a team and a competition: a team sees its own, and hosts see everyone's."""
    seats = seats_of(actor)
    return Q(team__in=seats.values("team")) | Q(competition__in=seats.filter(role=Role.HOST).values("competition"))


def seat_of(actor: User, competition: Competition) -> Membership | None:
    seat = seats_of(actor).filter(competition=competition).select_related("team").first()
    if seat:
        seat.competition = seat.team.competition = competition
    return seat


def require_member(actor: User, competition: Competition) -> Membership:
    seat = seat_of(actor, competition)
    if seat is None:
        raise Forbidden.of("not_a_member", f"Join {competition.slug} first.")
    return seat


def require_owner(actor: User, competition: Competition) -> Membership:
    seat = require_member(actor, competition)
    if not seat.is_owner:
        raise Forbidden.of("owner_only", "Only your team's owner can do this. Ask them.")
    return seat


def require_host(actor: User, competition: Competition) -> Membership:
    seat = require_member(actor, competition)
    if not seat.is_host:
        raise Forbidden.of("host_only", "Only a host of this competition can do this.")
    return seat


def require_ready(competition: Competition) -> None:
    if competition.pending:
        raise Conflict.of("not_ready", "The competition's files are still being prepared. Try again shortly.")
    if competition.progress != Progress.DONE:
        raise Conflict.of("not_ready", "The competition's files were rejected. Its host must create it again.")


def require_data_access(actor: User, competition: Competition) -> Membership:
    seat = require_member(actor, competition)
    require_ready(competition)
    if not seat.is_host:
        require_started(competition)
    return seat


def require_started(competition: Competition) -> None:
    if competition.phase_at(arrived_at()) == "upcoming":
        raise Conflict.of("not_started", f"The competition starts on {competition.local_time(competition.starts_at)}.")


def require_open(competition: Competition) -> None:
    if competition.phase_at(arrived_at()) in ("closing", "closed"):
        raise Conflict.of("closed", f"The competition ended on {competition.local_time(competition.ends_at)}.")


def require_competitor(actor: User, competition: Competition) -> Membership:
    """A member whose team may add or change entries right now."""
    seat = require_data_access(actor, competition)
    require_open(competition)
    if seat.team.disqualified_reason:
        raise Forbidden.of("disqualified", f"Your team was disqualified: {seat.team.disqualified_reason}")
    return seat


@contextmanager
def locked(competition: Competition) -> Iterator[Competition]:
    """A transaction under the competition's lock. Yields the competition as it is now."""
    with transaction.atomic():
        yield found(lock_competition(competition.pk), "competition")
