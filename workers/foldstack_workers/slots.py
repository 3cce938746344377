"""Which jobs a worker has room for. A fold may train for half an hour, so folds never take its last process."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from django.db.models import Q

from foldstack_platform.jobs.leases import Lease, claim
from foldstack_platform.jobs.models import Job
from foldstack_workers.locks import ProcessLock

# One for the fold of a team that has none running, and one for what someone awaits, such as a prediction.
SPARE_PROCESSES = 2
FOLD = Q(queue="train", priority__gt=Job.Priority.AWAITED)  # or a prediction that has proved as slow


def fold_locks(concurrency: int) -> list[ProcessLock]:
    """One lock to take turns at claiming, then one for each slot in which a fold may run, a spare included."""
    return [ProcessLock() for _ in range(1 + concurrency + 1)]


@contextmanager
def claiming_with_room(queue: str, locks: Sequence[ProcessLock]) -> Iterator[Lease | None]:
    """Claim the next job that there is room for. A fold keeps its slot until the block ends."""
    turn, *slots = locks
    with ExitStack() as held:
        with turn:
            free = [slot for slot in slots if slot.is_free()]
            lease = claim(queue, ~_barred(len(free)))
            if lease and lease.job.priority > Job.Priority.AWAITED:
                held.enter_context(free[0])
        yield lease


def _barred(free_slots: int) -> Q:
    if free_slots == 1:
        training = Job.objects.filter(FOLD, state=Job.State.RUNNING).exclude(team=None)
        return FOLD & Q(team__in=training.values("team"))
    return Q() if free_slots else FOLD
