"""How much the data folder grows, and how many refits run, on `foldstack serve`.

python -m benchmarks.disk [--rows 30000] [--classes 9] [--uploads 10] [--zipped 60] [--baseline PYTHON]

`--baseline` is the Python of another checkout. Its data folder is then opened and tidied by this one.
"""

import argparse
import contextlib
import io
import sys
import tempfile
import zipfile
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from scipy.special import softmax

from benchmarks.stack_tools import checkouts, print_table
from foldstack_stacking.truth import Array
from tests.support.problems import csv
from tests.support.server import PENDING, Caller, Server, wait_for

# How people's tools print probabilities. The fewer the digits, the harder the goal.
PRINTED = {
    "float64": lambda values: values,
    "float32": lambda values: values.astype(np.float32),
    "5 decimals": lambda values: values.round(5),
}


class Problem:
    """Three training rows for each test row. Every model sees the classes' scores through its own noise."""

    def __init__(self, rows: int, classes: int) -> None:
        random = np.random.default_rng(0)
        self.rows, self.classes = rows, [f"c{label}" for label in range(classes)]
        self.scores = 1.5 * random.normal(size=(rows + rows // 3, classes))
        self.labels = np.array(self.classes)[(self.scores + random.gumbel(size=self.scores.shape)).argmax(axis=1)]

    def create(self, host: Caller, slug: str) -> str:
        table = pd.DataFrame({"id": range(len(self.labels)), "target": self.labels})
        files = {"train": csv(table[: self.rows], "train.csv"), "test": csv(table[self.rows :][["id"]], "test.csv")}
        form = {"slug": slug, "task": "multiclass", "metric": "log_loss", "target_column": "target"}
        host.call("POST", "/competitions", data=form, files=files)
        host.settled(f"/competitions/{slug}")
        return f"/competitions/{slug}"

    def model(self, seed: int, printed: str) -> dict[str, tuple[str, bytes]]:
        seen = self.scores + np.random.default_rng([seed, 1]).normal(size=self.scores.shape)
        values: Array = PRINTED[printed](softmax(0.7 * seen, axis=1))
        table = pa.table({"id": np.arange(len(values)), **dict(zip(self.classes, values.T, strict=True))})
        files = {}
        for part, rows in (("oof", table[: self.rows]), ("test", table[self.rows :])):
            pyarrow.csv.write_csv(rows, text := io.BytesIO())
            files[part] = (f"model{seed}_{part}.csv", text.getvalue())
        return files


def folder_bytes(folder: Path) -> int:
    total = 0
    for path in folder.rglob("*"):
        with contextlib.suppress(FileNotFoundError):
            total += path.stat().st_size if path.is_file() else 0
    return total


def wait_until_idle(host: Caller, here: str) -> None:
    def is_idle() -> bool:
        work = (item for kind in ("submissions", "stacks") for item in host.call("GET", f"{here}/{kind}")["items"])
        return all(item["state"] not in PENDING for item in work)

    wait_for(is_idle, timeout=3600, pause=0.3)


def upload_one_by_one(server: Server, host: Caller, problem: Problem, uploads: int, printed: str) -> list[str]:
    here = problem.create(host, printed.replace(" ", "-"))
    before, uploaded = folder_bytes(server.home), 0
    for seed in range(uploads):
        files = problem.model(seed, printed)
        uploaded += sum(len(content) for _, content in files.values())
        host.call("POST", f"{here}/submissions", data={"name": f"model{seed}"}, files=files)
        wait_until_idle(host, here)
    stacks = host.call("GET", f"{here}/stacks")["items"]
    assert [stack["state"] for stack in stacks] == ["published"] * uploads
    growth = folder_bytes(server.home) - before
    return [f"{uploaded / 1e6:,.0f} MB", f"{growth / 1e6:,.0f} MB", f"{growth / uploaded:.2f}x"]


def upload_a_zip(host: Caller, problem: Problem, models: int) -> list[object]:
    """Then ask for a quick refit twice, as an impatient owner would."""
    here = problem.create(host, "zipped")
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as zipped:
        for seed in range(models):
            for name, content in problem.model(seed, "5 decimals").values():
                zipped.writestr(name, content)
    batch = host.call("POST", f"{here}/batches", files={"oof": ("models.zip", archive.getvalue())})
    host.settled(f"/batches/{batch['id']}", timeout=3600)
    wait_until_idle(host, here)
    automatic = host.call("GET", f"{here}/stacks")["count"]
    for _ in range(2):
        host.call("POST", f"{here}/stacks", json={"effort": "quick"})
        wait_until_idle(host, here)
    stacks = [host.call("GET", f"/stacks/{stack['id']}") for stack in host.call("GET", f"{here}/stacks")["items"]]
    fitted = Counter(frozenset(member["id"] for member in stack["members"]) for stack in stacks)
    assert max(map(len, fitted)) == models
    return [automatic, len(stacks) - len(fitted)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name, default in (("rows", 30_000), ("classes", 9), ("uploads", 10), ("zipped", 60)):
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--baseline", metavar="PYTHON")
    options = parser.parse_args()
    problem = Problem(options.rows, options.classes)
    growth, refits, tidied = [], [], []
    for version, python in checkouts(options.baseline).items():
        with tempfile.TemporaryDirectory() as folder:
            with Server(folder, command=(python, "-m", "foldstack")) as server:
                host = server.add_user("host")
                for printed in PRINTED:
                    growth.append(
                        [version, printed, *upload_one_by_one(server, host, problem, options.uploads, printed)]
                    )
                refits.append(
                    [version, *upload_a_zip(host, Problem(options.rows // 5, options.classes), options.zipped)]
                )
            if version == "Baseline":
                before = folder_bytes(server.home)
                server.command = [sys.executable, "-m", "foldstack"]
                for command in ("migrate", "tidy"):
                    server.run(command)
                tidied.append([f"{size / 1e6:,.0f} MB" for size in (before, folder_bytes(server.home))])
    print_table(["Version", "Values printed as", "CSV uploaded", "The data folder grew", "Ratio"], growth)
    print_table(["Version", f"Refits after a zip of {options.zipped}", "Repeated fits, of two asked for"], refits)
    if tidied:
        print_table(["The baseline's data folder", "After this checkout's `tidy`"], tidied)


if __name__ == "__main__":
    main()
