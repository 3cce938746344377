"""How many jobs a worker runs at once, going by its container's cores and memory."""

import joblib
from django.conf import settings

from foldstack_stacking.memory import memory_limit

GB = 2**30
# What a large job needs: a file of a few million rows is read in 1 GB, and 750,000 rows x 60 members refit in 2.5.
JOB_BYTES = {"score": GB, "refit": 3 * GB}
FEWEST_JOBS = 2  # even on one core, so that a short job need not wait for a long one
MOST_JOBS = 8  # each holds a database connection; beyond this, start another worker


def default_concurrency(queues: tuple[str, ...], memory: int | None = None) -> int:
    """One job a core, as far as memory allows."""
    needs = JOB_BYTES | {"train": settings.MODEL_LIMITS.memory_mb * 2**20}
    fitting = (memory or memory_limit()) // max(needs[queue] for queue in queues)
    return max(1, min(fitting, MOST_JOBS, max(FEWEST_JOBS, joblib.cpu_count())))
