"""What the stack's benchmarks share: made-up members, the checkouts to compare, and Markdown tables."""

import sys
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from foldstack_stacking.objectives import sigmoid, softmax
from foldstack_stacking.truth import Array, Task

FAMILIES = 8


def made_up_members(task: Task, rows: int, count: int, classes: int = 0) -> tuple[dict[str, Array], Array, Array]:
    """Members whose errors are shared within a few families, with their labels and five shuffled folds."""
    random = np.random.default_rng(0)
    shape = (rows, classes) if task == "multiclass" else (rows,)
    signal = 1.5 * random.normal(size=shape)
    # In float32, so that making the members takes less memory than stacking them.
    shared = [random.normal(size=shape).astype(np.float32) for _ in range(FAMILIES)]
    members = {}
    for index in range(count):
        errors = 0.5 * shared[index % FAMILIES] + random.uniform(0.2, 0.8) * random.normal(size=shape)
        margin = random.uniform(0.7, 1) * (signal + errors)
        members[f"m{index}"] = margin if task == "regression" else (sigmoid if task == "binary" else softmax)(margin)
    if task == "regression":
        y = signal + random.normal(size=rows)
    elif task == "binary":
        y = (signal + random.logistic(size=rows) > 0).astype(int)
    else:
        y = (signal + random.gumbel(size=shape)).argmax(axis=1)
    return members, y, random.permutation(rows) % 5


def checkouts(baseline: str | None) -> dict[str, str]:
    """The Python of each checkout to measure, by its label. The baseline goes first."""
    return ({"Baseline": baseline} if baseline else {}) | {"This checkout": sys.executable}


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    print("| " + " | ".join(header) + " |\n|" + "---|" * len(header))
    for row in rows:
        cells = (f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in row)
        print("| " + " | ".join(cells) + " |", flush=True)
    print()
