from datetime import datetime
from typing import Any, Literal

from ninja import Schema
from pydantic import Field

from foldstack_platform.rest.schemas import Input, ProblemOut
from foldstack_submissions.models.catalogue import Entry
from foldstack_submissions.models.parameters import Parameter

State = Literal["queued", "running", "done", "rejected", "failed"]
WAITING = "Why no worker is on it. Empty while one is, and once it has ended."


class ParameterOut(Schema):
    name: str
    default: bool | int | float | str
    expected: str
    help: str


class EntryOut(Schema):
    name: str
    label: str
    parameters: list[ParameterOut]

    @staticmethod
    def resolve_parameters(entry: Entry) -> list[Parameter]:
        return list(entry.parameters.values())


class OfferOut(Schema):
    catalogue: list[EntryOut] = Field(description="The built-in models that the workers can train.")
    libraries: dict[str, str]
    limits: dict[str, int] = Field(description="For one fold.")
    self_test: Literal["passed", "failed", "not run"] = Field(description="Of the workers' sandbox.")
    code_problems: list[ProblemOut] = Field(description="Why .py and .skops files are refused. Empty if they are not.")


class FitOut(Schema):
    label: str
    state: Literal["queued", "running", "done", "rejected", "failed", "stopped"]
    fit_seconds: float | None
    predict_seconds: float | None


class TrainingOut(Schema):
    catalogue: str
    parameters: dict[str, Any]
    model_name: str
    test_from: Literal["folds", "refit"]
    fits: list[FitOut] = Field(validation_alias="steps")
    waiting: str = Field(description=WAITING)
    log: str = Field(description="Of the fit that failed, or else of the latest that printed anything.")


class WeightOut(Schema):
    name: str
    weight: float


class RunOut(Schema):
    id: int
    state: State
    waiting: str = Field(description=WAITING)
    stack_id: int
    created_at: datetime
    problems: list[ProblemOut]
    trainable_only: bool = Field(description="Whether the stack was re-fitted without its prediction files.")
    members: list[WeightOut]
    cv_score: float | None


class PredictionOut(RunOut):
    n_rows: int | None
    remarks: list[str] = Field(description="What was unusual about the file, such as its encoding.")


class BoundaryIn(Input):
    x: str
    y: str
    trainable_only: bool = False


class BoundaryOut(RunOut):
    x: str
    y: str
