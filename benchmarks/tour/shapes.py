"""A team's work through the client and a server, while one dimension grows to far past the usual."""

import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import foldstack
from benchmarks.stack_tools import made_up_members, print_table
from benchmarks.tour.measuring import Work, listed, on_server
from tests.support.server import Forms, Server

DIMENSIONS = {"classes": (3, 10, 100), "features": (5, 50, 500), "repeats": (1, 2, 10), "members": (10, 100, 1000)}


def steps(
    client: foldstack.Client, site: Forms, folder: Path, rows: int, *, members=10, classes=2, features=5, repeats=1
) -> Iterator[tuple[str, Work]]:
    task, slug = "binary" if classes == 2 else "multiclass", folder.name
    models, y, _ = made_up_members(task, 2 * rows, members, classes)
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(2 * rows, features))).add_prefix("x")
    for name, values in models.items():
        np.save(folder / f"{name}_oof.npy", values[:rows])
        np.save(folder / f"{name}_test.npy", values[rows:])
    data = {"train": table[:rows].assign(target=y[:rows]), "test": table[rows:], "repeats": repeats}
    yield "Create", lambda: client.create_competition(slug, **data, task=task, target_column="target").wait()
    competition = client.competition(slug)
    yield "Upload all", lambda: [submission.wait() for submission in competition.submit_many(folder).wait()]
    competition.submissions()[0].withdraw()  # makes room, where the stack is full
    yield "Train `linear`", lambda: competition.submit_model("linear", "linear").wait()
    oldest = competition.submissions()[-1]  # without it, since the same members are never fitted twice
    yield "`quick`", lambda: (oldest.withdraw(), competition.refit("quick").wait())
    yield "`full`", lambda: competition.refit("full").wait()
    yield "Stack page", lambda: site.get(f"/c/{slug}/stack/").raise_for_status()


def grow(dimension: str, rows: int) -> list[str]:
    times, peaks = defaultdict(list), defaultdict(float)
    with tempfile.TemporaryDirectory() as name, Server(Path(name, "home")) as server:
        host = server.add_user("host")
        client, site = foldstack.Client(server.url, host.token, progress=False), Forms(server.url, host)
        for count in DIMENSIONS[dimension]:
            for step, work in steps(client, site, Path(tempfile.mkdtemp(dir=name)), rows, **{dimension: count}):
                seconds, peak = on_server(server, work)
                times[step].append(seconds)
                peaks[count] = max(peaks[count], peak)
    counts = " / ".join(f"{count:,}" for count in DIMENSIONS[dimension])
    return [f"{counts} {dimension}", *map(listed, times.values()), listed(peaks.values())]


def shapes(sizes: list[int]) -> None:
    header = ["Create", "Upload all", "Train `linear`", "`quick`", "`full`", "Stack page", "Server's MB"]
    print_table([f"Seconds, {sizes[1]:,} rows", *header], (grow(dimension, sizes[1]) for dimension in DIMENSIONS))
