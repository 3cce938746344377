"""What a host may change while a competition runs."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any
from zoneinfo import ZoneInfo

from django.utils import timezone

from foldstack_platform.accounts.models import User
from foldstack_platform.competitions.audit import record
from foldstack_platform.competitions.models import Competition, time_zones
from foldstack_platform.errors import Conflict, validate
from foldstack_platform.teams.access import locked, require_host, require_open
from foldstack_stacking.problems import Refusal

# Once the deadline has passed, these would let a host reshape a ranking that is already decided.
FIXED_AT_THE_CLOSE = ("starts_at", "ends_at", "final_entries")
SETTINGS = (
    "title",
    "description",
    "rules",
    "nightly_at",
    "time_zone",
    "merge_deadline",
    "open_to_join",
    "public_leaderboard",
    "allow_code",
    "grand_stack_released",
    "max_team_size",
    "daily_quota",
    "daily_failed_attempts",
    *FIXED_AT_THE_CLOSE,
)


def apply_settings(competition: Competition, settings: Mapping[str, Any]) -> list[str]:
    """Set and check the settings, and name those that changed. A time with no zone is in the competition's."""
    before = {name: getattr(competition, name) for name in SETTINGS}
    zone_name = settings.get("time_zone", competition.time_zone)
    zone = ZoneInfo(zone_name) if zone_name in time_zones() else UTC  # an unknown name is refused below
    for name, value in settings.items():
        if name not in SETTINGS:
            raise Refusal.of("invalid_field", f"{name}: This cannot be changed. Create a new competition.")
        if value is None and not competition._meta.get_field(name).null:
            raise Refusal.of("invalid_field", f"{name}: This cannot be null. Leave it out to keep it as it is.")
        naive = isinstance(value, datetime) and value.tzinfo is None
        setattr(competition, name, value.replace(tzinfo=zone) if naive else value)
    validate(competition)
    return [name for name in SETTINGS if getattr(competition, name) != before[name]]


def change_settings(*, actor: User, competition: Competition, settings: Mapping[str, Any]) -> Competition:
    require_host(actor, competition)
    with locked(competition) as competition:
        changed = apply_settings(competition, settings)
        if set(changed) & set(FIXED_AT_THE_CLOSE) and competition.rounds.filter(final=True).exists():
            raise Conflict.of("closed", "The competition has closed, so its dates and final entries are fixed.")
        if changed:
            competition.save(update_fields=changed)
            shown = (f"{name} = {str(getattr(competition, name))[:80]}" for name in changed)
            record(competition, actor, "settings changed", "; ".join(shown))
    return competition


def close_now(*, actor: User, competition: Competition) -> Competition:
    """Move the deadline to this moment. The scheduler then runs the close like any other."""
    require_host(actor, competition)
    require_open(competition)
    return change_settings(actor=actor, competition=competition, settings={"ends_at": timezone.now()})
