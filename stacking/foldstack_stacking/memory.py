"""How much memory this process may use, which in a container is less than the machine has."""

import os
from pathlib import Path


def memory_limit(root: Path = Path("/")) -> int:
    """In bytes: the least of the machine's memory and the limits of the control groups above this process."""
    if not hasattr(os, "sysconf"):  # Windows, where only the client runs
        return 2**63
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
