"""How long a host waits until a new competition takes uploads, beside the time that pandas needs to read its files.

python -m benchmarks.creation [--rows 200000] [--repeats 3] [--before OTHER_CHECKOUT/.venv/bin/python]

The wait runs from the first byte of the upload to the state `ready`. The last table is the peak memory of reading, and
of writing the sample submission for, 1,000 classes and --many-rows test rows.
"""

import argparse
import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.stack_tools import print_table
from tests.support.server import Caller, Server

ROLES = ("train", "test", "solution")
MANY_CLASSES = """
import os, sys
from pathlib import Path
from foldstack_submissions import dataset, export, tables
files = {path.stem: tables.Source(path.name, path) for path in Path(sys.argv[1]).iterdir()}
layout = dataset.read_dataset(dataset.Setup("multiclass", "log_loss", "target"), **files).layout
with open(os.devnull, "wb") as nowhere:
    nowhere.writelines(export.sample_csv(layout))
"""


def write_files(folder: Path, rows: int, test_rows: int, classes: int, floats: int) -> None:
    """An id, `floats` measurements, two counts, two categories and the label."""
    random, total = np.random.default_rng(0), rows + test_rows
    table = pd.DataFrame(random.normal(size=(total, floats)).round(4)).add_prefix("x").rename_axis("id")
    for number in range(2):
        table[f"count{number}"] = random.integers(100, size=total)
        table[f"kind{number}"] = random.choice(list("abcdefg"), total)
    table["target"] = pd.qcut(table["x0"] + random.normal(size=total), classes, labels=False)
    folder.mkdir()
    table[:rows].to_csv(folder / "train.csv")
    table[rows:].drop(columns="target").to_csv(folder / "test.csv")
    table[rows:][["target"]].to_csv(folder / "solution.csv")


def time_pandas(folder: Path) -> float:
    started = time.perf_counter()
    for role in ROLES:
        pd.read_csv(folder / f"{role}.csv")
    return time.perf_counter() - started


def time_creation(caller: Caller, folder: Path, slug: str) -> float:
    form = {"slug": slug, "task": "binary", "target_column": "target", "mode": "hosted"}
    with contextlib.ExitStack() as opened:
        files = {role: opened.enter_context((folder / f"{role}.csv").open("rb")) for role in ROLES}
        started = time.perf_counter()
        caller.call("POST", "/competitions", data=form, files=files)
        state = caller.settled(f"/competitions/{slug}", timeout=600)["state"]
    assert state == "ready", state
    return time.perf_counter() - started


def wait_for_workers(caller: Caller) -> None:
    """A server answers before its workers have imported their libraries. A tiny competition shows that they have."""
    form = {"slug": "tiny", "task": "binary", "target_column": "target"}
    caller.call("POST", "/competitions", data=form, files={"train": ("train.csv", b"target\n" + b"0\n1\n" * 10)})
    caller.settled("/competitions/tiny")
    time.sleep(2)


def measure(python: str, folder: Path, home: Path, repeats: int) -> Sequence[str]:
    """Each creation gets a fresh server, so that it waits behind no other competition's reference models."""
    waits, reads = [], []
    for repeat in range(repeats):
        with Server(home / str(repeat), [python, "-m", "foldstack"]) as server:
            caller = server.add_user("host")
            wait_for_workers(caller)
            reads.append(statistics.median(time_pandas(folder) for _ in range(3)))
            waits.append(time_creation(caller, folder, "big"))
    wait, read = statistics.median(waits), statistics.median(reads)
    return [f"{wait:.2f} s", f"{read:.2f} s", f"{wait / read:.1f}x"]


def peak_memory(folder: Path) -> str:
    child = subprocess.Popen([sys.executable, "-c", MANY_CLASSES, folder])
    _, status, usage = os.wait4(child.pid, 0)
    return "refused" if status else f"{usage.ru_maxrss / 2**20:.2f} GiB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=200_000)
    parser.add_argument("--many-rows", type=int, default=300_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--before", help="The Python of another checkout, to measure once as well.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_files(folder / "wide", options.rows, options.rows // 2, classes=2, floats=16)
        results = [["This checkout", *measure(sys.executable, folder / "wide", folder / "now", options.repeats)]]
        if options.before:
            results.append(["Before", *measure(options.before, folder / "wide", folder / "before", 1)])
        print_table([f"{options.rows:,} rows", "Until it takes uploads", "pandas.read_csv", "Ratio"], results)
        write_files(folder / "many", 20_000, options.many_rows, classes=1_000, floats=1)
        print()
        print_table(
            ["Test rows", "Classes", "Peak memory"], [[f"{options.many_rows:,}", "1,000", peak_memory(folder / "many")]]
        )


if __name__ == "__main__":
    main()
