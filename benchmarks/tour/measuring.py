"""Seconds, and the peak memory of this process or of a server's."""

import contextlib
import re
import time
import tracemalloc
from collections.abc import Callable, Iterable
from pathlib import Path

from tests.operations.rig.cluster import children_of, query
from tests.support.server import Server, wait_for

Work = Callable[[], object]


def seconds(work: Work) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def here(work: Work) -> tuple[float, float]:
    """Seconds, and the megabytes that it adds at its peak: traced first, since tracing slows it."""
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds(work), peak / 1e6


def on_server(server: Server, work: Work) -> tuple[float, float]:
    """Seconds on an idle server, and the most megabytes that any of its processes holds meanwhile."""
    unfinished = "SELECT id FROM jobs_job WHERE state IN ('queued', 'running')"
    wait_for(lambda: not query(server.environment, unfinished), timeout=3600)
    processes = [Path("/proc", str(pid)) for pid in _family(server.process.pid)]
    for process in processes:
        with contextlib.suppress(FileNotFoundError):
            (process / "clear_refs").write_text("5")  # the peak starts again from what is resident now
    return seconds(work), max(map(_peak, processes))


def _family(pid: int) -> list[int]:
    return [member for child in children_of(pid) for member in (child, *_family(child))]


def _peak(process: Path) -> float:
    with contextlib.suppress(FileNotFoundError, IndexError):
        return int(re.findall(r"VmHWM:\s+(\d+)", (process / "status").read_text())[0]) / 1e3
    return 0


def listed(figures: Iterable[float]) -> str:
    return " / ".join(f"{figure:.2f}" if figure < 1 else f"{figure:.{int(figure < 10)}f}" for figure in figures)
