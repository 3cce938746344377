"""Asking for a refit: by hand, after a change of members, or on the schedule."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Max, QuerySet
from django.utils import timezone

from foldstack_platform.accounts.models import User
from foldstack_platform.competitions.models import Competition
from foldstack_platform.errors import Conflict, TooMany
from foldstack_platform.jobs.models import PENDING, Job
from foldstack_platform.jobs.queue import enqueue, reschedule
from foldstack_platform.leaderboards.publishing import publish_live
from foldstack_platform.stacks.defaults import choose_default
from foldstack_platform.stacks.models import Effort, Stack
from foldstack_platform.stacks.queries import has_work_to_stack, stacks_of, team_for_scope
from foldstack_platform.stacks.repeats import with_same_inputs
from foldstack_platform.submissions.models import Scope
from foldstack_platform.submissions.queries import has_files_waiting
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
    """Refit now, unless that very refit is published, running or waiting already: then give that stack."""
    options = dict(options or {})
    with locked(competition) as competition:
        team = team_for_scope(actor, competition, scope)
        require_ready(competition)
        if team:
            require_competitor(actor, competition)
        now = timezone.now()
        files_waiting = has_files_waiting(competition, team, now)
        if not (files_waiting or has_work_to_stack(competition, team)):
            raise Conflict.of("no_members", "There is nothing to stack yet. Upload predictions first.")
        wanted = Stack(competition=competition, team=team, effort=effort, trigger=Stack.Trigger.MANUAL, options=options)
        if not files_waiting and (same := with_same_inputs(wanted)):
            return same
        for stack in _not_begun(competition, team).filter(effort=effort):
            if stack.options == options:
                stack.trigger, stack.requested_by, stack.created_at = Stack.Trigger.MANUAL, actor, now
                stack.save(update_fields=["trigger", "requested_by", "created_at"])
                reschedule("refit", stack, now)
                return stack
        waiting = stacks_of(competition, team).filter(trigger=Stack.Trigger.MANUAL, progress__in=PENDING)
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
    """After a team's submissions changed: choose the default stacks, publish the leaderboard, and have a refit follow.

    Call it under the competition's lock.
    """
    competition = Competition.objects.get(pk=team.competition_id)
    choose_default(competition, team)
    if competition.hosted:
        choose_default(competition, None)
    publish_live(competition)
    follow_with_refit(competition, team)


def follow_with_refit(competition: Competition, team: Team) -> None:
    """A refit that has not begun will see this change too, so one is enough. Call it under the competition's lock."""
    if not competition.accepts_changes or not has_work_to_stack(competition, team):
        return
    soon = timezone.now() + PAUSE
    waiting = _not_begun(competition, team).filter(trigger=Stack.Trigger.AUTOMATIC).first()
    if waiting:
        reschedule("refit", waiting, min(soon, waiting.created_at + LONGEST_WAIT))
    else:
        queue_stack(competition, team, Effort.QUICK, Stack.Trigger.AUTOMATIC, run_after=soon)


def _not_begun(competition: Competition, team: Team | None) -> QuerySet[Stack]:
    return stacks_of(competition, team).filter(progress__in=PENDING, inputs="", round=None)


def awaits_files(stack: Stack) -> bool:
    """Whoever uploads and then refits means those uploads too, and a bulk upload is one change, however long."""
    if stack.round_id:
        return False
    sent_by = stack.created_at + (LONGEST_WAIT if stack.trigger == Stack.Trigger.AUTOMATIC else timedelta())
    return has_files_waiting(stack.competition, stack.team, sent_by)
