from datetime import datetime, time
from typing import Annotated, Any, Literal

from ninja import Schema
from pydantic import Field, WithJsonSchema

from foldstack_platform.competitions.downloads import available_downloads
from foldstack_platform.competitions.models import Competition
from foldstack_platform.rest.schemas import Input, ProblemOut
from foldstack_platform.teams.access import seat_of
from foldstack_platform.teams.models import Membership
from foldstack_platform.teams.notices import notices_for
from foldstack_platform.teams.quotas import Quota, quota_of
from foldstack_stacking.folds import SCHEMES
from foldstack_stacking.truth import Task

# JSON Schema's own time format demands an offset, and this one is in the competition's zone.
LocalTime = Annotated[time, WithJsonSchema({"type": "string", "pattern": r"^\d\d:\d\d", "examples": ["02:00"]})]


class SetupIn(Schema):
    """What is fixed once the competition is ready."""

    task: Task
    target_column: str
    metric: str | None = Field(None, description="By default RMSE or log loss.")
    id_column: str | None = Field(None, description="Or several, separated by commas.")
    positive_class: str | None = Field(None, description="By default the last label in sorted order.")
    fold_scheme: str | None = Field(None, description=f"One of {', '.join(SCHEMES)}.")
    n_folds: int | None = Field(None, ge=2, le=100)
    repeats: int | None = Field(None, ge=1, le=20)
    group_column: str | None = None
    time_column: str | None = None
    holdout: float | None = Field(None, gt=0, lt=1)
    fold_columns: str | None = Field(None, description="Comma-separated columns that hold imported folds.")
    public_fraction: float | None = Field(None, gt=0, lt=1)
    seed: int | None = Field(None, ge=0, lt=2**32)


class SettingsIn(Schema):
    """What a host may change later. A time with no offset is in the competition's time zone."""

    title: str | None = None
    description: str | None = None
    rules: str | None = None
    nightly_at: LocalTime | None = None
    time_zone: str | None = None
    starts_at: datetime | None = None
    ends_at: datetime | None = None
    merge_deadline: datetime | None = None
    open_to_join: bool | None = None
    public_leaderboard: bool | None = None
    allow_code: bool | None = None
    grand_stack_released: bool | None = None
    max_team_size: int | None = None
    daily_quota: int | None = None
    daily_failed_attempts: int | None = None
    final_entries: int | None = None


class SettingsPatch(SettingsIn, Input):
    pass


class CompetitionIn(SetupIn, SettingsIn):
    slug: str
    mode: Literal["workspace", "hosted"] = "workspace"

    def part(self, schema: type[Schema]) -> dict[str, Any]:
        return {name: value for name in schema.model_fields if (value := getattr(self, name)) not in (None, "")}


class FactsOut(Schema):
    id_column: str = Field(description="Of the training rows. Several are separated by commas.")
    test_id_column: str | None = Field(None, description="Of the test rows, where theirs is another.")
    target_column: str
    classes: list[str]
    features: list[str]
    n_train: int
    n_test: int
    n_scored: int
    n_public: int
    n_private: int
    fold_scheme: str
    n_folds: int
    repeats: int
    ordered: bool
    fold_fingerprint: str


class CompetitionBrief(Schema):
    id: int
    slug: str
    title: str
    mode: Literal["workspace", "hosted"]
    task: Task
    metric: str
    state: Literal["preparing", "ready", "rejected"]
    phase: Literal["upcoming", "open", "closing", "closed"]


class QuotaOut(Schema):
    limit: int
    remaining: int
    failed_attempts_remaining: int
    resets_at: datetime


class SeatOut(Schema):
    role: str
    team_id: int
    team_name: str = Field(validation_alias="team.name")
    disqualified_reason: str = Field(validation_alias="team.disqualified_reason")


class CompetitionOut(CompetitionBrief, SettingsIn):
    title: str
    greater_is_better: bool = Field(validation_alias="scorer.greater_is_better")
    closed_at: datetime | None
    problems: list[ProblemOut] = Field(description="Why it was rejected or, for hosts, remarks on its files.")
    notices: list[ProblemOut] = Field(description="What your team should know or decide, such as an offer to merge.")
    facts: FactsOut | None
    downloads: list[str]
    you: SeatOut | None
    quota: QuotaOut | None

    @staticmethod
    def resolve_facts(competition: Competition) -> dict[str, Any] | None:
        return competition.facts or None

    @staticmethod
    def resolve_downloads(competition: Competition) -> list[str]:
        return available_downloads(competition)

    @staticmethod
    def resolve_you(competition: Competition, context: dict[str, Any]) -> Membership | None:
        return seat_of(context["request"].auth, competition)

    @staticmethod
    def resolve_problems(competition: Competition, context: dict[str, Any]) -> list[dict[str, Any]]:
        seat = competition.notes and seat_of(context["request"].auth, competition)
        return competition.notes if seat and seat.is_host else competition.problems

    @staticmethod
    def resolve_notices(competition: Competition, context: dict[str, Any]) -> list[dict[str, Any]]:
        seat = seat_of(context["request"].auth, competition)
        return [notice.as_dict() for notice in notices_for(seat)] if seat else []

    @staticmethod
    def resolve_quota(competition: Competition, context: dict[str, Any]) -> Quota | None:
        seat = seat_of(context["request"].auth, competition) if competition.hosted else None
        return quota_of(seat.team) if seat else None


class EventOut(Schema):
    created_at: datetime
    actor: str | None = Field(None, validation_alias="actor.username")
    action: str
    subject: str
    detail: str
