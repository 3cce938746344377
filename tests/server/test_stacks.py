import io
from datetime import UTC, datetime, time, timedelta

import numpy as np
import pandas as pd
import pytest
from django.core import mail
from sklearn.metrics import log_loss

from foldstack_platform.competitions.models import Competition
from foldstack_platform.leaderboards.models import Round
from foldstack_platform.leaderboards.schedule import start_due_rounds
from foldstack_platform.stacks.models import Stack
from foldstack_platform.stacks.requests import queue_stack
from foldstack_platform.teams.models import Team
from foldstack_stacking.model import FittedStack
from tests.support.hosted import run_night
from tests.support.people import run_jobs
from tests.support.problems import Toy

STACKS = "/competitions/toy/stacks"


@pytest.fixture
def team(host, toy):
    host.create(toy, solution=True)
    for seed in range(4):
        host.submit(toy.model(seed), f"model {seed}")
    return host


def table(person, path):
    return pd.read_csv(io.BytesIO(person.fetch(path)))


def test_stack_beats_its_best_member_and_its_downloads_reproduce_its_scores(team, toy):
    queued = team.request("POST", STACKS)
    assert (queued.status_code, queued.json()["effort"]) == (202, "full")
    run_jobs()
    stack = team.get(f"/stacks/{queued.json()['id']}")
    path = f"/stacks/{stack['id']}"
    assert (stack["state"], stack["current"]) == ("published", True)

    handed_in = table(team, f"{path}/submission.csv")
    assert list(handed_in.columns) == ["id", "target"]
    assert log_loss(toy.y_test, handed_in["target"]) < min(log_loss(toy.y_test, toy.arrays(s)[1]) for s in range(4))
    assert log_loss(toy.y_test[toy.public], handed_in["target"][toy.public]) == pytest.approx(stack["public_score"])
    assert log_loss(toy.y, table(team, f"{path}/oof.csv").iloc[:, -1]) == pytest.approx(stack["cv_score"])
    assert table(team, f"{path}/weights.csv")["weight"].tolist() == pytest.approx(
        [m["weight"] for m in stack["members"]]
    )

    model = FittedStack.from_bytes(team.fetch(f"{path}/model"))
    again = model.predict({f"model {seed}": toy.arrays(seed)[1] for seed in range(4)})
    np.testing.assert_allclose(again, handed_in["target"], atol=1e-6)


def test_burst_of_uploads_is_followed_by_one_quick_stack(team):
    run_jobs()
    (stack,) = team.get(STACKS)["items"]
    assert (stack["effort"], stack["trigger"], stack["state"]) == ("quick", "automatic", "published")
    rows = team.get("/competitions/toy/leaderboard")["rows"]
    assert [row["rank"] for row in rows] == [1, 2, 3, 4]
    assert [row["score"] for row in rows] == sorted(row["score"] for row in rows)
    assert sum(row["share"] for row in rows) == pytest.approx(1, abs=0.01)
    assert team.get(f"/submissions/{rows[0]['id']}")["contribution"]["share"] == rows[0]["share"]


def test_failed_refit_leaves_the_last_stack_standing(team):
    good = team.refit()
    failed = team.refit(effort="full", learners=["no such learner"])
    assert (failed["state"], bool(failed["problems"])) == ("failed", True)
    assert team.refused("GET", f"/stacks/{failed['id']}/submission.csv") == (409, "not_published")
    assert team.get("/competitions/toy/stack")["cv_score"] == good["cv_score"]


def test_same_name_twice_gives_two_members(team, toy):
    team.submit(toy.model(7), "model 0")
    assert len({member["name"] for member in team.refit()["members"]}) == 5


def test_time_ordered_competition_scores_everyone_on_the_later_blocks(host):
    toy = Toy("regression", features=True)
    host.create(toy, fold_scheme="time", time_column="x0")
    scored = table(host, "/competitions/toy/folds.csv")["fold"].to_numpy() >= 0
    assert toy.x[: toy.rows, 0][~scored].max() < toy.x[: toy.rows, 0][scored].min()
    for seed in range(3):
        oof, test = toy.arrays(seed)
        assert host.submit(toy.upload(np.where(scored, oof, np.nan), test), f"m{seed}")["state"] == "accepted"
    assert host.refit(effort="full")["state"] == "published"


def nightly_stacks():
    return Stack.objects.filter(trigger="nightly", progress="done").count()


def test_night_runs_once_and_is_skipped_only_for_the_same_members(team, toy):
    run_night(1)
    run_night(1)
    assert (Round.objects.count(), nightly_stacks()) == (1, 1)
    run_night(2)
    assert (Round.objects.count(), nightly_stacks()) == (2, 1)

    team.submit(toy.model(5, noise=0.3), "newcomer")
    run_night(3)
    assert nightly_stacks() == 2
    board = team.get("/competitions/toy/leaderboard")
    assert (board["kind"], board["changes"]["new_member_names"]) == ("nightly", ["newcomer"])
    assert [row["movement"] for row in board["rows"]] == [None, -1, -1, -1, -1]

    first = team.get("/competitions/toy/leaderboards")["items"][-1]
    assert len(team.get(f"/competitions/toy/leaderboard?id={first['id']}")["rows"]) == 4


def test_automatic_refit_with_nothing_new_leaves_the_nights_leaderboard_standing(team):
    run_night(1)
    queue_stack(Competition.objects.get(), Team.objects.get(), "quick", Stack.Trigger.AUTOMATIC)
    run_jobs()
    assert team.get("/competitions/toy/leaderboard")["kind"] == "nightly"


@pytest.mark.parametrize(
    ("zone", "at", "first_day"),
    [
        ("Asia/Tokyo", time(3), datetime(2040, 1, 1, tzinfo=UTC)),
        ("Europe/Berlin", time(2, 30), datetime(2040, 3, 24, 12, tzinfo=UTC)),  # this hour is skipped
        ("Europe/Berlin", time(2, 30), datetime(2040, 10, 27, 12, tzinfo=UTC)),  # this hour comes twice
    ],
)
def test_one_run_starts_each_night_at_the_hosts_hour(host, toy, zone, at, first_day):
    host.create(toy, time_zone=zone, nightly_at=at.isoformat())
    Competition.objects.update(created_at=first_day)
    started = []
    for now in (first_day + timedelta(minutes=30 * step) for step in range(3 * 48)):
        start_due_rounds(now)
        if Round.objects.count() > len(started):
            started.append(now.astimezone(Competition.objects.get().zone))
    assert len(started) == len({moment.date() for moment in started}) == 3
    assert started[-1].time() == at


def test_digest_goes_to_members_who_have_an_address_where_mail_is_set_up(team, person, settings):
    settings.EMAIL_HOST = "configured"
    team.invite(person("reader", email="reader@example.com"))
    team.invite(person("quiet", email="quiet@example.com", wants_digest=False))
    run_night(1)
    run_night(2)
    assert [message.to for message in mail.outbox] == [["reader@example.com"]]
    assert "New members in the stack: 4" in mail.outbox[0].body
