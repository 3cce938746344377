"""When rounds start. Any number of schedulers may call this, as often as they like: each round starts once."""

from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from foldstack_platform.competitions.models import Competition, lock_competition
from foldstack_platform.jobs.models import UNSUCCESSFUL, Job, Progress
from foldstack_platform.jobs.queue import enqueue
from foldstack_platform.leaderboards.models import Round

# Time for an upload that arrived just before the deadline to be unpacked from its request and announce itself.
CLOSING_GRACE = timedelta(seconds=5)
RETRY_CLOSE_AFTER = timedelta(minutes=10)


def last_nightly_time(competition: Competition, now: datetime) -> datetime:
    today = now.astimezone(competition.zone).date()
    times = (datetime.combine(today - timedelta(days), competition.nightly_at, competition.zone) for days in (0, 1, 2))
    return next(time for time in times if time <= now)


def next_nightly_time(competition: Competition) -> datetime:
    return last_nightly_time(competition, timezone.now()) + timedelta(days=1)


def start_due_rounds(now: datetime) -> None:
    """Start each night's run that is due, which also catches up on one missed while the server was down."""
    running = Competition.objects.filter(progress=Progress.DONE, closed_at=None)
    for competition in running.defer("description", "rules", "facts", "notes"):
        if competition.phase_at(now - CLOSING_GRACE) == "closing":
            _start_close(competition, now)
        elif competition.phase_at(now) == "open":
            due = last_nightly_time(competition, now)
            if due >= competition.created_at:
                _start_once(competition, {"date": due.date(), "final": False})


def _start_close(competition: Competition, now: datetime) -> None:
    failed = competition.rounds.filter(final=True, progress__in=UNSUCCESSFUL, finished_at__lt=now - RETRY_CLOSE_AFTER)
    failed.delete()  # a night can be missed, but the close must happen
    _start_once(competition, {"final": True}, date=now.astimezone(competition.zone).date())


def _start_once(competition: Competition, identity: dict[str, object], **fields: object) -> None:
    if competition.rounds.filter(**identity).exists():
        return
    with transaction.atomic():
        fresh = lock_competition(competition.pk)
        if fresh and fresh.ends_at == competition.ends_at and not fresh.rounds.filter(**identity).exists():
            _queue(fresh.rounds.create(**identity, **fields))


def _queue(round: Round) -> None:
    enqueue("round", round, competition_id=round.competition_id, priority=Job.Priority.AWAITED)


def redo_close(competition: Competition) -> None:
    """Rank a closed competition again, after a team's standing changed. Call it under the competition's lock."""
    for round in competition.rounds.filter(final=True, progress=Progress.DONE):
        round.progress = Progress.QUEUED
        round.save(update_fields=["progress"])
        _queue(round)
