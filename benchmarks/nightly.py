"""One night of a large hosted competition, on `foldstack serve`.

python -m benchmarks.nightly [--teams 50] [--submissions 20] [--rows 50000]
"""

import argparse
import io
import json
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np

from benchmarks.stack_tools import print_table
from foldstack_stacking.truth import Array
from tests.support.problems import Toy
from tests.support.server import PENDING, Caller, Server, wait_for

NIGHT = "/competitions/night"
# One process for all accounts: `foldstack user add` would load Django for each.
ADD_USERS = """
import json, sys
from foldstack_platform.startup import set_up
set_up()
from foldstack_platform.accounts.models import User
from foldstack_platform.accounts.tokens import create_token
users = [User.objects.create(username=f"owner-{number}") for number in range(int(sys.argv[1]))]
print(json.dumps([create_token(actor=user, name="benchmark")[1] for user in users]))
"""


def npy(values: Array) -> tuple[str, bytes]:
    file = io.BytesIO()
    np.save(file, values)
    return "predictions.npy", file.getvalue()


def fill(server: Server, host: Caller, toy: Toy, teams: int, submissions: int) -> list[Caller]:
    tomorrow = (datetime.now(UTC) - timedelta(hours=1)).strftime("%H:%M")
    form = toy.form("night", mode="hosted", open_to_join="true", daily_quota=submissions, nightly_at=tomorrow)
    host.call("POST", "/competitions", data=form, files=toy.files(solution=True))
    host.settled(NIGHT)
    tokens = json.loads(subprocess.check_output([sys.executable, "-c", ADD_USERS, str(teams)], env=server.environment))
    owners = [Caller(server.url, token) for token in tokens]
    for team, owner in enumerate(owners):
        owner.call("POST", f"{NIGHT}/teams", json={})
        for seed in range(team * submissions, (team + 1) * submissions):
            oof, test = toy.arrays(seed, noise=np.random.default_rng(seed).uniform(0.7, 2))
            owner.call(
                "POST", f"{NIGHT}/submissions", data={"name": f"m{seed}"}, files={"oof": npy(oof), "test": npy(test)}
            )
    for owner in owners:
        wait_for(lambda owner=owner: is_idle(owner), timeout=1800, pause=0.5)
    return owners


def is_idle(owner: Caller) -> bool:
    work = [item for kind in ("submissions", "stacks") for item in owner.call("GET", f"{NIGHT}/{kind}")["items"]]
    return all(item["state"] not in PENDING for item in work)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name, default in (("teams", 50), ("submissions", 20), ("rows", 50_000)):
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder)) as server:
        host = server.add_user("host")
        owners = fill(server, host, Toy(rows=options.rows, features=True), options.teams, options.submissions)
        print("Filled; the night starts.", file=sys.stderr, flush=True)
        host.call("PATCH", NIGHT, json={"nightly_at": datetime.now(UTC).strftime("%H:%M:%S")})
        started = time.perf_counter()
        wait_for(lambda: host.call("GET", f"{NIGHT}/leaderboard")["kind"] == "nightly", timeout=3600, pause=1)
        minutes = (time.perf_counter() - started) / 60

        pairs = [owner.call("GET", f"{NIGHT}/stacks")["items"][:2] for owner in owners]
        assert all((full["effort"], quick["effort"]) == ("full", "quick") for full, quick in pairs)
        worse = sum(
            full["state"] != "published" or full["cv_score"] > quick["cv_score"] + 1e-9 for full, quick in pairs
        )
        grand = host.call("GET", f"{NIGHT}/stack?scope=grand")
        print_table(
            ["Teams x submissions x rows", "The night", "Stacks worse than their `quick` one", "Grand stack"],
            [
                [
                    f"{options.teams} x {options.submissions} x {options.rows:,}",
                    f"{minutes:.1f} min",
                    worse,
                    f"{len(grand['members']):,} members in {grand['fit_seconds']:.0f} s",
                ]
            ],
        )


if __name__ == "__main__":
    main()
