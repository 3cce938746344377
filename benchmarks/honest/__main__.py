"""How often the screen holds members that are honest but unusual, and how many faults it catches beside them.

    python -m benchmarks.honest FOLDER --cache DIRECTORY [--seeds 102 103] [--baseline OTHER/.venv/bin/python]

Each seed makes one team for each kind and task. Fitting them takes about four CPU minutes a seed, once.
"""

import argparse
import json
import subprocess
import sys
from itertools import product
from pathlib import Path

import pandas as pd

from benchmarks.honest.kinds import KINDS
from benchmarks.honest.teams import load_team
from benchmarks.honest.trials import judge_team
from foldstack_stacking.truth import TASKS


def collect(options: argparse.Namespace) -> list[dict[str, object]]:
    options.cache.mkdir(parents=True, exist_ok=True)
    return [
        {"kind": kind, "task": task, "seed": seed, **outcome}
        for seed, kind, task in product(options.seeds, options.kinds, TASKS)
        for outcome in judge_team(*load_team(options.folder, options.cache, kind, task, seed))
    ]


def print_table(title: str, outcomes: pd.DataFrame, by: str) -> None:
    def rate(held: pd.Series) -> str:
        return f"{held.sum():,} of {len(held):,} ({held.mean():.2%})"

    table = outcomes.pivot_table("held", by, "screen", rate, sort=False)
    print(f"| {title} | {' | '.join(table.columns)} |\n|---|{'---|' * table.shape[1]}")
    for name, cells in table.iterrows():
        print(f"| {name} | {' | '.join(cells)} |")
    print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="holds data/")
    parser.add_argument("--cache", type=Path, required=True, help="where the fitted members are kept")
    parser.add_argument("--seeds", type=int, nargs="+", default=[102, 103])
    parser.add_argument("--kinds", nargs="+", choices=list(KINDS), default=list(KINDS))
    parser.add_argument("--baseline", type=Path, help="another checkout's Python, whose screen judges the same members")
    parser.add_argument("--json", action="store_true", help="print every verdict, and no tables")
    options = parser.parse_args()
    if options.json:
        json.dump(collect(options), sys.stdout)
        return
    screens = {"This screen": collect(options)}
    if options.baseline:
        command = [options.baseline, "-m", "benchmarks.honest", *sys.argv[1:], "--json"]
        screens["Baseline"] = json.loads(subprocess.check_output(command))
    outcomes = pd.concat(pd.DataFrame(found).assign(screen=name) for name, found in screens.items())
    print_table("Held", outcomes, "role")
    for by in ("task", "when", "evidence", "kind"):
        print_table(f"Unusual members held, by {by}", outcomes[outcomes.role == "unusual"], by)
    print_table("Faults held", outcomes[outcomes.role.isin(["leak", "broken"])], "member")


if __name__ == "__main__":
    main()
