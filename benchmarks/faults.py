"""Uploads and refits under faults, on both back ends: python -m benchmarks.faults

Starts its own PostgreSQL and Redis on loopback. Filling a disk needs root, to mount a small tmpfs.
Exits with 1 if an acknowledged upload was lost, stuck or counted twice, or if work took over 60 s to resume.
"""

import argparse
import itertools
import math
import shutil
import sys
import tempfile
import time
from pathlib import Path

from tests.operations.rig.faults import BACK_ENDS, FAULTS, Run

RESUME_SECONDS = 60


def suffer_all(back_end: str, folder: Path, options: argparse.Namespace) -> tuple[Run, list[str], int]:
    """The finished run, its broken promises, and how many jobs the faults interrupted."""
    with Run(back_end, folder, lease=options.lease, teams=options.teams) as run:
        faults = itertools.cycle(filter(run.can_suffer, FAULTS))
        for fault in itertools.islice(faults, math.ceil(options.faults / len(BACK_ENDS))):
            run.suffer(fault, math.ceil(options.uploads / options.faults))
            print(f"{back_end}: {fault.__name__}, {run.resumed[fault.__name__][-1]:.1f} s", file=sys.stderr)
        return run, run.audit(), run.jobs_interrupted()


def print_tables(results: list[tuple[Run, list[str], int]]) -> None:
    print("| Back end | Uploads | Refits | Faults | Jobs interrupted | Broken promises | Requests repeated |")
    print("|---|---|---|---|---|---|---|")
    for run, broken, interrupted in results:
        stream, faults = run.stream, sum(map(len, run.resumed.values()))
        repeated = ", ".join(f"{count} ({why})" for why, count in stream.refused.most_common())
        cells = (run.back_end, len(stream.acknowledged), len(stream.refits), faults, interrupted, len(broken), repeated)
        print("|", " | ".join(map(str, cells)), "|")
    print("\n| Longest time to clear the backlog after |", " | ".join(BACK_ENDS), "|\n|---|---|---|")
    for fault in FAULTS:
        times = (run.resumed.get(fault.__name__) for run, *_ in results)
        print(f"| {fault.__name__} |", " | ".join(f"{max(each):.1f} s" if each else "" for each in times), "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--uploads", type=int, default=1000, help="over both back ends")
    parser.add_argument("--faults", type=int, default=50, help="over both back ends")
    parser.add_argument("--teams", type=int, default=10)
    parser.add_argument("--lease", type=float, default=3, help="in seconds; a server's default is 30")
    options = parser.parse_args()
    if options.uploads < 2 * options.faults:
        parser.error("give at least two uploads for each fault")

    started, folder = time.monotonic(), Path(tempfile.mkdtemp(prefix="foldstack-faults-"))
    print(f"Logs are in {folder} until the run has passed.", file=sys.stderr)
    results = [suffer_all(back_end, folder / str(number), options) for number, back_end in enumerate(BACK_ENDS)]
    print_tables(results)
    print(f"\nWith a lease of {options.lease:g} s. The run took {time.monotonic() - started:.0f} s.")
    for run, broken, _ in results:
        for line in [*(f"skipped {reason}" for reason in run.skipped), *broken]:
            print(f"{run.back_end}: {line}")
    slowest = max(max(times) for run, *_ in results for times in run.resumed.values())
    if slowest > RESUME_SECONDS or any(broken for _, broken, _ in results):
        sys.exit(1)
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
