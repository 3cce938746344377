"""Which jobs a worker has room for. A fold may train for half an hour, so folds never take its last process."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from django.db.models import Q

from foldstack_platform.jobs.leases import Lease, claim
from foldstack_platform.jobs.models import Job
from foldstack_workers.locks import ProcessLock

# One for the fold of a team that has none running, and one for what someone awaits, such as a prediction.
SPARE_PROCESSES = 2
FOLD = Q(queue="train", priority__gt=Job.Priority.AWAITED)  # or a prediction that has proved as slow


class FoldSlots:
    """A worker's places for training folds: one lock each, shared by its processes. The last is the spare."""

    def __init__(self, locks: Sequence[ProcessLock]) -> None:
        self.locks = locks

    @contextmanager
    def claiming(self, queue: str) -> Iterator[Lease | None]:
        """Claim the next job that there is room for. A fold keeps its slot until the block ends."""
        slot = next((slot for slot in self.locks if slot.acquire(block=False)), None)
        try:
            lease = claim(queue, ~self._barred_from(slot))
            if slot and not (lease and lease.job.priority > Job.Priority.AWAITED):
                slot.release()
            yield lease
        finally:
            if slot:
                slot.release()

    def _barred_from(self, slot: ProcessLock | None) -> Q:
        if slot is self.locks[-1]:
            training = Job.objects.filter(FOLD, state=Job.State.RUNNING).exclude(team=None)
            return FOLD & Q(team__in=training.values("team"))
        return Q() if slot else FOLD
