"""What each leaderboard shows, and that the close freezes it."""

import io

import numpy as np
import pandas as pd
import pytest

from foldstack_platform.accounts.users import delete_account
from foldstack_platform.submissions.models import Submission
from tests.server.test_ranking import BOARD, TOY, overfitted, standings
from tests.server.test_teams import team_id
from tests.support.hosted import close, make_cast, run_night
from tests.support.pages import read
from tests.support.people import run_jobs
from tests.support.problems import Toy


def sanction(host, action, team):
    host.call("POST", f"{TOY}/teams/{team}/{action}", {"reason": "Outside data"} if action == "disqualify" else None)


def kept_boards(person):
    boards = [person.get(f"{BOARD}?id={board['id']}") for board in person.get(f"{TOY}/leaderboards")["items"]]
    return {board["kind"]: board for board in boards}


def ranks(rows):
    return [(row["rank"], row["name"]) for row in rows]


@pytest.fixture
def three_teams(cast, toy):
    """Red leads Green. Blue has picked its worst entry, and would win with its other."""
    cast.host.call("PATCH", TOY, {"final_entries": 1})
    cast.host.invite(cast.outsider, "participant", team_name="Green")
    cast.teammate.submit(toy.model(1, noise=3))
    cast.owner.submit(toy.model(2, noise=0.05))
    cast.owner.call("PUT", f"{TOY}/entries/final", {"entries": [cast.owner.get(f"{TOY}/entries")["items"][0]["id"]]})
    cast.rival.submit(toy.model(3, noise=0.4))
    cast.outsider.submit(toy.model(4, noise=1.2))
    return cast


@pytest.mark.parametrize("as_in_the_first_release", [False, True])
def test_sanction_after_the_close_moves_one_team_and_its_undoing_restores_every_board(
    three_teams, as_in_the_first_release
):
    cast, red = three_teams, team_id(three_teams.rival)
    run_night()
    close(cast.host)
    before = kept_boards(cast.host)
    assert ranks(before["final"]["rows"]) == [(1, "Red"), (2, "Green"), (3, "Blue")]
    if as_in_the_first_release:  # which deleted a person's submissions with their account
        Submission.objects.filter(author=cast.teammate.user).delete()
        before["final"]["rows"][2] |= {"within_noise": None, "within_noise_of_above": None}
    delete_account(actor=cast.teammate.user)

    sanction(cast.host, "disqualify", red)
    during = kept_boards(cast.host)
    assert ranks(during["final"]["rows"]) == [(1, "Green"), (2, "Blue")]
    assert ranks(during["public"]["rows"]) == [(1, "Blue"), (2, "Green")]
    assert "Red" not in str([during["public"], during["final"]])
    shares = [(row["name"], row["score"]) for row in before["final"]["contributions"] if row["id"] != red]
    assert [(row["name"], row["score"]) for row in during["final"]["contributions"]] == shares
    run_jobs()
    sanction(cast.host, "reinstate", red)
    run_jobs()
    assert kept_boards(cast.host) == before


def test_team_that_was_out_at_the_close_is_slotted_in_and_moves_no_other(three_teams):
    cast, green = three_teams, team_id(three_teams.outsider)
    sanction(cast.host, "disqualify", green)
    close(cast.host)
    shares = {row["name"]: row["score"] for row in cast.host.get(BOARD)["contributions"]}
    sanction(cast.host, "reinstate", green)
    run_jobs()
    boards = kept_boards(cast.host)
    assert ranks(boards["final"]["rows"]) == [(1, "Red"), (2, "Green"), (3, "Blue")]
    assert ranks(boards["public"]["rows"]) == [(1, "Blue"), (2, "Red"), (3, "Green")]
    assert all(row["within_noise"] is not None for row in boards["final"]["rows"][1:])
    after = {row["name"]: row["score"] for row in boards["final"]["contributions"]}
    assert after == {**shares, "Green": after["Green"]}


