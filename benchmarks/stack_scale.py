"""Time and memory as the data grows, with the screen on. Each case runs in a fresh process.

    python -m benchmarks.stack_scale

Added memory is the process's peak resident size, less its size at the start and the input's. So it counts the
summary, and at least what making the input took besides.
"""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from typing import Any

from benchmarks.stack_tools import made_up_members, print_table
from foldstack_stacking.engine import stack
from foldstack_stacking.plan import Effort
from foldstack_stacking.truth import Task

CASES: list[tuple[Effort, Task, int, int, int]] = [
    ("quick", "regression", 250_000, 200, 0),
    ("quick", "regression", 500_000, 200, 0),
    ("quick", "regression", 1_000_000, 200, 0),
    ("quick", "binary", 250_000, 200, 2),
    ("quick", "binary", 1_000_000, 200, 2),
    ("quick", "binary", 20_000, 1_000, 2),
    ("quick", "multiclass", 20_000, 20, 100),
    ("quick", "multiclass", 200_000, 20, 100),
    ("full", "binary", 50_000, 20, 2),
]


def peak_gigabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024)


def measure(case: tuple[Effort, Task, int, int, int]) -> list[Any]:
    effort, task, rows, count, classes = case
    before = peak_gigabytes()
    members, y, folds = made_up_members(task, rows, count, classes)
    start = time.perf_counter()
    result = stack(members, y, folds, task=task, effort=effort)
    seconds = time.perf_counter() - start
    result.summary()
    size = sum(values.nbytes for values in members.values()) / 1e9
    return [effort, task, f"{rows:,}", count, classes or "", seconds, size, peak_gigabytes() - before - size]


if __name__ == "__main__":
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        header = ["Effort", "Task", "Rows", "Members", "Classes", "Seconds", "Input (GB)", "Added (GB)"]
        print_table(header, pool.map(measure, CASES))
