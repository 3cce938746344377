"""Base models through a real server: the starter set on raw tables, and folds spread over the cores.

python -m benchmarks.training FOLDER [--only king_county sms_spam speed]
"""

import argparse
import io
import math
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import PredefinedSplit, train_test_split
from threadpoolctl import threadpool_limits

from foldstack_stacking.comparison import paired_difference
from foldstack_stacking.metrics import get_metric
from tests.support.problems import Toy, csv
from tests.support.server import Caller, Server

TIMEOUT = 3600
SLOW_MODEL = """
from sklearn.ensemble import GradientBoostingRegressor

def build():
    return GradientBoostingRegressor(n_estimators={trees}, learning_rate=0.02, random_state=0)
"""


def create(caller: Caller, form: dict[str, Any], files: dict[str, Any]) -> str:
    caller.call("POST", "/competitions", data=form, files=files)
    path = f"/competitions/{form['slug']}"
    competition = caller.settled(path, TIMEOUT)
    assert competition["state"] == "ready", competition["problems"]
    return path


def raw_split(folder: Path, name: str, rows: int | None) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The library's own training and test rows where there is one, or else two halves."""
    table = pd.read_csv(folder / "data" / f"{name}.csv.gz").rename_axis("id").reset_index()
    library = folder / "libraries" / f"{name}.npz"
    if library.exists():
        with np.load(library) as stored:
            return table.iloc[stored["train_rows"][:rows]], table.iloc[stored["test_rows"][:rows]]
    train, test = train_test_split(table, test_size=0.5, random_state=0, stratify=table["target"])
    return train[:rows], test[:rows]


def starter_set(caller: Caller, name: str, train: pd.DataFrame, test: pd.DataFrame) -> None:
    regression = pd.api.types.is_numeric_dtype(train["target"])
    task, metric = ("regression", get_metric("rmse")) if regression else ("binary", get_metric("log_loss"))
    form = {"slug": name, "task": task, "metric": metric.name, "target_column": "target", "id_column": "id"}
    path = create(caller, form, {"train": csv(train), "test": csv(test.drop(columns="target"))})

    started = time.perf_counter()
    queued = caller.call("POST", f"{path}/starters")
    members = [caller.settled(f"/submissions/{member['id']}", TIMEOUT, pause=0.5) for member in queued]
    assert all(member["state"] == "accepted" for member in members), [member["problems"] for member in members]
    automatic = caller.call("GET", f"{path}/stacks")["items"][0]  # it follows with no further click
    stack = caller.settled(f"/stacks/{automatic['id']}", TIMEOUT)
    seconds = time.perf_counter() - started

    y = (test["target"] if regression else test["target"] == train["target"].max()).to_numpy(float)
    predictions = pd.read_parquet(io.BytesIO(caller.get(f"{path}/matrix/test").content))
    stacked = pd.read_csv(io.BytesIO(caller.get(f"/stacks/{stack['id']}/submission.csv").content))["target"]
    predictions["stack"] = stacked
    members.append({**stack, "name": "stack", "predict_seconds": sum(member["predict_seconds"] for member in members)})
    scores = {member["name"]: metric.score(y, predictions[member["name"]].to_numpy()) for member in members}

    print(f"\n{name}: {len(train):,} training rows, {seconds:.0f} s from the click to the {stack['effort']} stack\n")
    print(f"| Model | Test {metric.label} | Validation | Prediction time (s) |\n|---|---|---|---|")
    for member in sorted(members, key=lambda member: scores[member["name"]]):
        cells = (f"{scores[member['name']]:.6g}", f"{member['cv_score']:.6g}", f"{member['predict_seconds']:.2f}")
        print(f"| {member['name']} | {' | '.join(cells)} |")
    best = min((key for key in scores if key != "stack"), key=scores.__getitem__)
    gap = paired_difference(metric, y, stacked.to_numpy(), predictions[best].to_numpy())
    print(f"\nStack against {best}, the best on the test rows: {gap.value:.4g} ({gap.low:.4g} to {gap.high:.4g}).")


def plain_loop(trees: int, toy: Toy, folds: PredefinedSplit) -> tuple[float, float]:
    """The seconds that one process needs, and the score."""
    namespace: dict[str, Any] = {}
    exec(SLOW_MODEL.format(trees=trees), namespace)
    X, X_test = toy.x[: toy.rows], toy.x[toy.rows :]
    oof, test = np.empty(toy.rows), np.zeros(toy.rows)
    started = time.perf_counter()
    with threadpool_limits(1):
        for train, valid in folds.split():
            model = namespace["build"]().fit(X[train], toy.y[train])
            oof[valid] = model.predict(X[valid])
            test += model.predict(X_test) / folds.get_n_splits()
    return time.perf_counter() - started, get_metric("rmse").score(toy.y, oof)


def speed(caller: Caller, seconds: float) -> None:
    toy = Toy("regression", rows=15_000, features=True)
    path = create(caller, toy.form("speed", n_folds=10), toy.files())
    folds = PredefinedSplit(pd.read_csv(io.BytesIO(caller.get(f"{path}/folds.csv").content))["fold"])
    trees = 10
    plain_seconds, plain_score = plain_loop(trees, toy, folds)
    while plain_seconds < seconds:  # size the model for this machine
        trees = math.ceil(1.15 * trees * seconds / plain_seconds)
        plain_seconds, plain_score = plain_loop(trees, toy, folds)

    files, upload = {"model": ("model.py", SLOW_MODEL.format(trees=trees).encode())}, toy.model(1)
    started = time.perf_counter()
    model = caller.call("POST", f"{path}/submissions", data={"name": "slow"}, files=files)
    time.sleep(plain_seconds / 5)
    uploaded = time.perf_counter()
    file = caller.call("POST", f"{path}/submissions", data={"name": "file"}, files=upload)
    assert caller.settled(f"/submissions/{file['id']}")["cv_score"] is not None
    scoring_seconds = time.perf_counter() - uploaded
    assert caller.call("GET", f"/submissions/{model['id']}")["state"] == "running"
    model = caller.settled(f"/submissions/{model['id']}", TIMEOUT, pause=0.25)
    served_seconds = time.perf_counter() - started

    print(f"\nTen folds of {trees} boosted trees, on {toy.rows:,} rows\n\n| | Seconds | RMSE |\n|---|---|---|")
    print(f"| Plain loop | {plain_seconds:.1f} | {plain_score:.6f} |")
    print(f"| Foldstack | {served_seconds:.1f} ({plain_seconds / served_seconds:.2f}x) | {model['cv_score']:.6f} |")
    print(f"| A prediction file uploaded meanwhile | {scoring_seconds:.2f} | |")


def main() -> None:
    parts = ["king_county", "sms_spam", "speed"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds data/ and libraries/")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--rows", type=int, help="use only this many rows of each table")
    parser.add_argument("--seconds", type=float, default=120, help="the least that the plain loop should take")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as home, Server(home) as server:
        caller = server.add_user("host")
        for part in arguments.only:
            if part == "speed":
                speed(caller, arguments.seconds)
            else:
                starter_set(caller, part, *raw_split(arguments.folder, part, arguments.rows))


if __name__ == "__main__":
    main()
