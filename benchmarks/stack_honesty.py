"""On 100 members of pure noise, how often the reported score shows no gain over the constant prediction.

    python -m benchmarks.stack_honesty

A run passes if the 95% interval of its gain reaches zero or below. The screen is off, so that every member enters.
"""

from typing import Any

import numpy as np

from benchmarks.stack_tools import print_table
from foldstack_stacking.engine import stack
from foldstack_stacking.objectives import sigmoid
from foldstack_stacking.plan import Effort
from foldstack_stacking.truth import Task

ROWS, MEMBERS, SEEDS = 1_000, 100, 20
CASES: list[tuple[Task, str]] = [
    ("regression", "rmse"),
    ("binary", "log_loss"),
    ("binary", "roc_auc"),
    ("binary", "accuracy"),
]


def measure(task: Task, metric: str, effort: Effort) -> list[Any]:
    summaries = []
    for seed in range(SEEDS):
        random = np.random.default_rng(seed)
        noise = random.normal(size=(MEMBERS, ROWS))
        y = random.normal(size=ROWS) if task == "regression" else random.integers(2, size=ROWS)
        members = {
            f"m{index}": values if task == "regression" else sigmoid(values) for index, values in enumerate(noise)
        }
        result = stack(members, y, np.arange(ROWS) % 5, task=task, metric=metric, effort=effort, screen=False)
        summaries.append(result.summary())
    passed = sum(summary["gain_over_constant_interval"][0] <= 0 for summary in summaries)
    return [metric, effort, f"{passed} of {SEEDS}", 100 * float(np.mean([s["gain_over_constant"] for s in summaries]))]


if __name__ == "__main__":
    efforts: list[Effort] = ["quick", "full"]
    rows = (measure(task, metric, effort) for task, metric in CASES for effort in efforts)
    print_table(["Metric", "Effort", "No gain shown", "Mean reported gain (%)"], rows)
