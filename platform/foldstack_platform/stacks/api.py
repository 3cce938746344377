from datetime import datetime
from typing import Any, Literal

from django.db.models import QuerySet
from django.http import HttpResponseBase
from ninja import Router, Schema, Status
from ninja.pagination import paginate
from pydantic import Field

from foldstack_platform.rest.auth import ApiRequest
from foldstack_platform.rest.schemas import BYTES, Id, Input, ProblemOut, ScopeName, a_file, answers
from foldstack_platform.stacks import downloads, queries, requests
from foldstack_platform.stacks.credit import PersonCredit, author_of, credit_by_person, members_of
from foldstack_platform.stacks.models import Member, Stack
from foldstack_platform.stacks.queries import get_stack
from foldstack_platform.stacks.staleness import require_current_stack, staleness
from foldstack_platform.stacks.wording import renamed_details, renamed_summary, sentences
from foldstack_platform.teams.access import get_competition

router = Router()
EffortName = Literal["quick", "full"]


class RefitIn(Input):
    effort: EffortName = "full"
    scope: ScopeName = "team"
    learners: list[str] | None = Field(default=None, max_length=30, description="The meta-learners, by name.")
    levels: int | None = Field(default=None, ge=1, le=4)
    passthrough: Literal["all", "none"] | list[str] | None = Field(
        default=None, description="All, none or some of the original features."
    )


class MemberOut(Schema):
    id: int | None = Field(validation_alias="submission_id")
    name: str = Field(description="What the submission is called today.")
    key: str = Field(description="Its name at the refit, by which the fitted stack knows it.")
    author: str
    weight: float
    share: float
    details: dict[str, Any]

    @staticmethod
    def resolve_author(member: Member) -> str:
        return author_of(member)

    @staticmethod
    def resolve_details(member: Member) -> dict[str, Any]:
        return renamed_details(member.details, member.stack.names)


class CreditOut(Schema):
    name: str
    submissions: int
    share: float
    weight: float


class StackBrief(Schema):
    id: int
    number: int
    state: Literal["queued", "running", "published", "failed"]
    scope: ScopeName
    effort: EffortName
    trigger: str
    current: bool = Field(description="Whether it is its scope's default download.")
    created_at: datetime
    cv_score: float | None
    best_single_score: float | None
    public_score: float | None = Field(None, validation_alias="entry.public_score")
    private_score: float | None = Field(None, validation_alias="entry.private_score")
    problems: list[ProblemOut]


class StackOut(StackBrief):
    fit_seconds: float | None
    members: list[MemberOut]
    people: list[CreditOut]
    summary: dict[str, Any]
    sentences: list[str] = Field(description="How it was made, what its score is of, and what it gains.")
    stale: list[ProblemOut] = Field(description="How its members differ from those that are admitted now.")

    @staticmethod
    def resolve_summary(stack: Stack) -> dict[str, Any]:
        return renamed_summary(stack)

    @staticmethod
    def resolve_sentences(stack: Stack) -> list[str]:
        return sentences(renamed_summary(stack)) if stack.summary else []

    @staticmethod
    def resolve_stale(stack: Stack) -> list[dict[str, Any]]:
        return [problem.as_dict() for problem in staleness(stack)]

    @staticmethod
    def resolve_members(stack: Stack) -> QuerySet[Member]:
        return members_of(stack)

    @staticmethod
    def resolve_people(stack: Stack) -> list[PersonCredit]:
        return credit_by_person(members_of(stack))


@router.get("/competitions/{slug}/stacks", response=answers(list[StackBrief]))
@paginate
def list_stacks(request: ApiRequest, slug: str, scope: ScopeName = "team") -> QuerySet[Stack]:
    return queries.list_stacks(actor=request.auth, competition=get_competition(request.auth, slug), scope=scope)


@router.post("/competitions/{slug}/stacks", response=answers(StackOut, 202))
def request_refit(request: ApiRequest, slug: str, body: RefitIn = RefitIn()) -> Status:  # noqa: B008
    """Refit now, over every accepted submission. Poll the stack until it is `published`.

    The same members are never fitted twice: the answer, at once or to a poll, may be the stack that holds them already.
    """
    stack = requests.request_refit(
        actor=request.auth,
        competition=get_competition(request.auth, slug),
        effort=body.effort,
        scope=body.scope,
        options=body.model_dump(exclude={"effort", "scope"}, exclude_none=True),
    )
    return Status(202, stack)


@router.get("/competitions/{slug}/stack", response=answers(StackOut))
def read_current_stack(request: ApiRequest, slug: str, scope: ScopeName = "team") -> Stack:
    """The default download: the stack with the most members, all of them still admitted."""
    competition = get_competition(request.auth, slug)
    return require_current_stack(competition, queries.team_for_scope(request.auth, competition, scope))


@router.get("/competitions/{slug}/grand/submission.csv", **a_file())
def download_grand_submission(request: ApiRequest, slug: str) -> HttpResponseBase:
    """The grand stack's test predictions, once the host has released them."""
    return downloads.download_grand_submission(actor=request.auth, competition=get_competition(request.auth, slug))


@router.get("/stacks/{stack_id}", response=answers(StackOut), url_name="stack")
def read_stack(request: ApiRequest, stack_id: Id) -> Stack:
    return get_stack(request.auth, stack_id)


@router.get("/stacks/{stack_id}/submission.csv", **a_file())
def download_submission(request: ApiRequest, stack_id: Id) -> HttpResponseBase:
    """Test predictions, ready to hand in."""
    return downloads.download_submission(get_stack(request.auth, stack_id))


@router.get("/stacks/{stack_id}/oof.csv", **a_file())
def download_oof(request: ApiRequest, stack_id: Id) -> HttpResponseBase:
    """The stack's own out-of-fold predictions, which reproduce its `cv_score`."""
    return downloads.download_oof(get_stack(request.auth, stack_id))


@router.get("/stacks/{stack_id}/probabilities.csv", **a_file())
def download_probabilities(request: ApiRequest, stack_id: Id) -> HttpResponseBase:
    """The test rows' probabilities, also where `submission.csv` holds labels."""
    return downloads.download_probabilities(get_stack(request.auth, stack_id))


@router.get("/stacks/{stack_id}/oof_probabilities.csv", **a_file())
def download_oof_probabilities(request: ApiRequest, stack_id: Id) -> HttpResponseBase:
    """The out-of-fold probabilities, also where `oof.csv` holds decisions."""
    return downloads.download_oof_probabilities(get_stack(request.auth, stack_id))


@router.get("/stacks/{stack_id}/weights.csv", **a_file())
def download_weights(request: ApiRequest, stack_id: Id) -> HttpResponseBase:
    return downloads.download_weights(get_stack(request.auth, stack_id))


@router.get("/stacks/{stack_id}/model", **a_file(BYTES))
def download_model(request: ApiRequest, stack_id: Id) -> HttpResponseBase:
    """The fitted stack, to apply to new member predictions. It holds no pickle."""
    return downloads.download_model(get_stack(request.auth, stack_id))
