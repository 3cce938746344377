"""A deadline rush, the idle leaderboard and a huge upload, on `foldstack serve`: python -m benchmarks.load

The clients run on the server's own cores, so they do as little as they can: each upload is built beforehand
and sent with sendfile. Needs Linux, and about 6 GB of temporary space at the default size.
"""

import argparse
import contextlib
import http.client
import re
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from sklearn.metrics import log_loss

from tests.operations.rig.cluster import add_users, begin_upload, children_of, query
from tests.operations.rig.stream import open_competition
from tests.support.problems import Toy
from tests.support.server import Server, wait_for

SLUG = "rush"
PATH = f"/api/v1/competitions/{SLUG}"
BOUNDARY = "a7f3c1d95be24806"
STALLED_UPLOADS = 20
READERS = 4

Pair = dict[str, Path]
Row = tuple[str, str]


def write_models(toy: Toy, count: int, folder: Path) -> list[Pair]:
    """Each model's two files, with their rows shuffled."""
    ids, order = pa.array(toy.ids), np.random.default_rng(0).permutation(toy.rows)
    pairs = [{part: folder / f"{part}{seed}.csv" for part in ("oof", "test")} for seed in range(count)]
    for seed, pair in enumerate(pairs):
        for path, values, first in zip(pair.values(), toy.arrays(seed), (0, toy.rows), strict=True):
            table = pa.table({"id": ids.take(first + order), "prediction": values[order]})
            pyarrow.csv.write_csv(table, path, pyarrow.csv.WriteOptions(quoting_style="none"))
    return pairs


def bare_loop_seconds(toy: Toy, pairs: list[Pair]) -> float:
    """Read, align and score each file once, and nothing else."""
    labels = pd.DataFrame({"id": toy.ids, "target": toy.labels == toy.classes[-1]})
    truths = {"oof": labels[: toy.rows], "test": labels[toy.rows :][toy.public]}
    started = time.monotonic()
    for pair in pairs:
        for part, path in pair.items():
            joined = truths[part].merge(pd.read_csv(path), on="id")
            log_loss(joined["target"], joined["prediction"])
    return time.monotonic() - started


def upload(port: int, token: str, files: Pair) -> int:
    start = f"--{BOUNDARY}\r\nContent-Disposition: form-data; name="
    heads = {path: f'\r\n{start}"{part}"; filename="{path.name}"\r\n\r\n'.encode() for part, path in files.items()}
    name, end = f'{start}"name"\r\n\r\n{files["oof"].stem}'.encode(), f"\r\n--{BOUNDARY}--\r\n".encode()
    length = len(name) + sum(len(head) + path.stat().st_size for path, head in heads.items()) + len(end)
    headers = {
        "Authorization": f"Bearer {token}",
        "Content-Type": f"multipart/form-data; boundary={BOUNDARY}",
        "Content-Length": str(length),
    }
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("POST", f"{PATH}/submissions", name, headers)
        for path, head in heads.items():
            connection.send(head)
            with path.open("rb") as file:
                connection.sock.sendfile(file)
        connection.send(end)
        return connection.getresponse().status


def read_leaderboard(port: int, token: str, go_on: Callable[[], bool]) -> Iterator[float]:
    """The seconds that each request took."""
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        while go_on():
            started = time.monotonic()
            connection.request("GET", f"{PATH}/leaderboard", headers={"Authorization": f"Bearer {token}"})
            response = connection.getresponse()
            response.read()
            assert response.status == 200, response.status
            yield time.monotonic() - started


