"""Every feature through every interface, at three sizes, and the engine on shapes that nobody tuned.

    python -m benchmarks.tour [interfaces] [shapes] [metrics] [--rows 2000 20000 200000]

Each cell gives seconds and, for work in this process, the memory that it added at its peak.
"""

import argparse
import re
import subprocess
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import foldstack
from benchmarks.stack_tools import made_up_members, print_table
from foldstack_stacking.metrics import METRICS
from tests.support.problems import Toy
from tests.support.server import PENDING, Caller, Forms, Server, wait_for

MEMBERS = 10
Step = tuple[str, Callable[[], object]]


def seconds(work: Callable[[], object]) -> str:
    started = time.perf_counter()
    work()
    return f"{time.perf_counter() - started:.2f}"


def seconds_and_memory(work: Callable[[], object]) -> str:
    """Timed on a second run, since tracing slows it. NumPy reports its arrays to the tracer."""
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{seconds(work)} s, {peak / 1e6:.0f} MB"


class Tour:
    """One competition with long text ids, and the same work done on it through each interface."""

    def __init__(self, server: Server, caller: Caller, folder: Path, rows: int) -> None:
        self.server, self.caller, self.folder, self.slug = server, caller, folder, f"tour-{rows}"
        self.toy = Toy(rows=rows, features=True)
        self.toy.ids = np.char.add("customer-account-reference-", self.toy.ids)
        self.path = f"/competitions/{self.slug}"
        self.files = {role: self.save(*file) for role, file in self.toy.files().items()}
        (folder / "models").mkdir()
        for seed in range(MEMBERS):
            for side, (_, content) in self.toy.model(seed).items():
                self.save(f"models/m{seed}_{side}.csv", content)
        self.pair = {side: self.save(*file) for side, file in self.toy.model(MEMBERS).items() if side == "oof"}
        self.pair["test"] = self.save("test_predictions.csv", self.toy.model(MEMBERS)["test"][1])
        self.browser = Forms(server.url, caller)

    def save(self, name: str, content: bytes) -> Path:
        (self.folder / name).write_bytes(content)
        return self.folder / name

    def uploads(self) -> dict[str, tuple[str, bytes]]:
        return {side: (path.name, path.read_bytes()) for side, path in self.pair.items()}

    def rest(self, kind: str, settled_at: str, **request: object) -> dict:
        queued = self.caller.call("POST", f"{self.path}/{kind}", **request)
        outcome = self.caller.settled(f"/{settled_at}/{queued['id']}", timeout=900, pause=0.02)
        assert outcome["state"] in ("accepted", "published"), outcome
        return outcome

    def command(self, *arguments: object) -> None:
        environment = {"FOLDSTACK_URL": self.server.url, "FOLDSTACK_TOKEN": self.caller.token}
        environment |= {"FOLDSTACK_CLIENT_HOME": str(self.folder / "client")}
        command = [*self.server.command, *map(str, arguments)]
        subprocess.run(command, env=environment, cwd=self.folder, check=True, capture_output=True)

    def upload_by_form(self) -> None:
        shown = self.browser.fill(f"/c/{self.slug}/upload/", {"name": "form"}, self.uploads())
        self.caller.settled(shown.url.path.rstrip("/"), pause=0.02)

    def wait_until_idle(self) -> None:
        wait_for(
            lambda: all(s["state"] not in PENDING for s in self.caller.call("GET", f"{self.path}/stacks")["items"]), 900
        )

    def steps(self) -> Iterator[Step]:
        client, slug, files = (
            foldstack.Client(self.server.url, self.caller.token, progress=False),
            self.slug,
            self.files,
        )
        settings = {"task": "binary", "target_column": "target"}
        yield (
            "Client: create",
            lambda: client.create_competition(slug, files["train"], files["test"], **settings).wait(),
        )
        competition, pair = client.competition(slug), list(self.pair.values())
        yield "Client: the data as DataFrames", lambda: competition.train
        yield f"Client: {MEMBERS} models in bulk", lambda: competition.submit_many(self.folder / "models").wait()
        yield "Client: submit arrays", partial(lambda *a: competition.submit("arrays", *a).wait(), *self.toy.arrays(99))
        yield "Client: train a linear model on the workers", lambda: competition.submit_model("linear", "linear").wait()
        yield "Client: the team's matrices", competition.matrix
        yield "REST: submit", lambda: self.rest("submissions", "submissions", data={"name": "m"}, files=self.uploads())
        yield "REST: dry run", lambda: self.rest("dry-runs", "dry-runs", files=self.uploads())
        for effort in ("quick", "full"):
            yield f"REST: `{effort}` refit", partial(self.rest, "stacks", "stacks", json={"effort": effort})
        yield "REST: leaderboard", partial(self.caller.call, "GET", f"{self.path}/leaderboard")
        yield "Page: upload", self.upload_by_form
        for page in ("leaderboard", "stack"):
            yield f"Page: {page}", lambda page=page: self.browser.get(f"/c/{slug}/{page}/").raise_for_status()
        yield "Command: `check`", partial(self.command, "check", slug, *pair)
        yield "Command: `submit`, and its refit", partial(self.command, "submit", slug, *pair, "--name", "command")
        yield "Command: `leaderboard`", partial(self.command, "leaderboard", slug)
        yield "Command: `pull`", partial(self.command, "pull", slug)
        yield (
            "Command: `blend`, quick",
            partial(self.command, "blend", "models", "--target", "target", "--effort", "quick"),
        )


