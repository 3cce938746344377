"""`foldstack.stack`, with the screen on, across shapes and metrics."""

from functools import partial

import numpy as np
import pandas as pd

import foldstack
from benchmarks.stack_tools import made_up_members, print_table
from benchmarks.tour.measuring import here, listed
from foldstack_stacking.metrics import METRICS

SHAPES = {
    "20 members": {},
    "1,000 members": {"members": 1000},
    "100 classes": {"task": "multiclass", "classes": 100},
    "3 repeats": {"repeats": 3},
    "`full`": {"effort": "full"},
    "`full`, 500 features": {"effort": "full", "features": 500},
}


def measure(rows, *, task="binary", metric="log_loss", members=20, classes=5, features=0, repeats=1, effort="quick"):
    oof, y, folds = made_up_members(task, rows, members, classes)
    random = np.random.default_rng(1)
    if metric == "rmsle":
        oof, y = {name: np.exp(values) for name, values in oof.items()}, np.exp(y)
    folds = np.column_stack([folds, *(random.permutation(folds) for _ in range(repeats - 1))])
    table = pd.DataFrame(random.normal(size=(rows, features))).add_prefix("x") if features else None
    inputs = {"test": oof, "features": table, "test_features": table}
    stack = partial(foldstack.stack, oof, y, folds, task=task, metric=metric, effort=effort, **inputs)
    return here(lambda: stack().summary())


def report(heading: str, cases: dict[str, dict], sizes: list[int]) -> None:
    rows = (
        [label, *map(listed, zip(*(measure(size, **case) for size in sizes), strict=True))]
        for label, case in cases.items()
    )
    print_table([heading, "Seconds", "Megabytes added"], rows)


def engine(sizes: list[int]) -> None:
    report("`foldstack.stack` and its summary", SHAPES, sizes)


def metrics(sizes: list[int]) -> None:
    cases = {f"`{name}`": {"task": metric.tasks[0], "metric": name} for name, metric in METRICS.items()}
    report("`quick`, 20 members", cases, sizes)
