"""Two nights in a row on a real server, started by its own scheduler."""

from datetime import UTC, datetime

from tests.operations.rig.cluster import add_users
from tests.operations.rig.stream import open_competition, submit
from tests.support.problems import Toy
from tests.support.server import wait_for

NIGHTS = "/competitions/two-nights"


def nightly_ids(host):
    return [board["id"] for board in host.call("GET", f"{NIGHTS}/leaderboards")["items"] if board["kind"] == "nightly"]


def next_night(host):
    earlier = nightly_ids(host)
    host.call("PATCH", NIGHTS, json={"nightly_at": datetime.now(UTC).time().isoformat()})
    (new,) = wait_for(lambda: set(nightly_ids(host)) - set(earlier), pause=0.2)
    return host.call("GET", f"{NIGHTS}/leaderboard?id={new}")


def test_second_night_refits_only_what_changed_and_tells_what_did(server):
    toy = Toy(rows=200)
    host, early, late = add_users(server.environment, server.url, ["nights-host", "nights-early", "nights-late"])
    open_competition(host, toy, "two-nights", [early, late])
    for seed in range(2):
        submit(early, "two-nights", toy.model(seed, noise=1.5), f"model {seed}")
    first = next_night(host)
    unchanged = early.call("GET", f"{NIGHTS}/stack")
    assert (unchanged["effort"], first["changes"]["new_members"]) == ("full", 2)

    submit(late, "two-nights", toy.model(2, noise=0.2), "sharp")
    second = next_night(host)
    changes = second["changes"]
    assert (changes["members"], changes["new_members"]) == (3, 1)
    assert changes["cv_score"] < changes["previous_cv_score"] == first["changes"]["cv_score"]
    assert [(row["name"], row["movement"]) for row in changes["moved"]] == [("nights-late", None), ("nights-early", -1)]
    assert early.call("GET", f"{NIGHTS}/stack") == unchanged
    assert late.call("GET", f"{NIGHTS}/stack")["public_score"] is not None
    assert host.call("GET", f"{NIGHTS}/leaderboard?id={first['id']}") == first
    assert nightly_ids(host) == [second["id"], first["id"]]
    host.call("DELETE", NIGHTS)
