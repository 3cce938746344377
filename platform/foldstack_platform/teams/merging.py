"""Merging two teams: one owner offers, the other accepts."""

from django.db.models import F, Max, Q, QuerySet
from django.utils import timezone

from foldstack_platform.accounts.models import User
from foldstack_platform.competitions.audit import record
from foldstack_platform.competitions.models import Competition
from foldstack_platform.errors import Conflict, Forbidden, found
from foldstack_platform.stacks.requests import refresh_team
from foldstack_platform.teams.access import locked, require_member, require_open, require_owner
from foldstack_platform.teams.models import MergeRequest, Team
from foldstack_platform.teams.quotas import allowance_so_far, units_charged


def list_merges(*, actor: User, competition: Competition) -> QuerySet[MergeRequest]:
    team = require_member(actor, competition).team
    return MergeRequest.objects.filter(Q(source=team) | Q(target=team)).select_related("source", "target")


def merge_partners(team: Team) -> QuerySet[Team]:
    """The other competing teams that have someone to answer an offer."""
    rivals = team.competition.teams.with_members().filter(house=False, disqualified_reason="")
    return rivals.exclude(pk=team.pk).order_by("name")


def offer_merge(*, actor: User, competition: Competition, target_id: int) -> MergeRequest:
    with locked(competition) as competition:
        source = require_owner(actor, competition).team
        target = found(competition.teams.with_members().filter(pk=target_id).first(), "team")
        _check_mergeable(competition, source, target)
        offer, created = MergeRequest.objects.get_or_create(source=source, target=target)
        if created:
            record(competition, actor, "merge offered", f"{source.name} into {target.name}")
    return offer


def decline_merge(*, actor: User, competition: Competition, merge_id: int) -> None:
    """Either owner may call it off."""
    require_owner(actor, competition)
    found(list_merges(actor=actor, competition=competition).filter(pk=merge_id).first(), "offer").delete()


def accept_merge(*, actor: User, competition: Competition, merge_id: int) -> Team:
    with locked(competition) as competition:
        target = require_owner(actor, competition).team
        offer = found(list_merges(actor=actor, competition=competition).filter(pk=merge_id).first(), "offer")
        if offer.target_id != target.pk:
            raise Forbidden.of("owner_only", f"A merge needs both owners. The owner of {offer.target.name} accepts.")
        _check_mergeable(competition, offer.source, target)
        record(competition, actor, "teams merged", f"{offer.source.name} into {target.name}")
        _move_everything(offer.source, target)
        refresh_team(target)
    return target


def _check_mergeable(competition: Competition, source: Team, target: Team) -> None:
    require_open(competition)
    if source == target or any(team.house or team.disqualified_reason for team in (source, target)):
        raise Conflict.of("cannot_merge", "Only two different competing teams can merge.")
    if competition.merge_deadline and timezone.now() > competition.merge_deadline:
        raise Conflict.of("merge_deadline", f"Merging ended on {competition.local_time(competition.merge_deadline)}.")
    people = source.members.count() + target.members.count()
    if people > competition.max_team_size:
        raise Conflict.of(
            "team_full", f"Together you are {people} people, and a team has at most {competition.max_team_size}."
        )
    used, allowed = units_charged(source) + units_charged(target), allowance_so_far(target)
    if used > allowed:
        raise Conflict.of(
            "merge_allowance",
            f"Together you have made {used} submissions, and one team could have made {allowed} by now. "
            "The allowance grows every day, so wait without submitting.",
        )


def _move_everything(source: Team, target: Team) -> None:
    """Owners stay owners, and picks stay picked."""
    uploads = (source.submissions, source.batches, source.trials, source.removed_uploads, source.spent_units)
    for rows in (source.memberships, source.entries, *uploads):
        rows.update(team=target)
    last = target.stacks.aggregate(last=Max("number", default=0))["last"]
    source.stacks.update(team=target, number=F("number") + last, current=False)
    source.delete()
