"""Commands that talk to a server, from typing each to its exit, on a competition so small that this is their start.

python -m benchmarks.commands [--baseline OTHER_CHECKOUT/.venv/bin/python]
"""

import argparse
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.stack_tools import checkouts, print_table
from tests.support.problems import Toy
from tests.support.server import Server

RUNS = 9
COMMANDS = ("status", "status toy", "leaderboard toy", "pull toy", "download toy", "submit toy oof test --dry-run")


def measure(python: str, folder: Path) -> list[float]:
    toy = Toy()
    with Server(folder, [python, "-m", "foldstack"]) as server:
        host = server.add_user("host")
        host.call("POST", "/competitions", data=toy.form("toy"), files=toy.files())
        host.settled("/competitions/toy")
        host.call("POST", "/competitions/toy/submissions", data={"name": "model"}, files=toy.model(1))
        host.settled(f"/stacks/{host.call('POST', '/competitions/toy/stacks', json={'effort': 'quick'})['id']}")
        for side, (_, content) in toy.model(2).items():
            (folder / side).write_bytes(content)
        login = {"FOLDSTACK_URL": server.url, "FOLDSTACK_TOKEN": host.token, "FOLDSTACK_CLIENT_HOME": str(folder)}

        def seconds(command: str) -> float:
            started = time.perf_counter()
            words = [*server.command, *command.split()]
            subprocess.run(words, env=server.environment | login, cwd=folder, check=True, capture_output=True)
            return time.perf_counter() - started

        return [statistics.median(seconds(command) for _ in range(RUNS)) for command in COMMANDS]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--baseline", help="the Python of another checkout")
    options = parser.parse_args()
    pythons = checkouts(options.baseline)
    with tempfile.TemporaryDirectory() as name:
        times = [measure(python, Path(name, label)) for label, python in pythons.items()]
    print_table(["Seconds", *pythons], zip((f"`{command}`" for command in COMMANDS), *times, strict=True))


if __name__ == "__main__":
    main()
