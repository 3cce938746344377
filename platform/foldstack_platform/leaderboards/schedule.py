"""When rounds start. Any number of schedulers may call this, as often as they like: each round starts once."""

from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from foldstack_platform.competitions.models import Competition, lock_competition
from foldstack_platform.jobs.models import PENDING, UNSUCCESSFUL, Job, Progress
from foldstack_platform.jobs.queue import cancel, enqueue
from foldstack_platform.leaderboards.models import Leaderboard, Round

# Time for an upload that arrived just before the deadline to be unpacked from its request and announce itself.
CLOSING_GRACE = timedelta(seconds=5)
RETRY_CLOSE_AFTER = timedelta(minutes=10)


def last_nightly_time(competition: Competition, now: datetime) -> datetime:
    today = now.astimezone(competition.zone).date()
    times = (datetime.combine(today - timedelta(days), competition.nightly_at, competition.zone) for days in (0, 1, 2))
    return next(time for time in times if time <= now)


def next_nightly_time(competition: Competition) -> datetime | None:
    """None if the competition is not open now, or ends before then."""
    moment = last_nightly_time(competition, timezone.now()) + timedelta(days=1)
    return moment if competition.phase == competition.phase_at(moment) == "open" else None


def start_due_rounds(now: datetime) -> None:
    """Start each night's run that is due, which also catches up on one missed while the server was down.

    A run is due when none has started since the nightly time last came. So a time that the host moves to later
    in the day is kept, even if that day has had a run.
    """
    running = Competition.objects.filter(progress=Progress.DONE, closed_at=None)
    for competition in running.defer("description", "rules", "facts", "notes"):
        if competition.phase_at(now - CLOSING_GRACE) == "closing":
            _start_close(competition, now)
        elif competition.phase_at(now) == "open":
            due = last_nightly_time(competition, now)
            if due >= competition.created_at:
                started = competition.rounds.filter(final=False, created_at__gte=due)
                _start_once(competition, started, date=due.date(), created_at=now)


def _start_close(competition: Competition, now: datetime) -> None:
    started = competition.rounds.filter(final=True)
    failed = started.filter(progress__in=UNSUCCESSFUL, finished_at__lt=now - RETRY_CLOSE_AFTER)
    failed.delete()  # a night can be missed, but the close must happen
    _start_once(competition, started, final=True, date=now.astimezone(competition.zone).date())


def _start_once(competition: Competition, started: QuerySet[Round], **fields: object) -> None:
    if started.exists():
        return
    with transaction.atomic():
        fresh = lock_competition(competition.pk)
        if fresh and fresh.ends_at == competition.ends_at and not started.exists():
            _queue(fresh.rounds.create(**fields))


def _queue(round: Round) -> None:
    enqueue("round", round, competition_id=round.competition_id, priority=Job.Priority.AWAITED)


def redo_close(competition: Competition) -> None:
    """Have the close complete its final leaderboard again after a sanction. Call it under the competition's lock."""
    for round in competition.rounds.filter(final=True).exclude(progress__in=PENDING):
        round.reopen()
        _queue(round)


def undo_close(competition: Competition) -> None:
    """Stop the close if it is running, and remove what it has published. Call it under the competition's lock."""
    rounds = competition.rounds.filter(final=True)
    cancel(Job.objects.filter(kind="round", subject_id__in=rounds.values("pk")))
    rounds.delete()
    competition.leaderboards.filter(kind__in=[Leaderboard.Kind.PUBLIC, Leaderboard.Kind.FINAL]).delete()
    competition.entries.update(private_score=None)
