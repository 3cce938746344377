"""Reading, checking and scoring one large CSV, and its whole trip through a server, beside a bare script.

python -m benchmarks.reading [--rows N] [--metrics roc_auc rmse] [--no-server]
"""

import argparse
import itertools
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.metrics import log_loss, roc_auc_score, root_mean_squared_error

from benchmarks.stack_tools import print_table
from foldstack_stacking.scoring import score_oof
from foldstack_submissions.dataset import Setup, read_dataset
from foldstack_submissions.layout import Layout
from foldstack_submissions.predictions import read_submission
from foldstack_submissions.tables import Source
from tests.support.server import PENDING, Caller, Server, wait_for

RUNS = 5
MEMBERS = 20
METRICS = {"roc_auc": roc_auc_score, "log_loss": log_loss, "rmse": root_mean_squared_error}


def median_seconds(work: Callable[[], object]) -> float:
    work()
    seconds = []
    for _ in range(RUNS):
        started = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds)


def bare_script(labels: pd.DataFrame, path: Path, metric: str) -> float:
    """The labels are in memory already, as the server's are."""
    merged = labels.merge(pd.read_csv(path), on="id")
    return float(METRICS[metric](merged["target"], merged["prediction"]))


def read_and_score(layout: Layout, path: Path) -> float:
    return score_oof(layout.truth, read_submission(layout, Source(path.name, path)).predictions.oof).overall


class Problem:
    def __init__(self, folder: Path, rows: int, text_ids: bool, metric: str) -> None:
        self.metric, self.task = metric, "regression" if metric == "rmse" else "binary"
        self.folder, self.random = folder, np.random.default_rng(0)
        self.signal = self.random.normal(size=rows)
        numbers = np.arange(rows)
        ids = [f"customer-{number * 2654435761 % 2**40:016x}" for number in numbers.tolist()] if text_ids else numbers
        target = self.signal + self.random.logistic(size=rows)
        self.labels = pd.DataFrame({"id": ids, "target": (target > 0).astype(int) if self.task == "binary" else target})
        self.train = folder / "train.csv"
        self.labels.to_csv(self.train, index=False)

    def model(self) -> np.ndarray:
        margin = 0.7 * (self.signal + 0.6 * self.random.normal(size=len(self.signal)))
        return expit(margin) if self.task == "binary" else margin

    def csv(self, shuffled: bool) -> Path:
        frame = self.labels[["id"]].assign(prediction=self.model())
        (frame.sample(frac=1, random_state=0) if shuffled else frame).to_csv(self.folder / "oof.csv", index=False)
        return self.folder / "oof.csv"


def upload(caller: Caller, slug: str, path: Path) -> tuple[float, dict]:
    started = time.perf_counter()
    with path.open("rb") as file:
        queued = caller.call("POST", f"/competitions/{slug}/submissions", data={"name": "m"}, files={"oof": file})
    verdict = caller.settled(f"/submissions/{queued['id']}", pause=0.02)
    assert verdict["state"] == "accepted", verdict
    return time.perf_counter() - started, verdict


def wait_until_idle(caller: Caller, slug: str) -> None:
    stacks = partial(caller.call, "GET", f"/competitions/{slug}/stacks")
    wait_for(lambda: all(stack["state"] not in PENDING for stack in stacks()["items"]), 600, pause=0.2)


def trip_seconds(caller: Caller, slug: str, path: Path) -> float:
    """Each upload meets an idle server: the refit that the last one set off has ended."""
    seconds = []
    for _ in range(RUNS + 2):  # the first two warm a worker each
        wait_until_idle(caller, slug)
        seconds.append(upload(caller, slug, path)[0])
    return statistics.median(seconds[2:])


def fill(caller: Caller, slug: str, problem: Problem) -> None:
    form = {"slug": slug, "task": problem.task, "metric": problem.metric, "target_column": "target"}
    caller.call("POST", "/competitions", data=form, files={"train": problem.train.read_bytes()})
    caller.settled(f"/competitions/{slug}")
    for _ in range(MEMBERS):
        np.save(problem.folder / "member.npy", problem.model())
        upload(caller, slug, problem.folder / "member.npy")


def measure(problem: Problem, ids: str, caller: Caller | None) -> Iterator[list[str]]:
    setup, slug = Setup(problem.task, problem.metric, "target"), f"{ids}-{problem.metric}"
    layout = read_dataset(setup, train=Source("train.csv", problem.train)).layout
    if caller:
        fill(caller, slug, problem)
        wait_until_idle(caller, slug)
    for order in ("in order", "shuffled"):
        path = problem.csv(order == "shuffled")
        script = partial(bare_script, problem.labels, path, problem.metric)
        assert abs(script() - read_and_score(layout, path)) < 1e-9
        bare, ours = median_seconds(script), median_seconds(partial(read_and_score, layout, path))
        cells = [f"`{problem.metric}`", ids, order, f"{bare:.2f} s", f"{ours:.2f} s", f"{bare / ours:.1f}x"]
        if caller:
            trip = trip_seconds(caller, slug, path)
            wait_until_idle(caller, slug)
            cells += [f"{trip:.2f} s", f"{trip / bare:.2f}x"]
        yield cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--metrics", nargs="+", choices=METRICS, default=list(METRICS))
    parser.add_argument("--no-server", action="store_true")
    options = parser.parse_args()
    header = ["Metric", "Ids", "Rows", "Bare script", "Foldstack", "Speed-up"]
    with tempfile.TemporaryDirectory() as name, ExitStack() as running:
        folder = Path(name)
        caller = None if options.no_server else running.enter_context(Server(folder / "home")).add_user("host")
        rows = (
            row
            for metric, ids in itertools.product(options.metrics, ("integer", "text"))
            for row in measure(Problem(folder, options.rows, ids == "text", metric), ids, caller)
        )
        print_table([*header, "Upload to verdict", "Against the script"] if caller else header, rows)


if __name__ == "__main__":
    main()
