"""A team's entries: paying to have a stack scored, and picking the final ones."""

from collections.abc import Collection

from django.db.models import Case, QuerySet, When

from foldstack_platform.accounts.models import User
from foldstack_platform.arrival import arrived_at
from foldstack_platform.competitions.audit import record
from foldstack_platform.competitions.models import Competition
from foldstack_platform.errors import Conflict, Forbidden
from foldstack_platform.jobs.models import UNSUCCESSFUL
from foldstack_platform.jobs.queue import enqueue
from foldstack_platform.leaderboards.models import Entry
from foldstack_platform.leaderboards.rankings import live_entries, ranked
from foldstack_platform.stacks.defaults import members_out
from foldstack_platform.stacks.models import Stack
from foldstack_platform.stacks.queries import get_stack, require_published
from foldstack_platform.teams.access import locked, require_competitor, require_member, require_owner
from foldstack_platform.teams.models import Team
from foldstack_platform.teams.quotas import require_quota
from foldstack_stacking.problems import Refusal


def list_entries(*, actor: User, competition: Competition) -> QuerySet[Entry]:
    team = require_member(actor, competition).team
    counted = [] if team.house else final_entry_ids(competition, team)
    entries = competition.entries.filter(team=team, submission__withdrawn_at=None)
    entries = entries.annotate(counts=Case(When(pk__in=counted, then=True), default=False))
    return entries.select_related("submission", "stack").defer(
        "submission__diagnostics", "submission__report", "stack__summary", "stack__diagnostics"
    )


def enter_stack(*, actor: User, stack: Stack) -> Entry:
    """Score a team's stack on the public rows now, for one unit of quota."""
    with locked(stack.competition) as competition:
        stack = get_stack(actor, stack.pk)
        if stack.team_id != require_member(actor, competition).team_id:
            raise Forbidden.of("not_your_stack", "Only its own team can enter a stack.")
        team = require_competitor(actor, competition).team
        require_published(stack)
        if not competition.public_labels:
            raise Conflict.of("no_hidden_rows", "This competition has no solution file to score a stack on.")
        Entry.objects.filter(stack=stack, progress__in=UNSUCCESSFUL).delete()
        if entry := Entry.objects.filter(stack=stack).first():
            return entry
        if members_out(competition, team).filter(stack=stack).exists():
            message = (
                f"{stack.name} holds a model that is no longer admitted. Bring it back, or enter the default stack."
            )
            raise Conflict.of("members_out", message)
        require_quota(team)
        entry = competition.entries.create(team=team, stack=stack, charged=True, created_at=arrived_at())
        enqueue("enter", entry, competition_id=competition.pk, team_id=team.pk)
    return entry


def pick_final_entries(*, actor: User, competition: Competition, entry_ids: Collection[int]) -> None:
    with locked(competition) as competition:
        require_owner(actor, competition)
        team = require_competitor(actor, competition).team
        picked = set(entry_ids)
        if len(picked) > competition.final_entries:
            raise Refusal.of("too_many_picks", f"Pick at most {competition.final_entries} final entries.")
        own = live_entries(competition).filter(team=team).values_list("pk", flat=True)
        if unknown := picked - set(own):
            raise Refusal.of("unknown_entry", f"Your team has no scored entry {min(unknown)}. Pick from its entries.")
        team.entries.update(final=False)
        team.entries.filter(pk__in=picked).update(final=True)
        names = ", ".join(entry.label for entry in team.entries.filter(final=True))
        record(competition, actor, "final entries picked", f"{team.name}: {names or 'none'}")


def final_entry_ids(competition: Competition, team: Team) -> list[int]:
    """What the team is judged on: its picks, then its other entries, each by public score, up to the limit."""
    entries = live_entries(competition).filter(team=team).values_list("pk", "final", "public_score")
    by_score = ranked(competition, ({"id": pk, "final": final, "score": score} for pk, final, score in entries))
    return [row["id"] for row in sorted(by_score, key=lambda row: not row["final"])][: competition.final_entries]
