"""Which of a scope's stacks is its own: the default download, and the one whose shares the leaderboard shows.

The choice rests on who is admitted now, and never on the order of events, so undoing a change brings the earlier
stack back. It never rests on scores either: the best of many cross-validated scores is a flattered one.
"""

from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from foldstack_platform.competitions.models import Competition
from foldstack_platform.jobs.models import Progress
from foldstack_platform.stacks.models import Effort, Member, Stack
from foldstack_platform.stacks.queries import stacks_of
from foldstack_platform.submissions.queries import admitted_submissions
from foldstack_platform.teams.models import Team

RULE = (
    "The default is the stack with the most members, all of them still admitted. Among equals, the standard learners "
    "come before chosen ones, a full refit before a quick one, and then the newest. Scores never choose: the best of "
    "many would be flattered."
)


def choose_default(competition: Competition, team: Team | None) -> None:
    """Apply `RULE`. Call it under the competition's lock, whenever a stack is published or admissions change."""
    published = stacks_of(competition, team).filter(progress=Progress.DONE).defer("summary")
    sound = published.exclude(Exists(members_out(competition, team).filter(stack=OuterRef("pk"))))
    # A default that is still sound can lose only to its equals and betters, so the rest need not be looked at.
    floor = sound.filter(current=True).values_list("member_count", flat=True).first() or 0
    best = max(sound.filter(member_count__gte=floor), key=_precedence, default=None)
    if best and best.current:
        return
    published.filter(current=True).update(current=False)
    if best:
        best.current = True
        if best.member_count == admitted_submissions(competition, team).count():
            best.used_at = timezone.now()
        best.save(update_fields=["current", "used_at"])


def _precedence(stack: Stack) -> tuple[int, bool, bool, int]:
    return stack.member_count, not stack.is_custom, stack.effort == Effort.FULL, stack.number


def members_out(competition: Competition, team: Team | None) -> QuerySet[Member]:
    """The members, of any stack, that this scope does not admit now: withdrawn, held, excluded or deleted."""
    return Member.objects.exclude(submission__in=admitted_submissions(competition, team).values("pk"))
