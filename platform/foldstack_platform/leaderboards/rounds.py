"""The job behind a nightly run and the close. Each refit is its own job, so one team's failure stops no other."""

from django.utils import timezone

from foldstack_platform.competitions.data import load_labels
from foldstack_platform.competitions.models import Competition
from foldstack_platform.jobs.leases import Lease
from foldstack_platform.jobs.models import PENDING, Progress
from foldstack_platform.leaderboards.closing import close_competition, has_pending_work
from foldstack_platform.leaderboards.digest import send_digests
from foldstack_platform.leaderboards.hidden import score_on
from foldstack_platform.leaderboards.models import Entry, Round
from foldstack_platform.leaderboards.publishing import publish_live, publish_nightly
from foldstack_platform.stacks.arrays import decisions_for_test
from foldstack_platform.stacks.models import Effort, Stack
from foldstack_platform.stacks.queries import has_work_to_stack
from foldstack_platform.stacks.repeats import with_same_inputs
from foldstack_platform.stacks.requests import queue_stack
from foldstack_platform.teams.models import Team

POLL_SECONDS = 1
# Up to this many refits a night each get the full budget; more share it.
FULL_BUDGETS_A_NIGHT = 15


def run_round(round: Round, lease: Lease) -> None:
    competition = round.competition
    if round.final and has_pending_work(competition):
        lease.postpone(POLL_SECONDS)
        return
    if not round.planned:
        with lease.writing():
            _plan_refits(round)
    if round.stacks.filter(progress__in=PENDING).exists():
        lease.postpone(POLL_SECONDS)
        return
    if not competition.closed_at:
        _enter_default_stacks(competition, lease)
    if round.final:
        close_competition(round, lease)
        return
    with lease.finishing():
        competition.refresh_from_db()
        board = None if competition.closed_at else publish_nightly(competition)
        round.finish()
    if board:
        send_digests(board)


def _plan_refits(round: Round) -> None:
    competition = round.competition
    scopes: list[Team | None] = list(competition.teams.filter(disqualified_reason=""))
    if competition.hosted:
        scopes.insert(0, None)  # the grand stack is the longest, so it starts first
    due = [team for team in scopes if has_work_to_stack(competition, team) and not _stands(competition, team)]
    options = {"budget": FULL_BUDGETS_A_NIGHT / len(due)} if len(due) > FULL_BUDGETS_A_NIGHT else {}
    trigger = Stack.Trigger.FINAL if round.final else Stack.Trigger.NIGHTLY
    for team in due:
        queue_stack(competition, team, Effort.FULL, trigger, round=round, options=options)
    round.planned = True
    round.save(update_fields=["planned"])


def _stands(competition: Competition, team: Team | None) -> bool:
    """Whether tonight's refit would repeat one that is published."""
    same = with_same_inputs(
        Stack(competition=competition, team=team, effort=Effort.FULL, trigger=Stack.Trigger.NIGHTLY)
    )
    return same is not None and not same.pending


def _enter_default_stacks(competition: Competition, lease: Lease) -> None:
    """Each team's one free look at the public rows."""
    public = load_labels(competition.public_labels)
    if public is None:
        return
    unentered = competition.stacks.filter(current=True, entry=None)
    scores = {stack.pk: score_on(competition, public, decisions_for_test(stack)) for stack in unentered}
    with lease.writing():
        Entry.objects.bulk_create(
            Entry(
                competition=competition,
                team_id=stack.team_id,
                stack=stack,
                progress=Progress.DONE,
                finished_at=timezone.now(),
                public_score=scores[stack.pk],
            )
            for stack in unentered.filter(pk__in=scores)
        )
        publish_live(competition)
