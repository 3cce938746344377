"""The fields that set a competition up, and those that its host may change later."""

from collections.abc import Mapping
from datetime import date, datetime, time
from typing import Any, Literal, TypedDict

from foldstack.errors import Rejected


class Settings(TypedDict, total=False):
    title: str
    description: str
    rules: str
    nightly_at: time | str
    time_zone: str
    starts_at: datetime | str | None
    ends_at: datetime | str | None
    merge_deadline: datetime | str | None
    open_to_join: bool
    public_leaderboard: bool
    allow_code: bool
    grand_stack_released: bool
    max_team_size: int
    daily_quota: int
    daily_failed_attempts: int
    final_entries: int


class Setup(Settings, total=False):
    mode: Literal["workspace", "hosted"]
    metric: str
    id_column: str | list[str]
    positive_class: str | int | bool
    fold_scheme: str
    n_folds: int
    repeats: int
    group_column: str
    time_column: str
    holdout: float
    fold_columns: str
    public_fraction: float
    seed: int


def as_fields(given: Mapping[str, Any], kind: type) -> dict[str, Any]:
    """A form drops a misspelt field in silence, so it is refused here."""
    known = kind.__annotations__
    if unknown := [name for name in given if name not in known]:
        raise Rejected.of("invalid_field", f"There is no setting '{unknown[0]}'. Choose among {', '.join(known)}.")
    return {name: value.isoformat() if isinstance(value, date | time) else value for name, value in given.items()}
