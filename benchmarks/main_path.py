"""The main job through REST, on a fresh install: libraries go in as shuffled CSV files, and a stack comes out.

python -m benchmarks.main_path FOLDER [--only NAME ...] [--install wheel|git]
"""

import argparse
import io
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, root_mean_squared_error

from benchmarks.libraries import Library, load_libraries
from benchmarks.stack_tools import print_table
from foldstack_stacking.truth import Array
from tests.support.problems import csv
from tests.support.server import Caller, Server

ROOT = Path(__file__).parents[1]


def install(how: str, folder: Path) -> list[str]:
    """The command of a Foldstack in a new environment, outside the checkout."""
    subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
    pip = [folder / "venv/bin/pip", "--quiet"]
    if how == "wheel":
        subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", folder, ROOT], check=True)
    subprocess.run([*pip, "install", next(folder.glob("*.whl"), f"git+{ROOT.as_uri()}")], check=True)
    return [str(folder / "venv/bin/foldstack")]


def shuffled_csv(library: Library, values: Array, first_id: int) -> tuple[str, bytes]:
    frame = pd.DataFrame(values, columns=library.classes if library.task == "multiclass" else ["prediction"])
    return csv(frame.assign(id=first_id + frame.index).sample(frac=1, random_state=0))


def create(caller: Caller, library: Library) -> None:
    rows = len(library.y)
    labels = np.array(library.classes)[library.y] if library.classes else library.y
    files = {
        "train": csv(library.features.assign(id=range(rows), target=labels)),
        "test": csv(library.test_features.assign(id=rows + library.test_features.index)),
        "folds": csv(pd.DataFrame({"id": range(rows), "fold": library.folds})),
    }
    form = {"slug": library.name, "task": library.task, "metric": library.metric, "target_column": "target"}
    caller.call("POST", "/competitions", data=form, files=files)
    assert caller.settled(f"/competitions/{library.name}")["state"] == "ready"


def run(caller: Caller, library: Library) -> list[object]:
    create(caller, library)
    path, loss = f"/competitions/{library.name}", log_loss if library.classes else root_mean_squared_error
    seconds, verdicts, gaps = [], {}, []
    for name, member in library.members.items():
        files = {
            "oof": shuffled_csv(library, member.oof, 0),
            "test": shuffled_csv(library, member.test, len(library.y)),
        }
        started = time.perf_counter()
        queued = caller.call("POST", f"{path}/submissions", data={"name": name}, files=files)
        verdicts[name] = caller.settled(f"/submissions/{queued['id']}", pause=0.02)
        seconds.append(time.perf_counter() - started)
        gaps.append(abs(verdicts[name]["cv_score"] - loss(library.y, member.oof)))

    started = time.perf_counter()
    stack = caller.settled(f"/stacks/{caller.call('POST', f'{path}/stacks')['id']}", timeout=600)
    refit = time.perf_counter() - started
    handed_in = pd.read_csv(io.BytesIO(caller.get(f"/stacks/{stack['id']}/submission.csv").content), index_col="id")
    best = min(verdicts, key=lambda name: verdicts[name]["cv_score"])
    gain = 1 - loss(library.y_test, handed_in.squeeze()) / loss(library.y_test, library.members[best].test)
    accepted = sum(verdict["state"] == "accepted" for verdict in verdicts.values())
    return [
        library.name,
        f"{len(library.y):,}",
        f"{accepted} and {len(stack['members'])} of {len(verdicts)}",
        f"{max(gaps):.0e}",
        f"{statistics.median(seconds):.2f} s, {max(seconds):.2f} s",
        f"{refit:.1f} s",
        f"{gain:.2%}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+")
    parser.add_argument("--install", choices=("wheel", "git"))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        command = install(options.install, Path(name)) if options.install else [sys.executable, "-m", "foldstack"]
        started = time.perf_counter()
        with Server(Path(name, "home"), command) as server:
            print(f"`foldstack serve` was ready after {time.perf_counter() - started:.1f} s.\n")
            caller = server.add_user("host")
            header = ["Library", "Rows", "Accepted, and in the stack", "Largest gap to scikit-learn"]
            header += ["Upload to score: median, worst", "Full refit", "Test gain"]
            print_table(header, (run(caller, library) for library in load_libraries(options.folder, options.only)))


if __name__ == "__main__":
    main()