def rush(server: Server, tokens: list[str], pairs: list[Pair]) -> list[Row]:
    def count(progress: str) -> int:
        return query(server.environment, f"SELECT COUNT(*) FROM submissions_submission WHERE progress IN {progress}")[
            0
        ][0]

    def send_share(client: int) -> list[int]:
        return [upload(server.port, tokens[client], pair) for pair in pairs[client :: len(tokens)]]

    over = threading.Event()
    with contextlib.ExitStack() as held, ThreadPoolExecutor(len(tokens) + 1) as pool:
        for _ in range(STALLED_UPLOADS):
            held.enter_context(begin_upload(server.port, tokens[0], SLUG))
        watching = pool.submit(list, read_leaderboard(server.port, tokens[0], lambda: not over.wait(0.1)))
        started = time.monotonic()
        try:
            statuses = [status for share in pool.map(send_share, range(len(tokens))) for status in share]
            taken = time.monotonic() - started
            wait_for(lambda: not count("('queued', 'running')"), timeout=1800, pause=0.2)
        finally:
            over.set()
        seconds = time.monotonic() - started
    scored, p95 = count("('done')"), np.percentile(watching.result(), 95)
    return [
        ("Uploads acknowledged", f"{statuses.count(202)} of {len(pairs)}, in {taken:.1f} s"),
        ("Server errors", str(sum(status >= 500 for status in statuses))),
        ("Uploads scored", f"{scored} of {len(pairs)}, in {seconds:.1f} s"),
        (
            f"Leaderboard meanwhile, with {STALLED_UPLOADS} stalled uploads",
            f"{1000 * p95:.0f} ms at the 95th percentile",
        ),
    ]


def idle_rate(server: Server, token: str, seconds: float = 5) -> Row:
    unfinished = "SELECT id FROM jobs_job WHERE state IN ('queued', 'running')"
    wait_for(lambda: not query(server.environment, unfinished), timeout=1800, pause=0.5)
    end = time.monotonic() + seconds
    with ThreadPoolExecutor(READERS) as pool:
        readers = [read_leaderboard(server.port, token, lambda: time.monotonic() < end) for _ in range(READERS)]
        answered = sum(map(len, pool.map(list, readers)))
    return f"Leaderboard when idle, one token on {READERS} connections", f"{answered / seconds:.0f} requests a second"


def huge_upload(server: Server, token: str, megabytes: int, folder: Path) -> Row:
    processes = (Path(f"/proc/{pid}") for pid in children_of(server.process.pid))
    web = next(process for process in processes if b"\0web\0" in (process / "cmdline").read_bytes())

    def peak_megabytes() -> float:
        return int(re.findall(r"VmHWM:\s*(\d+)", (web / "status").read_text())[0]) / 1024

    with (folder / "huge.csv").open("wb") as file:
        file.truncate(megabytes * 2**20)
    (web / "clear_refs").write_text("5")  # the peak starts again from what is resident now
    before = peak_megabytes()
    status = upload(server.port, token, {"oof": folder / "huge.csv"})
    assert status == 202, status
    return f"Web process's memory for a {megabytes:,} MB upload", f"{peak_megabytes() - before:+.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--uploads", type=int, default=200)
    parser.add_argument("--rows", type=int, default=100_000, help="in each of an upload's two files")
    parser.add_argument("--clients", type=int, default=50, help="each is a team")
    parser.add_argument("--huge-mb", type=int, default=1024)
    options = parser.parse_args()

    toy = Toy(rows=options.rows)
    with tempfile.TemporaryDirectory(prefix="foldstack-load-") as name:
        folder = Path(name)
        pairs = write_models(toy, options.uploads, folder)
        bare = bare_loop_seconds(toy, pairs)
        with Server(folder / "home") as server:
            names = ["host", *(f"team{number}" for number in range(options.clients))]
            host, *teams = add_users(server.environment, server.url, names)
            open_competition(host, toy, SLUG, teams)
            rows = rush(server, [team.token for team in teams], pairs)
            rows.append(("A bare pandas and scikit-learn loop, doubled", f"{2 * bare:.1f} s"))
            rows += [idle_rate(server, host.token), huge_upload(server, host.token, options.huge_mb, folder)]
    print(f"| {options.uploads} uploads of {options.rows:,} rows from {options.clients} clients | |\n|---|---|")
    for measure, result in rows:
        print(f"| {measure} | {result} |")


if __name__ == "__main__":
    main()
