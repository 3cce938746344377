"""How a stack differs from what its scope admits today, in the words that pages, API, client and mail all use."""

from collections.abc import Sequence

from foldstack_platform.competitions.models import Competition
from foldstack_platform.errors import Conflict
from foldstack_platform.jobs.models import PENDING, UNSUCCESSFUL, Progress
from foldstack_platform.stacks.defaults import members_out
from foldstack_platform.stacks.models import Stack
from foldstack_platform.stacks.queries import current_stack, stacks_of
from foldstack_platform.submissions.models import Admission, label_of
from foldstack_platform.submissions.queries import admitted_submissions, scored_submissions
from foldstack_platform.teams.models import Team
from foldstack_stacking.problems import Problem

NAMES_SHOWN = 3


def staleness(stack: Stack) -> list[Problem]:
    """Empty for a published stack of exactly today's members."""
    if stack.state != "published":
        return []
    competition, problems = stack.competition, []
    out = members_out(competition, stack.team).filter(stack=stack).values_list("key", flat=True)
    if names := [stack.names[key] for key in out]:
        fact = f"{stack.name} holds {_counted(names)} since withdrawn, held or excluded: {_listed(names)}."
        problems.append(_problem("members_out", f"{fact} Do not hand it in.", names))
    # The grand stack screens at its refit, so what it has yet to screen is missing from it too.
    refused = Admission.objects.filter(submission__competition=competition, scope=stack.scope, admitted=False)
    missing = scored_submissions(competition, stack.team).exclude(pk__in=refused.values("submission"))
    if names := list(missing.exclude(stack_places__stack=stack).values_list(label_of(), flat=True)):
        fact = f"{stack.name} lacks {_counted(names)}: {_listed(names)}."
        outlook = f" {_outlook(competition, stack.team)}" if stack.current else ""
        problems.append(_problem("members_missing", fact + outlook, names))
    return problems


def why_no_stack(competition: Competition, team: Team | None) -> str:
    if not stacks_of(competition, team).filter(progress=Progress.DONE).exists():
        fact = "No stack has been published yet."
    else:
        fact = "Every published stack holds a model that has since been withdrawn, held or excluded."
    if team and not admitted_submissions(competition, team).exists():
        return f"{fact} No submission is admitted: upload, restore or admit one."
    return f"{fact} {_outlook(competition, team)}"


def require_current_stack(competition: Competition, team: Team | None) -> Stack:
    stack = current_stack(competition, team)
    if stack is None:
        raise Conflict.of("no_stack", why_no_stack(competition, team))
    return stack


def _outlook(competition: Competition, team: Team | None) -> str:
    """When to expect a stack of today's members."""
    stacks = stacks_of(competition, team).defer("summary")
    if stacks.filter(progress__in=PENDING).exists():
        return "A refit is under way."
    newest = stacks.first()
    if newest and newest.progress in UNSUCCESSFUL:
        reasons = " ".join(problem["message"] for problem in newest.problems)
        return f"The last refit, {newest.name.lower()}, failed. {reasons}"
    if competition.closed_at:
        return "The competition has closed."
    return "Ask for a refit, or wait for tonight's."


def _problem(code: str, message: str, names: Sequence[str]) -> Problem:
    return Problem(code, message, len(names), tuple(names[:NAMES_SHOWN]))


def _counted(names: Sequence[str]) -> str:
    return f"{len(names):,} {'model' if len(names) == 1 else 'models'}"


def _listed(names: Sequence[str]) -> str:
    more = len(names) - NAMES_SHOWN
    return ", ".join(names[:NAMES_SHOWN]) + (f" and {more:,} more" if more > 0 else "")
