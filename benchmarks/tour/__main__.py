"""Every feature through every interface, at three sizes, and shapes that nobody tuned.

    python -m benchmarks.tour [start] [interfaces] [shapes] [engine] [metrics] [--rows 2000 20000 200000]

Needs Linux. A cell lists one figure for each size.
"""

import argparse

from benchmarks.tour.engine import engine, metrics
from benchmarks.tour.interfaces import interfaces, start
from benchmarks.tour.shapes import shapes


def main() -> None:
    parts = {part.__name__: part for part in (start, interfaces, shapes, engine, metrics)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--rows", type=int, nargs=3, default=[2_000, 20_000, 200_000])
    options = parser.parse_args()
    for name in options.parts:
        parts[name](options.rows)


main()
