from datetime import datetime
from typing import Any, Literal

from ninja import Schema
from pydantic import Field, TypeAdapter, ValidationError

from foldstack_platform.rest.schemas import Id, Input, ProblemOut, ScopeName
from foldstack_platform.stacks.credit import latest_place
from foldstack_platform.stacks.models import Member
from foldstack_platform.stacks.queries import current_stack
from foldstack_platform.submissions.models import Batch, Submission
from foldstack_platform.submissions.queries import with_details
from foldstack_stacking.problems import Refusal


def _parse(name: str, kind: Any, text: str, expected: str) -> Any:
    try:
        return TypeAdapter(kind).validate_json(text)
    except ValidationError:
        raise Refusal.of("invalid_field", f"{name}: Give {expected}.") from None


class ReadingIn(Schema):
    columns: str = Field("", description="Comma-separated names of the prediction columns.")
    options: str = Field("", description="A JSON object of the options that a problem's choices name.")

    def reading_options(self) -> dict[str, str]:
        options = _parse("options", dict[str, str], self.options or "{}", "a JSON object whose values are text")
        return {**options, "columns": self.columns} if self.columns else options


class SubmissionIn(ReadingIn):
    name: str
    notes: str = ""
    code_url: str = ""
    parents: str = Field("", description="Comma-separated ids of the submissions that this one is built on.")
    catalogue: str = Field("", description="The name of a built-in model to train.")
    parameters: str = Field("", description="A JSON object of the built-in model's parameters.")
    test_from: Literal["folds", "refit"] = Field(
        "folds", description="Whether a model's test predictions are its fold models' mean, or a refit's."
    )

    def model_parameters(self) -> dict[str, Any]:
        return _parse("parameters", dict[str, Any], self.parameters or "{}", "a JSON object")

    def parent_ids(self) -> list[int]:
        return _parse("parents", list[Id], f"[{self.parents}]", "submission ids, separated by commas")


class DescriptionIn(Input):
    name: str = ""
    notes: str = ""
    code_url: str = ""


class RereadIn(Input):
    options: dict[str, str]


class ReviewIn(Input):
    decision: Literal["admit", "exclude"] | None = Field(description="Null hands it back to the screen.")
    scope: ScopeName = "team"
    reason: str = ""


class SubmissionOut(Schema):
    id: int
    name: str
    label: str = Field(description="The name, with the id where another of the team's submissions has that name.")
    state: Literal["queued", "running", "accepted", "held", "rejected", "failed", "withdrawn"]
    competition: str = Field(validation_alias="competition.slug")
    team: str = Field(validation_alias="team.name")
    author: str = Field(validation_alias="author.username")
    source: str
    created_at: datetime
    cv_score: float | None
    cv_spread: float | None
    fold_scores: list[float | None]
    public_score: float | None = Field(None, validation_alias="entry.public_score")
    private_score: float | None = Field(None, validation_alias="entry.private_score")
    problems: list[ProblemOut] = Field(validation_alias="open_problems")
    duplicate_of: int | None = Field(None, validation_alias="admission.duplicate_of_id")
    replaced_by: int | None = Field(validation_alias="replaced_by_id", description="What `reread` made of it.")
    split_into: int | None = Field(validation_alias="split_into_id", description="The batch that `split` made of it.")
    report: dict[str, Any] = Field(description="How the files were read.")
    parents: list[int]
    notes: str
    code_url: str
    fit_seconds: float | None
    predict_seconds: float | None

    @staticmethod
    def resolve_parents(submission: Submission) -> list[int]:
        return [parent.pk for parent in submission.parents.all()]


class PlaceOut(Schema):
    """A submission's part in its team's stack."""

    stack_id: int
    stack_cv_score: float | None = Field(validation_alias="stack.cv_score")
    weight: float
    share: float
    loss_without: float | None = Field(None, validation_alias="details.loss_without")
    neighbour: str | None
    copy_of: str | None


class SubmissionDetail(SubmissionOut):
    waiting: str = Field(description="Why it has not started. Empty unless it waits for a worker.")
    contribution: PlaceOut | None

    @staticmethod
    def resolve_contribution(submission: Submission) -> Member | None:
        return latest_place(submission)


class PartOut(SubmissionOut):
    contribution: PlaceOut | None


class BatchOut(Schema):
    id: int
    state: Literal["queued", "running", "done", "rejected", "failed"] = Field(validation_alias="progress")
    problems: list[ProblemOut]
    submissions: list[PartOut]

    @staticmethod
    def resolve_submissions(batch: Batch) -> list[Submission]:
        """With their contributions, so that nobody need ask for a thousand one by one."""
        stack = current_stack(batch.competition, batch.team)
        places = {member.submission_id: member for member in stack.members.all()} if stack else {}
        submissions = list(with_details(batch.submissions.order_by("pk")))
        for submission in submissions:
            submission.contribution = places.get(submission.pk)  # type: ignore[attr-defined]
        return submissions


class TrialOut(Schema):
    id: int
    state: Literal["queued", "running", "accepted", "held", "rejected", "failed"]
    problems: list[ProblemOut]
    cv_score: float | None = Field(None, validation_alias="result.cv_score")
    cv_spread: float | None = Field(None, validation_alias="result.cv_spread")
    fold_scores: list[float | None] = Field([], validation_alias="result.fold_scores")
    duplicate_of: int | None = Field(None, validation_alias="result.duplicate_of")
    report: dict[str, Any] = Field({}, validation_alias="result.report")