def largest_process(server: Server) -> str:
    """The highest resident memory that any of the server's processes has reached."""
    peaks, pending = [], [server.process.pid]
    while pending:
        process = Path("/proc", str(pending.pop()))
        peaks.append(int(re.findall(r"VmHWM:\s+(\d+)", (process / "status").read_text() + "VmHWM: 0")[0]))
        pending += [int(pid) for task in process.glob("task/*/children") for pid in task.read_text().split()]
    return f"{max(peaks) / 1e3:.0f} MB"


def interfaces(sizes: list[int]) -> None:
    cells: dict[str, list[str]] = {}
    with tempfile.TemporaryDirectory() as name, Server(Path(name, "home")) as server:
        caller = server.add_user("host")
        for rows in sizes:
            tour = Tour(server, caller, Path(tempfile.mkdtemp(dir=name)), rows)
            for label, work in tour.steps():
                cells.setdefault(label, []).append(seconds(work))
                tour.wait_until_idle()
            cells.setdefault("Peak memory of the server's largest process", []).append(largest_process(server))
    print_table(["Seconds", *(f"{rows:,} rows" for rows in sizes)], ([label, *row] for label, row in cells.items()))


def engine(
    rows: int, *, task="binary", metric="log_loss", members=20, classes=0, features=0, repeats=1, effort="quick"
):
    oof, y, folds = made_up_members(task, rows, members, classes)
    random = np.random.default_rng(1)
    if metric == "rmsle":
        oof, y = {name: np.exp(values) for name, values in oof.items()}, np.exp(y)
    folds = np.column_stack([folds, *(random.permutation(folds) for _ in range(repeats - 1))])
    table = pd.DataFrame(random.normal(size=(rows, features))).add_prefix("x") if features else None
    inputs = {"test": oof, "features": table, "test_features": table}
    return seconds_and_memory(
        partial(foldstack.stack, oof, y, folds, task=task, metric=metric, effort=effort, **inputs)
    )


def shapes(sizes: list[int]) -> None:
    cases = {
        "20 members": {},
        "1,000 members": {"members": 1000},
        "100 classes": {"task": "multiclass", "classes": 100},
        "3 repeats": {"repeats": 3},
        "`full`": {"effort": "full"},
        "`full`, 500 features": {"effort": "full", "features": 500},
    }
    rows = ([label, *(engine(size, **shape) for size in sizes)] for label, shape in cases.items())
    print_table(["`foldstack.stack`", *(f"{size:,} rows" for size in sizes)], rows)


def metrics(sizes: list[int]) -> None:
    def row(name: str) -> list[str]:
        task = METRICS[name].tasks[0]
        return [f"`{name}`", *(engine(size, task=task, metric=name, classes=5) for size in sizes)]

    print_table(["`quick`, 20 members", *(f"{size:,} rows" for size in sizes)], map(row, METRICS))


def main() -> None:
    parts = {part.__name__: part for part in (interfaces, shapes, metrics)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--rows", type=int, nargs="+", default=[2_000, 20_000, 200_000])
    options = parser.parse_args()
    for name in options.parts:
        parts[name](options.rows)


if __name__ == "__main__":
    main()