def test_final_board_shows_both_scores_of_one_entry_and_each_tab_has_its_own_csv(cast, toy):
    lucky, steady = cast.owner.submit(overfitted(toy, 1)), cast.owner.submit(toy.model(2, noise=0.5))
    cast.owner.call(
        "PUT", f"{TOY}/entries/final", {"entries": [e["id"] for e in cast.owner.get(f"{TOY}/entries")["items"]]}
    )
    cast.rival.submit(toy.model(3, noise=1.5))
    close(cast.host)
    board, steady = cast.owner.get(BOARD), cast.owner.get(f"/submissions/{steady['id']}")
    assert lucky["public_score"] < steady["public_score"]
    assert (board["rows"][0]["score"], board["rows"][0]["public_score"]) == (
        steady["private_score"],
        steady["public_score"],
    )

    for view, column in (("team", "score"), ("contribution", "share"), ("submission", "score"), ("person", "score")):
        page = cast.owner.browser.get(f"/c/toy/leaderboard/?by={view}")
        assert f"leaderboard.csv?by={view}".encode() in page.content
        shown = [row for row in page.context["table"].page if not row.get("benchmark")]
        saved = pd.read_csv(io.BytesIO(cast.owner.fetch(f"{BOARD}.csv?by={view}")))
        assert list(saved["name"]) == [row["name"] for row in shown]
        assert list(saved[column]) == pytest.approx([row[column] for row in shown])


def test_visitor_gets_no_csv_of_a_teams_own_models(cast, client):
    cast.host.call("PATCH", TOY, {"public_leaderboard": True})
    assert client.get(f"/api/v1{BOARD}.csv").status_code == 200
    assert client.get(f"/api/v1{BOARD}.csv?by=submission").status_code == 409


def test_new_team_that_takes_first_place_heads_those_who_moved(cast, toy):
    cast.owner.submit(toy.model(1, noise=2))
    run_night()
    cast.rival.submit(toy.model(2, noise=0.2))
    run_night(2)
    assert cast.owner.get(BOARD)["changes"]["moved"] == [
        {"name": "Red", "rank": 1, "movement": None},
        {"name": "Blue", "rank": 2, "movement": -1},
    ]
    assert "new Red, to 1st" in read(cast.owner, "/c/toy/leaderboard/")


def test_live_board_that_was_replaced_leads_to_the_latest(cast, person, toy):
    cast.owner.submit(toy.model(1))
    live = cast.owner.get(BOARD)["id"]
    person("stranger").create(toy, "other")
    cast.rival.submit(toy.model(2))
    assert "Red" in read(cast.owner, f"/c/toy/leaderboard/?id={live}")
    assert [row["name"] for row in cast.owner.get(f"{BOARD}?id={live}")["rows"]] == standings(cast.owner)
    for unknown in (live + 1, live + 1000, "x", 2**70):  # the first is the other competition's
        assert cast.owner.browser.get(f"/c/toy/leaderboard/?id={unknown}").status_code == 404


def test_team_that_sends_noisy_copies_of_a_rivals_model_earns_next_to_nothing(db):
    toy = Toy("regression", rows=2000)
    cast = make_cast(toy)
    cast.host.invite(cast.outsider, "participant", team_name="Green")
    cast.owner.submit(toy.model(1))
    cast.rival.submit(toy.model(2))
    random = np.random.default_rng(0)
    for _ in range(4):
        cast.outsider.submit(toy.upload(*(part + random.normal(0, 0.3, len(part)) for part in toy.arrays(1))))
    close(cast.host)
    shares = {row["name"]: row["score"] for row in cast.host.get(BOARD)["contributions"]}
    assert 0 <= shares["Green"] < 0.05 and sum(shares.values()) == pytest.approx(1)
    assert shares["Blue"] == pytest.approx(shares["Red"], abs=0.15)


def test_stack_with_a_withdrawn_member_is_neither_offered_nor_entered(cast, toy):
    cast.owner.submit(toy.model(1), "kept")
    withdrawn = cast.owner.submit(toy.model(2), "withdrawn")
    stack = cast.owner.refit()["id"]
    button = f"/stacks/{stack}/enter/"
    assert button in cast.owner.browser.get("/c/toy/entries/").text
    cast.owner.call("POST", f"/submissions/{withdrawn['id']}/withdraw")
    assert button not in cast.owner.browser.get("/c/toy/entries/").text
    assert cast.owner.refused("POST", f"/stacks/{stack}/entry") == (409, "members_out")
