"""The whole path on a real `foldstack serve`, through the public API alone."""

import io
import time
from datetime import UTC, datetime, timedelta

import pandas as pd
import pytest
from sklearn.metrics import log_loss

from tests.support.problems import Toy
from tests.support.server import wait_for


@pytest.fixture(scope="module")
def caller(server):
    return server.add_user("serve-host")


def fill(caller, toy, slug):
    caller.call("POST", "/competitions", data=toy.form(slug), files=toy.files())
    assert caller.settled(f"/competitions/{slug}")["state"] == "ready"
    for seed in range(3):
        queued = caller.call(
            "POST", f"/competitions/{slug}/submissions", data={"name": f"m{seed}"}, files=toy.model(seed)
        )
        scored = caller.settled(f"/submissions/{queued['id']}")
        assert (scored["state"], scored["cv_score"]) == (
            "accepted",
            pytest.approx(log_loss(toy.y, toy.arrays(seed)[0])),
        )


def test_uploads_become_a_stack_a_leaderboard_and_a_submission_file(caller):
    toy = Toy("multiclass", features=True)
    fill(caller, toy, "serve-path")
    stack = caller.settled(f"/stacks/{caller.call('POST', '/competitions/serve-path/stacks')['id']}")
    assert (stack["state"], len(stack["members"])) == ("published", 3)
    handed_in = pd.read_csv(io.BytesIO(caller.get(f"/stacks/{stack['id']}/submission.csv").content))
    best = min(log_loss(toy.y_test, toy.arrays(seed)[1]) for seed in range(3))
    assert log_loss(toy.y_test, handed_in[toy.classes]) < best
    assert len(caller.call("GET", "/competitions/serve-path/leaderboard")["rows"]) == 3


def test_scheduled_run_fires_once_with_nobody_pressing_anything(caller, toy):
    path = "/competitions/serve-night"
    fill(caller, toy, "serve-night")
    caller.call("PATCH", path, json={"nightly_at": (datetime.now(UTC) + timedelta(seconds=2)).strftime("%H:%M:%S")})
    wait_for(lambda: caller.call("GET", f"{path}/leaderboard")["kind"] == "nightly")
    time.sleep(3)  # three more ticks of the scheduler
    nightly = [stack for stack in caller.call("GET", f"{path}/stacks")["items"] if stack["trigger"] == "nightly"]
    assert [(stack["state"], stack["effort"]) for stack in nightly] == [("published", "full")]
    assert [board["kind"] for board in caller.call("GET", f"{path}/leaderboards")["items"]].count("nightly") == 1
