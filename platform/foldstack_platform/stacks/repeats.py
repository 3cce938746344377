"""Recognising a refit that would repeat another, so that the same members are never fitted twice."""

import hashlib
from collections.abc import Collection

from django.db.models import QuerySet

from foldstack_platform.competitions.models import Competition
from foldstack_platform.jobs.models import PENDING, UNSUCCESSFUL, Progress
from foldstack_platform.stacks.models import VERSION, Effort, Stack
from foldstack_platform.stacks.queries import stacks_of
from foldstack_platform.stacks.staleness import staleness
from foldstack_platform.submissions.models import Admission, Scope, Submission
from foldstack_platform.submissions.queries import scored_submissions
from foldstack_platform.teams.models import Team


def fingerprint_inputs(competition: Competition, team: Team | None) -> str:
    """Names all that decides a scope's members: its scored submissions, the rulings, and what the screen knows."""
    scored = scored_submissions(competition, team)
    rulings = Admission.objects.filter(submission__in=scored, scope=Scope.TEAM if team else Scope.GRAND)
    inputs = (
        list(scored.values_list("pk", flat=True)),
        list(rulings.exclude(decision="").order_by("submission_id").values_list("submission_id", "decision")),
        competition.references.count(),
        VERSION,
    )
    return hashlib.sha256(repr(inputs).encode()).hexdigest()


def _serves(other: Stack, wanted: Stack) -> bool:
    """Whether `other`, given the same members, is as good as the refit that is wanted."""
    if not (other.pending or other.fitted_by == VERSION):
        return False  # an upgrade may have mended the engine
    if wanted.trigger == Stack.Trigger.MANUAL:
        return (other.effort, other.options) == (wanted.effort, wanted.options)
    return not other.is_custom and other.effort in (wanted.effort, Effort.FULL)


def _others(wanted: Stack) -> QuerySet[Stack]:
    return stacks_of(wanted.competition, wanted.team).exclude(pk=wanted.pk).defer("summary")


def with_same_inputs(wanted: Stack) -> Stack | None:
    """A refit, running or published with its arrays, since whose start nothing has changed. It needs no screening."""
    same = _others(wanted).filter(inputs=fingerprint_inputs(wanted.competition, wanted.team))
    for other in same.exclude(progress__in=UNSUCCESSFUL):
        # A screen between a change and its undoing may have left other verdicts behind.
        if _serves(other, wanted) and (other.pending or (other.oof_array and not staleness(other))):
            return other
    return None


def may_repeat_a_running_refit(wanted: Stack, inputs: str) -> bool:
    """Members are known only after the screen, so refits of the same settings take turns whatever their inputs."""
    running = _others(wanted).filter(progress__in=PENDING).exclude(inputs="")
    return any(
        _serves(other, wanted) and (other.effort == wanted.effort or other.inputs == inputs) for other in running
    )


def with_same_members(wanted: Stack, members: Collection[Submission]) -> Stack | None:
    """The published stack that the refit would repeat. If it has given up its arrays, the refit gives those again."""
    ids = {member.pk for member in members}
    for other in _others(wanted).filter(progress=Progress.DONE, member_count=len(ids)).order_by("-current", "-number"):
        if _serves(other, wanted) and ids == set(other.members.values_list("submission", flat=True)):
            return other
    return None
