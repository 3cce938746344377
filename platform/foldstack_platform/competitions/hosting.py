"""What a host may change while a competition runs."""

from collections.abc import Mapping
from datetime import UTC, datetime, time
from typing import Any
from zoneinfo import ZoneInfo

from django.utils import timezone

from foldstack_platform.accounts.models import User
from foldstack_platform.competitions.audit import record
from foldstack_platform.competitions.models import DATES, Competition, time_zones
from foldstack_platform.errors import Conflict, validate
from foldstack_platform.leaderboards.schedule import undo_close
from foldstack_platform.stacks.requests import refresh_team
from foldstack_platform.teams.access import locked, require_host, require_open, require_ready, require_started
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
    """Set and check the settings, and name those that changed.

    A date with no offset is a time on the competition's clock, and stays that time if the zone is corrected later.
    """
    before = {name: getattr(competition, name) for name in SETTINGS}
    zone_name = settings.get("time_zone", competition.time_zone)
    zone = ZoneInfo(zone_name) if zone_name in time_zones() else UTC  # an unknown name is refused below
    if zone_name != competition.time_zone and competition.accepts_changes:
        on_the_clock = (name for name in DATES if name not in competition.dates_with_offset)
        settings = {name: clock_time(competition, name) for name in on_the_clock} | dict(settings)
    for name, value in settings.items():
        if name not in SETTINGS:
            raise Refusal.of("invalid_field", f"{name}: This cannot be changed. Create a new competition.")
        if value is None and not competition._meta.get_field(name).null:
            raise Refusal.of("invalid_field", f"{name}: This cannot be null. Leave it out to keep it as it is.")
        if isinstance(value, datetime):
            others = [other for other in competition.dates_with_offset if other != name]
            competition.dates_with_offset = [*others, name] if value.tzinfo else others
            value = value if value.tzinfo else value.replace(tzinfo=zone)
        setattr(competition, name, value.strip() if name == "title" else value)
    validate(competition)
    changed = [name for name in SETTINGS if getattr(competition, name) != before[name]]
    if "ends_at" in changed and competition.ends_at and competition.ends_at <= timezone.now():
        raise Refusal.of(
            "invalid_field",
            f"ends_at: {competition.local_time(competition.ends_at)} is in the past. "
            "Give a later time or, to end the competition at once, use Close now.",
        )
    return changed


def clock_time(competition: Competition, name: str) -> datetime | None:
    """One of the competition's dates as its own clock shows it, with no zone."""
    moment = getattr(competition, name)
    return moment.astimezone(competition.zone).replace(tzinfo=None) if moment else None


def change_settings(*, actor: User, competition: Competition, settings: Mapping[str, Any]) -> Competition:
    require_host(actor, competition)
    with locked(competition) as competition:
        changed = apply_settings(competition, settings)
        is_final = competition.closed_by_id or competition.rounds.filter(final=True).exists()
        if is_final and set(changed) & set(FIXED_AT_THE_CLOSE):
            cure = "" if competition.hosted else " Reopen it first."
            raise Conflict.of("closed", f"The competition has closed, so its dates and final entries are fixed.{cure}")
        competition.save(update_fields=[*changed, "dates_with_offset"])
        if changed:
            record(competition, actor, "settings changed", "; ".join(_in_words(competition, name) for name in changed))
    return competition


def _in_words(competition: Competition, name: str) -> str:
    label, value = name.replace("_", " "), getattr(competition, name)
    if name in ("description", "rules"):
        return f"{label} edited"
    if name in DATES:
        value = competition.local_time(value)
    elif isinstance(value, time):
        value = f"{value:%H:%M}"
    elif isinstance(value, bool):
        value = "on" if value else "off"
    return f"{label}: {value}"


def close_now(*, actor: User, competition: Competition) -> Competition:
    """Move the deadline to this moment. The scheduler then runs the close like any other."""
    with locked(competition) as competition:
        require_host(actor, competition)
        require_ready(competition)
        require_started(competition)
        require_open(competition)
        competition.ends_at, competition.closed_by = timezone.now(), actor
        competition.save(update_fields=["ends_at", "closed_by"])
        record(competition, actor, "asked to close now")
    return competition


def reopen_workspace(*, actor: User, competition: Competition) -> Competition:
    """Undo a workspace's close, whether it has finished or not. The workspace then runs with no deadline."""
    with locked(competition) as competition:
        require_host(actor, competition)
        if competition.hosted:
            raise Conflict.of(
                "cannot_reopen",
                "A hosted competition cannot be reopened, since its close shows the teams their private scores. "
                "Create a new one.",
            )
        if competition.accepts_changes:
            return competition
        competition.ends_at = competition.closed_at = competition.closed_by = None
        competition.save(update_fields=["ends_at", "closed_at", "closed_by"])
        undo_close(competition)
        record(competition, actor, "reopened")
        refresh_team(competition.teams.get(house=True))
    return competition
