"""Test gain over the best single model on real libraries, beside the peers.

    python -m benchmarks.stack_quality FOLDER [--peers PYTHON [--two-levels]] [--other-metrics]

Gain is the fall in test loss, in percent, from the member with the best out-of-fold score. For AUC and
accuracy the loss is the distance from 1. Times are whole `stack` calls, with the screen on.
"""

import argparse
import time
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.libraries import Library, load_libraries
from benchmarks.peers_call import Answer, call_peers
from benchmarks.stack_tools import print_table
from foldstack_stacking.comparison import paired_difference
from foldstack_stacking.engine import stack
from foldstack_stacking.metrics import get_metric
from foldstack_stacking.result import StackResult
from foldstack_stacking.truth import Array

PEERS = {"scikit_learn": "scikit-learn", "ramp": "RAMP", "weighted": "AutoGluon, weighted"}
OTHER_METRICS = {"regression": ["mae"], "binary": ["roc_auc", "accuracy"], "multiclass": ["accuracy"]}


def refit(library: Library, metric: str, **settings: Any) -> StackResult:
    return stack(library.oof, library.y, library.folds, task=library.task, metric=metric, test=library.test, **settings)


def full(library: Library, metric: str, **settings: Any) -> StackResult:
    return refit(library, metric, features=library.features, test_features=library.test_features, **settings)


def best_single(library: Library, metric: str) -> Array:
    return library.test[min(library.oof, key=lambda name: get_metric(metric).loss(library.y, library.oof[name]))]


def gain(library: Library, metric: str, predictions: Any) -> float:
    loss = get_metric(metric).loss
    return 100 * (1 - loss(library.y_test, predictions) / loss(library.y_test, best_single(library, metric)))


def verdict(library: Library, metric: str, own: Any, other: Array) -> str:
    scorer = get_metric(metric)
    difference = paired_difference(scorer, library.y_test, own, other)
    if difference.within_noise:
        return "within noise"
    return "better" if (difference.value > 0) == scorer.greater_is_better else "WORSE"


def ask(library: Library, metric: str, peers: list[str], options: argparse.Namespace) -> list[Answer]:
    requests = [{"peer": peer, "task": library.task, "metric": metric, "time_limit": options.limit} for peer in peers]
    arrays = {
        "oof": list(library.oof.values()),
        "test": list(library.test.values()),
        "y": library.y,
        "folds": library.folds,
    }
    tables = {"features": library.features, "test_features": library.test_features}
    return call_peers(options.peers, requests, arrays, tables)


def main_row(library: Library, options: argparse.Namespace) -> dict[str, Any]:
    metric = library.metric
    row: dict[str, Any] = {"Library": library.name}
    row["Plain mean"] = gain(library, metric, np.mean(list(library.test.values()), axis=0))
    if options.peers:
        for label, answer in zip(PEERS.values(), ask(library, metric, list(PEERS), options), strict=True):
            row[label] = gain(library, metric, answer.output)
    if options.peers and options.two_levels:
        [answer] = ask(library, metric, ["two_levels"], options)
        row |= {"AutoGluon, two levels": gain(library, metric, answer.output), "two levels (s)": answer.seconds}
    row["quick"] = gain(library, metric, refit(library, metric, effort="quick").test_decisions)
    start = time.perf_counter()
    result = full(library, metric)
    return row | {
        "full": gain(library, metric, result.test_decisions),
        "full (s)": time.perf_counter() - start,
        "full, reported": 100 * result.summary()["gain"],
        "full against best single": verdict(library, metric, result.test_decisions, best_single(library, metric)),
    }


def other_row(library: Library, metric: str, options: argparse.Namespace) -> dict[str, Any]:
    own = full(library, metric, screen=False).test_decisions
    if options.peers:
        climber, climbed = "AutoGluon, weighted", ask(library, metric, ["weighted"], options)[0].output
    else:
        climber, climbed = "Hill climbing", refit(library, metric, learners=["hill_climbing"]).test_predictions
    return {
        "Library": library.name,
        "Metric": metric,
        climber: gain(library, metric, climbed),
        "full": gain(library, metric, own),
        "full against hill climbing": verdict(library, metric, own, climbed),
    }


def report(rows: list[dict[str, Any]]) -> None:
    means = [
        float(np.mean([row[key] for row in rows])) if isinstance(cell, float) else "" for key, cell in rows[0].items()
    ]
    print_table(list(rows[0]), [*(list(row.values()) for row in rows), ["**Mean**", *means[1:]]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, help="holds libraries/ and data/")
    parser.add_argument("--only", nargs="+", help="library names")
    parser.add_argument("--peers", type=Path, help="the interpreter that has requirements-peers.txt installed")
    parser.add_argument("--two-levels", action="store_true", help="add AutoGluon's two-level stack, which is slow")
    parser.add_argument("--limit", type=float, default=75, help="its time limit per library, in seconds")
    parser.add_argument("--other-metrics", action="store_true", help="measure AUC, MAE and accuracy instead")
    options = parser.parse_args()
    libraries = load_libraries(options.folder, options.only)
    if options.other_metrics:
        report([other_row(library, metric, options) for library in libraries for metric in OTHER_METRICS[library.task]])
    else:
        report([main_row(library, options) for library in libraries])


if __name__ == "__main__":
    main()
