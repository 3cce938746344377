"""Reading, checking and scoring one large CSV, and its whole trip through a server, beside a bare script.

python -m benchmarks.reading [--rows N] [--no-server]
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from foldstack_stacking.scoring import score_oof
from foldstack_submissions.dataset import Setup, read_dataset
from foldstack_submissions.layout import Layout
from foldstack_submissions.predictions import read_submission
from foldstack_submissions.tables import Source
from tests.support.server import PENDING, Caller, Server, wait_for

RUNS = 5
MEMBERS = 20


def median_seconds(work: Callable[[], object]) -> float:
    work()
    seconds = []
    for _ in range(RUNS):
        started = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds)


def bare_script(labels: pd.DataFrame, path: Path) -> float:
    """The labels are in memory already, as the server's are."""
    merged = labels.merge(pd.read_csv(path), on="id")
    return float(roc_auc_score(merged["target"], merged["prediction"]))


def read_and_score(layout: Layout, path: Path) -> float:
    return score_oof(layout.truth, read_submission(layout, Source(path.name, path)).predictions.oof).overall


class Problem:
    def __init__(self, folder: Path, rows: int, text_ids: bool) -> None:
        self.folder, self.random = folder, np.random.default_rng(0)
        self.signal = self.random.normal(size=rows)
        numbers = np.arange(rows)
        ids = [f"customer-{number * 2654435761 % 2**40:016x}" for number in numbers.tolist()] if text_ids else numbers
        self.labels = pd.DataFrame({"id": ids, "target": (self.random.random(rows) < expit(self.signal)).astype(int)})
        self.train = folder / "train.csv"
        self.labels.to_csv(self.train, index=False)

    def model(self) -> np.ndarray:
        return expit(0.7 * (self.signal + 0.6 * self.random.normal(size=len(self.signal))))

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
    form = {"slug": slug, "task": "binary", "metric": "roc_auc", "target_column": "target"}
    caller.call("POST", "/competitions", data=form, files={"train": problem.train.read_bytes()})
    caller.settled(f"/competitions/{slug}")
    for _ in range(MEMBERS):
        np.save(problem.folder / "member.npy", problem.model())
        upload(caller, slug, problem.folder / "member.npy")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--no-server", action="store_true")
    options = parser.parse_args()
    print("| Ids | Rows | Bare script | Foldstack | Speed-up | Upload to verdict | Against the script |")
    print("|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name, ExitStack() as running:
        folder = Path(name)
        caller = None if options.no_server else running.enter_context(Server(folder / "home")).add_user("host")
        for ids in ("integer", "text"):
            problem = Problem(folder, options.rows, text_ids=ids == "text")
            layout = read_dataset(Setup("binary", "roc_auc", "target"), train=Source("train.csv", problem.train)).layout
            if caller:
                fill(caller, ids, problem)
            for order in ("in order", "shuffled"):
                path = problem.csv(order == "shuffled")
                assert abs(bare_script(problem.labels, path) - read_and_score(layout, path)) < 1e-9
                if caller:
                    wait_until_idle(caller, ids)
                bare = median_seconds(partial(bare_script, problem.labels, path))
                ours = median_seconds(partial(read_and_score, layout, path))
                trip = trip_seconds(caller, ids, path) if caller else float("nan")
                print(
                    f"| {ids} | {order} | {bare:.3f} s | {ours:.3f} s | {bare / ours:.1f}x",
                    f"| {trip:.2f} s | {trip / bare:.2f}x |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
