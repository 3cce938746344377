"""The cores and memory that this process may use, which in a container are fewer than the machine's."""

import os
from pathlib import Path

import joblib
from django.conf import settings

GB = 2**30
# What a large job needs: a file of a few million rows is read in 1 GB, and 750,000 rows x 60 members refit in 2.5.
JOB_BYTES = {"score": GB, "refit": 3 * GB}
FEWEST_JOBS = 2  # even on one core, so that a short job need not wait for a long one
MOST_JOBS = 8  # each holds a database connection; beyond this, start another worker


def usable_memory(root: Path = Path("/")) -> int:
    """In bytes: the least of the machine's memory and the limits of the control groups above this process."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    listing = root / "proc/self/cgroup"
    for line in listing.read_text().splitlines() if listing.exists() else ():
        _, controller, group = line.split(":", 2)
        name = "memory.limit_in_bytes" if controller else "memory.max"  # cgroup v2 names no controller
        own = Path(group.lstrip("/"))
        for file in (root / "sys/fs/cgroup" / controller / folder / name for folder in (own, *own.parents)):
            if file.exists() and (limit := file.read_text().strip()).isdigit():
                limits.append(int(limit))
    return min(limits)


def default_concurrency(queues: tuple[str, ...], memory: int | None = None) -> int:
    """One job a core, as far as memory allows."""
    needs = JOB_BYTES | {"train": settings.MODEL_LIMITS.memory_mb * 2**20}
    fitting = (memory or usable_memory()) // max(needs[queue] for queue in queues)
    return max(1, min(fitting, MOST_JOBS, max(FEWEST_JOBS, joblib.cpu_count())))
