"""How many looks at the public rows a team has left today. Call these under the competition's lock."""

from dataclasses import dataclass
from datetime import datetime, time, timedelta

from django.db.models import Count, Q

from foldstack_platform.arrival import arrived_at
from foldstack_platform.errors import TooMany
from foldstack_platform.jobs.models import UNSUCCESSFUL
from foldstack_platform.submissions.models import UNTRIED
from foldstack_platform.teams.models import Team


@dataclass(frozen=True)
class Quota:
    limit: int
    remaining: int
    failed_attempts_remaining: int
    resets_at: datetime


def _usage(team: Team, **period: datetime) -> tuple[int, int]:
    """Units charged, and attempts that cost none. Held and withdrawn submissions stay charged."""
    free = Q(progress__in=UNSUCCESSFUL)
    counts = team.submissions.filter(**period).aggregate(
        charged=Count("pk", filter=~free),
        free=Count("pk", filter=free),
        untried=Count("pk", filter=UNTRIED),
    )
    others = team.entries.filter(~free, charged=True, **period).count() + team.spent_units.filter(**period).count()
    removed = team.removed_uploads.filter(**period).count()
    return counts["charged"] + others, counts["free"] - counts["untried"] + removed


def quota_of(team: Team, at: datetime | None = None) -> Quota | None:
    """None where nothing is rationed: in a workspace, and for the hosts."""
    if team.house:
        return None
    competition = team.competition
    start = datetime.combine((at or arrived_at()).astimezone(competition.zone).date(), time(), competition.zone)
    end = start + timedelta(days=1)
    charged, free = _usage(team, created_at__gte=start, created_at__lt=end)
    return Quota(
        limit=competition.daily_quota,
        remaining=max(0, competition.daily_quota - charged),
        failed_attempts_remaining=max(0, competition.daily_failed_attempts - free),
        resets_at=end,
    )


def require_quota(team: Team, at: datetime | None = None) -> None:
    quota = quota_of(team, at)
    if quota is None:
        return
    again = f"Try again after {team.competition.local_time(quota.resets_at)}"
    if not quota.remaining:
        raise TooMany.of("quota_used", f"Your team has used today's {quota.limit} submissions. {again}.")
    if not quota.failed_attempts_remaining:
        raise TooMany.of(
            "attempts_used",
            f"{team.competition.daily_failed_attempts} of your team's uploads were rejected today, which is the "
            f"limit. {again}, and check files with a dry run first.",
        )


def units_charged(team: Team) -> int:
    return _usage(team)[0]


def allowance_so_far(team: Team) -> int:
    """What one team could have been charged since the start."""
    competition = team.competition
    first = (competition.starts_at or competition.created_at).astimezone(competition.zone).date()
    days = (arrived_at().astimezone(competition.zone).date() - first).days + 1
    return competition.daily_quota * max(1, days)
