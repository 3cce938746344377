"""Asking for a refit: by hand, after a change of members, or on the schedule."""

import hashlib
from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Max
from django.utils import timezone

from foldstack_platform.accounts.models import User
from foldstack_platform.competitions.models import Competition
from foldstack_platform.errors import Conflict, TooMany
from foldstack_platform.jobs.models import PENDING, Job, Progress
from foldstack_platform.jobs.queue import enqueue, reschedule
from foldstack_platform.leaderboards.publishing import publish_live
from foldstack_platform.stacks.models import Effort, Stack
from foldstack_platform.stacks.queries import has_work_to_stack, stacks_of, team_for_scope
from foldstack_platform.submissions.models import Admission, Scope
from foldstack_platform.submissions.queries import has_files_waiting, scored_submissions
from foldstack_platform.teams.access import locked, require_competitor, require_ready
from foldstack_platform.teams.models import Team

# An automatic refit waits for a pause in the uploads, but not for ever.
PAUSE = timedelta(seconds=0.5)
LONGEST_WAIT = timedelta(seconds=30)
MAX_WAITING = 5


def request_refit(
    *,
    actor: User,
    competition: Competition,
    effort: str = Effort.FULL,
    scope: str = Scope.TEAM,
    options: Mapping[str, Any] | None = None,
) -> Stack:
    """Refit now. Asking twice for the same thing before it starts gives the same stack."""
    options = dict(options or {})
    with locked(competition) as competition:
        team = team_for_scope(actor, competition, scope)
        require_ready(competition)
        if team:
            require_competitor(actor, competition)
        if not (has_work_to_stack(competition, team) or has_files_waiting(competition, team, timezone.now())):
            raise Conflict.of("no_members", "There is nothing to stack yet. Upload predictions first.")
        waiting = stacks_of(competition, team).filter(trigger=Stack.Trigger.MANUAL, progress__in=PENDING)
        for stack in waiting.filter(progress=Progress.QUEUED, effort=effort):
            if stack.options == options and reschedule("refit", stack, timezone.now()):
                return stack
        if waiting.count() >= MAX_WAITING:
            raise TooMany.of("too_many_waiting", f"{MAX_WAITING} refits are under way. Let them finish first.")
        return queue_stack(competition, team, effort, Stack.Trigger.MANUAL, requested_by=actor, options=options)


def queue_stack(
    competition: Competition,
    team: Team | None,
    effort: str,
    trigger: Stack.Trigger,
    run_after: datetime | None = None,
    **fields: Any,
) -> Stack:
    """Call it under the competition's lock, which makes the number unique."""
    number = stacks_of(competition, team).aggregate(last=Max("number", default=0))["last"] + 1
    stack = competition.stacks.create(team=team, number=number, effort=effort, trigger=trigger, **fields)
    priority = Job.Priority.AWAITED if effort == Effort.QUICK else Job.Priority.NORMAL
    enqueue(
        "refit",
        stack,
        competition_id=competition.pk,
        team_id=stack.team_id,
        priority=Job.Priority.BACKGROUND if stack.round_id else priority,
        run_after=run_after,
    )
    return stack


def refresh_team(team: Team) -> None:
    """After a team's submissions changed: publish the leaderboard, and have a quick refit follow.

    Call it under the competition's lock.
    """
    competition = Competition.objects.get(pk=team.competition_id)
    publish_live(competition)
    if not competition.accepts_changes or not has_work_to_stack(competition, team):
        return
    soon = timezone.now() + PAUSE
    waiting = team.stacks.filter(trigger=Stack.Trigger.AUTOMATIC, progress=Progress.QUEUED).first()
    if not (waiting and reschedule("refit", waiting, min(soon, waiting.created_at + LONGEST_WAIT))):
        queue_stack(competition, team, Effort.QUICK, Stack.Trigger.AUTOMATIC, run_after=soon)


def fingerprint_inputs(competition: Competition, team: Team | None) -> str:
    """Names all that decides a scope's members: its scored submissions, and the reviewers' rulings."""
    scored = scored_submissions(competition, team)
    rulings = Admission.objects.filter(submission__in=scored, scope=Scope.TEAM if team else Scope.GRAND)
    inputs = (
        list(scored.values_list("pk", flat=True)),
        list(rulings.exclude(decision="").order_by("submission_id").values_list("submission_id", "decision")),
    )
    return hashlib.sha256(repr(inputs).encode()).hexdigest()
