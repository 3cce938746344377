"""What a member should know or decide. The overview, the API and the client all show the same sentences."""

from datetime import timedelta

from django.utils import timezone

from foldstack_platform.leaderboards.rankings import live_entries
from foldstack_platform.teams.models import Membership, Team
from foldstack_stacking.problems import Problem

# Long enough for someone who looks in once a week, with a week to spare.
TELL_OF_REMOVAL_FOR = timedelta(days=14)


def notices_for(seat: Membership) -> list[Problem]:
    notices = [_past_removal(seat)]
    if not seat.team.house and seat.competition.accepts_changes:
        notices += [*_merge_offers(seat), too_many_picks(seat.team)]
    return [notice for notice in notices if notice]


def _past_removal(seat: Membership) -> Problem | None:
    if seat.allowed_back_at is None or timezone.now() > seat.allowed_back_at + TELL_OF_REMOVAL_FOR:
        return None
    when = seat.competition.local_time(seat.allowed_back_at)
    return Problem(
        "allowed_back",
        f"A host allowed you back on {when}. The reason for your removal was “{seat.past_removal_reason}”.",
    )


def _merge_offers(seat: Membership) -> list[Problem]:
    who = "You" if seat.is_owner else "Your team's owner"
    received = seat.team.merges_received.values_list("source__name", flat=True)
    offered = seat.team.merges_offered.values_list("target__name", flat=True)
    messages = [f"{name} offers to join your team. {who} can accept or decline on the Team page." for name in received]
    messages += [f"Your team has offered to join {name}, which has not answered yet." for name in offered]
    return [Problem("merge_offer", message) for message in messages]


def too_many_picks(team: Team) -> Problem | None:
    """A merge, or a host who lowers the limit, can leave a team with more picks than count."""
    limit = team.competition.final_entries
    picked = live_entries(team.competition).filter(team=team, final=True).count()
    if picked <= limit:
        return None
    return Problem(
        "too_many_picks",
        f"Your team has {picked} final entries picked, and the limit is {limit}. Until an owner picks again on the "
        "Entries page, the picks with the best public scores count.",
    )
