"""A bulk upload of many models, from packing its folder until every model has its verdict.

    python -m benchmarks.bulk [--models 1000] [--rows 20000] [--baseline OTHER_CHECKOUT/.venv/bin/python]

With `--baseline`, that Python's Foldstack serves the same files first. Each side gets a new data folder.
"""

import argparse
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.stack_tools import checkouts, made_up_members, print_table
from foldstack.folders import pack_folder
from tests.support.server import PENDING, Server, wait_for

SLUG = "/competitions/bulk"
LONGEST_SECONDS = 1800


def write_files(folder: Path, models: int, rows: int) -> None:
    members, y, _ = made_up_members("binary", 2 * rows, models)
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(2 * rows, 5))).add_prefix("x")
    table[:rows].assign(target=y[:rows]).to_csv(folder / "train.csv", index=False)
    table[rows:].to_csv(folder / "test.csv", index=False)
    (folder / "models").mkdir()
    for name, values in members.items():
        np.save(folder / f"models/{name}_oof.npy", values[:rows])
        np.save(folder / f"models/{name}_test.npy", values[rows:])


def measure(python: str, folder: Path) -> list:
    """Both sides are called in the same way, by REST. Packing the folder is counted, as the client has to."""
    with tempfile.TemporaryDirectory() as name, Server(Path(name, "home"), (python, "-m", "foldstack")) as server:
        host = server.add_user("host")
        tables = {role: (f"{role}.csv", (folder / f"{role}.csv").read_bytes()) for role in ("train", "test")}
        setup = {"slug": "bulk", "task": "binary", "target_column": "target"}
        host.call("POST", "/competitions", data=setup, files=tables)
        assert host.settled(SLUG)["state"] == "ready"

        started = time.monotonic()
        with pack_folder(folder / "models", Path(name)).open("rb") as packed:
            batch = f"/batches/{host.call('POST', f'{SLUG}/batches', files={'oof': packed})['id']}"
        parts = host.settled(batch, LONGEST_SECONDS, pause=0.25)["submissions"]
        while waiting := [part for part in parts if part["state"] in PENDING]:
            host.settled(f"/submissions/{waiting[-1]['id']}", LONGEST_SECONDS, pause=0.25)
            parts = host.call("GET", batch)["submissions"]
        judged = time.monotonic() - started

        def stacks_once_idle() -> list | None:
            stacks = host.call("GET", f"{SLUG}/stacks")["items"]
            return None if any(stack["state"] in PENDING for stack in stacks) else stacks

        stacks = wait_for(stacks_once_idle, LONGEST_SECONDS, pause=0.25)
        stacked = time.monotonic() - started
        states = ", ".join(f"{count:,} {state}" for state, count in Counter(part["state"] for part in parts).items())
        return [judged, stacked, len(stacks), states]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--models", type=int, default=1000)
    parser.add_argument("--rows", type=int, default=20_000, help="training rows, and as many test rows")
    parser.add_argument("--baseline", help="the Python of another checkout")
    options = parser.parse_args()
    pythons = checkouts(options.baseline)
    with tempfile.TemporaryDirectory() as name:
        write_files(Path(name), options.models, options.rows)
        results = [[label, *measure(python, Path(name))] for label, python in pythons.items()]
    print_table([f"{options.models:,} models", "Every verdict, s", "And the stack, s", "Refits", "Verdicts"], results)
    if options.baseline:
        print(f"Every verdict comes {results[0][1] / results[1][1]:.1f}x sooner.")


if __name__ == "__main__":
    main()
