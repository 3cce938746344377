"""Every release's data folder opens whole in this one: what it said it still says, and work on it goes on."""

import io
import json
import tarfile

import pandas as pd
import pytest
from sklearn.metrics import log_loss

from foldstack_stacking.model import FittedStack
from tests.operations.make_data_folder import ARCHIVES, RECORD, digest, hosted_toy, refit, workspace_toy
from tests.operations.rig.cluster import Cluster, environment_for, run_command
from tests.operations.rig.stream import submit
from tests.support.server import Caller, wait_for


def still_says(answer, recorded):
    """A later version may add fields."""
    if isinstance(recorded, dict):
        return all(name in answer and still_says(answer[name], value) for name, value in recorded.items())
    if isinstance(recorded, list):
        return len(answer) == len(recorded) and all(map(still_says, answer, recorded))
    return answer == recorded


def table(caller, path):
    return pd.read_csv(io.BytesIO(caller.get(path).raise_for_status().content))


def stored_bytes(home):
    return sum(path.stat().st_size for path in home.glob("files/*/*"))


def check_reads_as_recorded(host, record):
    for path, recorded in record["answers"].items():
        assert still_says(host.call("GET", path), recorded), path
    for path, recorded in record["downloads"].items():
        assert digest(host, path) == recorded, path
        if path.endswith("/model"):
            FittedStack.from_bytes(host.get(path).content)


def check_old_arrays_stack_with_new_ones(host):
    assert submit(host, "workspace", workspace_toy().model(9), "new")["state"] == "accepted"
    members = refit(host, "workspace", effort="quick")["members"]
    assert {member["name"] for member in members} == {"trained", "upload 0", "upload 1", "new"}


def check_trained_model_predicts_as_it_did(host, stack):
    queued = host.call("POST", f"/stacks/{stack}/predictions", files={"rows": workspace_toy().files()["test"]})
    assert host.settled(f"/predictions/{queued['id']}")["state"] == "done"
    predicted = table(host, f"/predictions/{queued['id']}/predictions.csv")
    pd.testing.assert_frame_equal(predicted, table(host, f"/stacks/{stack}/submission.csv"), atol=1e-4)


def check_closes_on_its_private_rows(host):
    host.call("POST", "/competitions/hosted/close")
    wait_for(lambda: host.call("GET", "/competitions/hosted")["phase"] == "closed")
    board = host.call("GET", "/competitions/hosted/leaderboard")
    assert {row["name"] for row in board["rows"]} == {"first", "rival"}
    toy = hosted_toy()
    (grand,) = (row for row in board["benchmarks"] if row["name"] == "Grand stack")
    predicted = table(host, "/competitions/hosted/grand/submission.csv")[toy.classes]
    assert grand["score"] == pytest.approx(log_loss(toy.y_test[~toy.public], predicted[~toy.public]), abs=1e-5)


def test_first_release_is_among_the_folders():
    assert (ARCHIVES / "0.1.0.tar.xz").exists()


@pytest.mark.parametrize("archive", sorted(ARCHIVES.glob("*.tar.xz")), ids=lambda path: path.name)
def test_data_folder_opens_whole(once, archive, tmp_path):
    with tarfile.open(archive) as packed:
        packed.extractall(tmp_path, filter="data")
    record = json.loads((tmp_path / RECORD).read_text())
    with Cluster(tmp_path / "logs", environment_for(tmp_path, FOLDSTACK_TICK_SECONDS="0.5")) as cluster:
        run_command(cluster.environment, "migrate")
        cluster.start("web")  # alone at first: a scheduler would catch up on the nights since
        host = Caller(cluster.url, record["token"])
        check_reads_as_recorded(host, record)
        before = stored_bytes(tmp_path)
        run_command(cluster.environment, "tidy")
        assert stored_bytes(tmp_path) < before
        check_reads_as_recorded(host, record)

        cluster.define("worker", "worker", "--concurrency", "2")
        cluster.define("beat", "beat")
        cluster.start("worker", "beat")
        check_old_arrays_stack_with_new_ones(host)
        check_trained_model_predicts_as_it_did(host, record["trained_stack"])
        check_closes_on_its_private_rows(host)
        assert not cluster.query("SELECT kind, error FROM jobs_job WHERE error != ''")
