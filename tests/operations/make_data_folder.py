"""Writes this version's data folder to data_folders/: python -m tests.operations.make_data_folder

Run it once for each release, and never replace an earlier release's archive. test_data_folders.py opens them all.
"""

import hashlib
import json
import tarfile
import tempfile
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from tests.operations.rig.cluster import add_users, query
from tests.operations.rig.stream import open_competition, submit
from tests.support.problems import Toy
from tests.support.server import Server, wait_for

ARCHIVES = Path(__file__).parent / "data_folders"
RECORD = "record.json"
ROWS = 150
NO_OWNER = {"uid": 0, "gid": 0, "uname": "", "gname": ""}
CHANGING = ("quota",)  # depends on the day on which it is asked


def workspace_toy():
    return Toy("regression", ROWS, features=True)


def hosted_toy():
    return Toy("multiclass", ROWS)


def refit(caller, slug, **body):
    queued = caller.call("POST", f"/competitions/{slug}/stacks", json=body)
    stack = caller.settled(f"/stacks/{queued['id']}", timeout=600)
    assert stack["state"] == "published", stack
    return stack


def fill_workspace(host):
    """A stack of one trained model, then a full one with uploads too; and a rejected upload."""
    toy = workspace_toy()
    open_competition(host, toy, "workspace", n_folds="3")
    queued = host.call("POST", "/competitions/workspace/submissions", data={"name": "trained", "catalogue": "linear"})
    assert host.settled(f"/submissions/{queued['id']}", timeout=600)["state"] == "accepted"
    trained = refit(host, "workspace", effort="quick")
    for seed in range(2):
        submit(host, "workspace", toy.model(seed), f"upload {seed}")
    submit(host, "workspace", {"oof": ("short.csv", b"id,prediction\nr0000000,0.5\n")}, "rejected")
    refit(host, "workspace", effort="full")
    return trained["id"]


def fill_hosted(host, teams):
    """Two teams, and one night's run with its stacks and leaderboard."""
    toy = hosted_toy()
    open_competition(host, toy, "hosted", teams)
    for seed, team in enumerate([*teams, *teams]):
        submit(team, "hosted", toy.model(seed), f"model {seed}")
    host.call("PATCH", "/competitions/hosted", json={"nightly_at": datetime.now(UTC).time().isoformat()})
    wait_for(lambda: host.call("GET", "/competitions/hosted/leaderboard")["kind"] == "nightly", timeout=600)


def record_answers(server, host):
    """What the host is told about everything in the folder, and the digest of every download."""

    def ids(table):
        return [pk for (pk,) in query(server.environment, f"SELECT id FROM {table}")]

    competitions = [f"/competitions/{slug}" for slug in ("workspace", "hosted")]
    submissions = [f"/submissions/{pk}" for pk in ids("submissions_submission")]
    stacks = [f"/stacks/{pk}" for pk in ids("stacks_stack WHERE progress = 'done'")]
    answers = [*competitions, *submissions, *stacks, *(f"{path}/leaderboard" for path in competitions)]
    downloads = [f"{path}/{name}" for path in competitions for name in ("train.csv", "test.csv", "folds.csv")]
    downloads += [f"{path}/{name}" for path in stacks for name in ("submission.csv", "oof.csv", "model")]
    downloads += [f"/submissions/{pk}/files/oof" for pk in ids("submissions_submission WHERE oof_file != ''")]
    return {
        "answers": {
            path: {name: value for name, value in host.call("GET", path).items() if name not in CHANGING}
            for path in answers
        },
        "downloads": {path: digest(host, path) for path in downloads},
    }


def digest(caller, path):
    return hashlib.sha256(caller.get(path).raise_for_status().content).hexdigest()


def pack(server, record):
    """The database and the files, with no trace of the machine that made them. The secret key is made anew."""
    for statement in ("UPDATE jobs_job SET worker = ''", "DELETE FROM training_workerreport", "VACUUM"):
        query(server.environment, statement)
    (server.home / RECORD).write_text(json.dumps(record))
    path = ARCHIVES / f"{version('foldstack')}.tar.xz"
    with tarfile.open(path, "w:xz") as archive:
        for name in ("foldstack.sqlite3", "files", RECORD):
            archive.add(server.home / name, name, filter=lambda entry: entry.replace(**NO_OWNER, deep=False))
    return path


def main():
    with tempfile.TemporaryDirectory() as home:
        with Server(home, DATABASE_URL="", REDIS_URL="", FOLDSTACK_S3_BUCKET="", FOLDSTACK_TICK_SECONDS="1") as server:
            host, *teams = add_users(server.environment, server.url, ["host", "first", "rival"])
            record = {"token": host.token, "trained_stack": fill_workspace(host)}
            fill_hosted(host, teams)
            unfinished = "SELECT id FROM jobs_job WHERE state != 'done'"
            wait_for(lambda: not query(server.environment, unfinished), timeout=600)
            record |= record_answers(server, host)
        path = pack(server, record)
    print(f"Wrote {path.name}, {path.stat().st_size:,} bytes.")


if __name__ == "__main__":
    main()
