"""A whole `quick` refit, with the screen, contributions and `summary()`, beside AutoGluon's EnsembleSelection.

    python -m benchmarks.stack_speed --peers PYTHON

The peer does the same cross-validated job: five fold fits and a final one, of 25 rounds each. Its rounds
all cost the same, so in the slow cases only a few are run and the time is scaled, unless --all-rounds is given.
Each side is warmed up first; Foldstack's time is the median of three runs.
"""

import argparse
import time
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.peers_call import call_peers
from benchmarks.stack_tools import made_up_members, print_table
from foldstack_stacking.engine import stack
from foldstack_stacking.truth import Task

ROUNDS = 25
CASES: list[tuple[Task, str, int, int, int, int]] = [
    # task, metric, rows, members, classes, the peer's rounds
    ("regression", "rmse", 200_000, 100, 0, ROUNDS),
    ("binary", "log_loss", 200_000, 100, 2, 5),
    ("binary", "roc_auc", 200_000, 100, 2, 2),
    ("multiclass", "log_loss", 60_000, 50, 9, 3),
]


def measure(case: tuple[Task, str, int, int, int, int], peers: Path | None, all_rounds: bool) -> list[Any]:
    task, metric, rows, count, classes, rounds = case
    members, y, folds = made_up_members(task, rows, count, classes)
    times = []
    for _ in range(4):
        start = time.perf_counter()
        result = stack(members, y, folds, task=task, metric=metric, effort="quick")
        result.summary()
        times.append(time.perf_counter() - start)
    own = float(np.median(times[1:]))
    shape = f"{rows:,} x {count}" + (f" x {classes}" if task == "multiclass" else "")
    row = [metric, shape, len(result.held), own]
    if peers is None:
        return [*row, "", "", ""]
    rounds = ROUNDS if all_rounds else rounds
    request = {"peer": "weighted_cross_validated", "task": task, "metric": metric, "rounds": rounds}
    [answer] = call_peers(peers, [request], {"oof": list(members.values()), "y": y, "folds": folds})
    seconds = float(answer.output) * ROUNDS / rounds
    return [*row, seconds, rounds, f"{seconds / own:.1f}x"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--peers", type=Path, help="the interpreter that has requirements-peers.txt installed")
    parser.add_argument("--all-rounds", action="store_true")
    parser.add_argument("--only", help="one metric")
    options = parser.parse_args()
    cases = [case for case in CASES if options.only in (None, case[1])]
    header = ["Metric", "Shape", "Held", "quick (s)", "Peer (s)", "Peer rounds timed", "Speed-up"]
    print_table(header, (measure(case, options.peers, options.all_rounds) for case in cases))


if __name__ == "__main__":
    main()
