"""`foldstack blend --effort quick` on a folder of CSV pairs, from typing the command to its exit.

    python -m benchmarks.blend [--rows 200000] [--models 10] [--baseline OTHER_CHECKOUT/.venv/bin/python]

With `--baseline`, that Python's Foldstack blends the same folder too. The second folder has one model that saw its
labels, which both must hold.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.stack_tools import checkouts, print_table

FEATURES = 20


def write_files(folder: Path, rows: int, models: int) -> None:
    """A binary task with features, folds, and a quarter as many test rows. Each model sees the signal through noise."""
    random, total = np.random.default_rng(0), rows + rows // 4
    x = random.normal(size=(total, FEATURES)).round(4)
    signal = x[:, :8] @ random.normal(0, 0.5, 8) + x[:, 0] * x[:, 1] + np.sin(2 * x[:, 2])
    y = (random.random(total) < expit(signal)).astype(int)
    table = pd.DataFrame(x).add_prefix("x").rename_axis("id")
    table[:rows].assign(target=y[:rows]).to_csv(folder / "train.csv")
    table[rows:].to_csv(folder / "test.csv")
    table[:rows][[]].assign(fold=random.permutation(rows) % 5).to_csv(folder / "folds.csv")

    def save(name: str, margin: np.ndarray, into: str) -> None:
        predictions = pd.Series(expit(margin), table.index, name="prediction")
        (folder / into).mkdir(exist_ok=True)
        predictions[:rows].to_csv(folder / into / f"{name}_oof.csv")
        predictions[rows:].to_csv(folder / into / f"{name}_test.csv")

    shared = signal + 0.3 * random.normal(size=total)
    for number in range(models):
        save(f"model{number}", 0.9 * (shared + random.uniform(0.3, 0.7) * random.normal(size=total)), "honest")
    seen = np.r_[y[:rows] - 0.5, np.zeros(total - rows)]
    save("leak", shared + 0.4 * random.normal(size=total) + seen, "one leak")
    for path in (folder / "honest").iterdir():
        (folder / "one leak" / path.name).hardlink_to(path)


def measure(python: str, models: Path, runs: int) -> list:
    command = [python, "-m", "foldstack", "blend", models, "--target", "target", "--effort", "quick", "--json"]
    seconds = []
    for _ in range(runs):
        with tempfile.TemporaryDirectory() as to:
            started = time.perf_counter()
            blended = json.loads(subprocess.run(command, cwd=to, check=True, capture_output=True).stdout)
            seconds.append(time.perf_counter() - started)
    return [statistics.median(seconds), f"{blended['cv_score']:.5f}", ", ".join(blended["left_out"]) or "none"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=200_000)
    parser.add_argument("--models", type=int, default=10)
    parser.add_argument("--runs", type=int, default=3, help="the median is shown")
    parser.add_argument("--baseline", help="the Python of another checkout")
    options = parser.parse_args()
    pythons = checkouts(options.baseline)
    with tempfile.TemporaryDirectory() as name:
        write_files(Path(name), options.rows, options.models)
        for folder in ("honest", "one leak"):
            results = [[label, *measure(python, Path(name, folder), options.runs)] for label, python in pythons.items()]
            print_table([f"{options.rows:,} rows, {folder}", "Seconds", "Log loss", "Left out"], results)
            if options.baseline:
                print(f"It ends {results[0][1] / results[1][1]:.1f}x sooner.\n")


if __name__ == "__main__":
    main()
