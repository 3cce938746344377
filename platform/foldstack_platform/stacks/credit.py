"""Who the stack's gain is owed to."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from django.db.models import QuerySet

from foldstack_platform.stacks.models import Member, Stack
from foldstack_platform.submissions.models import Submission

DELETED = "(deleted account)"


@dataclass(frozen=True)
class PersonCredit:
    name: str
    submissions: int
    share: float
    weight: float


def members_of(stack: Stack) -> QuerySet[Member]:
    return stack.members.select_related("submission__author", "submission__team").only(
        "stack", "key", "weight", "share", "details", "submission__author__username", "submission__team__name"
    )


def author_of(member: Member) -> str:
    return member.submission.author.username if member.submission else DELETED


def credit_by_person(members: Iterable[Member]) -> list[PersonCredit]:
    owned = defaultdict(list)
    for member in members:
        owned[author_of(member)].append(member)
    people = [
        PersonCredit(name, len(own), sum(member.share for member in own), sum(member.weight for member in own))
        for name, own in owned.items()
    ]
    return sorted(people, key=lambda person: -person.share)


def latest_place(submission: Submission) -> Member | None:
    """The submission's part in its team's stack, if it has one."""
    places = submission.stack_places.filter(stack__team=submission.team_id, stack__current=True)
    return places.select_related("stack").defer("stack__summary", "stack__diagnostics").first()
