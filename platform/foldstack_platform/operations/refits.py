"""Thinning out old automatic refits. Each upload makes one, and each stores five files."""

import contextlib
from datetime import timedelta
from itertools import groupby

from django.db.models import QuerySet
from django.utils import timezone

from foldstack_platform.competitions.models import Competition
from foldstack_platform.errors import NotFound
from foldstack_platform.jobs.models import Progress
from foldstack_platform.stacks.models import Member, Stack
from foldstack_platform.teams.access import locked

KEPT_FOR = timedelta(days=1)
NEWEST_KEPT = 10


def remove_superseded_refits() -> int:
    removed = 0
    scopes = _removable(Stack.objects.all()).order_by().values_list("competition", "team").distinct()
    for competition_id, team_id in list(scopes):
        with contextlib.suppress(NotFound), locked(Competition(pk=competition_id)) as competition:
            superseded = Stack.objects.filter(pk__in=_superseded(competition, team_id))
            removed += superseded.delete()[1].get(Stack._meta.label, 0)
    return removed


def _removable(stacks: QuerySet[Stack]) -> QuerySet[Stack]:
    """Old automatic refits that nothing refers to: no entry, and no row of any other app."""
    unused = {link.name: None for link in Stack._meta.related_objects if link.related_model is not Member}
    old = timezone.now() - KEPT_FOR
    return stacks.filter(trigger=Stack.Trigger.AUTOMATIC, current=False, finished_at__lt=old, **unused)


def _superseded(competition: Competition, team_id: int | None) -> set[int]:
    stacks = competition.stacks.filter(team=team_id)
    published = list(stacks.filter(progress=Progress.DONE).order_by("number").values_list("pk", "created_at"))
    # The first of each hour stays, so that the chart of the score over time keeps its shape.
    hours = groupby(published, key=lambda stack: stack[1].timestamp() // 3600)
    kept = {next(hour)[0] for _, hour in hours} | {pk for pk, _ in published[-NEWEST_KEPT:]}
    kept.update(stacks.values_list("pk", flat=True)[:1])  # the highest number, from which the next is counted
    if team_id is None or not competition.hosted:  # the scope whose changes the leaderboards describe
        named = [changes.get("stack_number") for changes in competition.leaderboards.values_list("changes", flat=True)]
        kept.update(stacks.filter(number__in=named).values_list("pk", flat=True))
    return set(_removable(stacks).values_list("pk", flat=True)) - kept
