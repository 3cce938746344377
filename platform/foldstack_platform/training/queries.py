"""Reading trainings and the runs of a stack, always starting from the actor."""

from dataclasses import dataclass
from typing import TypeVar

from django.db.models import QuerySet

from foldstack_platform.accounts.models import User
from foldstack_platform.errors import found
from foldstack_platform.stacks.models import Stack
from foldstack_platform.submissions.models import Submission
from foldstack_platform.teams.access import team_work_visible_to
from foldstack_platform.training.models import Boundary, Prediction, Training
from foldstack_platform.training.workers import code_refusal

R = TypeVar("R", Prediction, Boundary)


def training_of(submission: Submission) -> Training:
    return found(getattr(submission, "training", None), "trained model")


def runs_visible_to(actor: User, kind: type[R]) -> QuerySet[R]:
    stacks = Stack.objects.filter(team_work_visible_to(actor))
    return kind.objects.filter(stack__in=stacks).select_related("stack__competition", "author")


def get_run(actor: User, kind: type[R], run_id: int) -> R:
    return found(runs_visible_to(actor, kind).filter(pk=run_id).first(), kind.__name__.lower())


@dataclass(frozen=True)
class Reach:
    """Which of a stack's members can predict rows that they have not seen."""

    trainable: dict[str, Submission]
    others: list[str]  # prediction files, deleted members, and code that may no longer run


def reach_of(stack: Stack) -> Reach:
    kinds = [Submission.Source.CATALOGUE]
    if code_refusal(stack.competition) is None:
        kinds += [Submission.Source.PYTHON, Submission.Source.SKOPS]
    members = stack.members.select_related("submission__training").defer("details", "submission__diagnostics")
    trainable = {m.key: m.submission for m in members if m.submission and m.submission.source in kinds}
    return Reach(trainable, [stack.names[member.key] for member in members if member.key not in trainable])
