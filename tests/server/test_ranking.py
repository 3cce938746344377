import csv
import io
from datetime import timedelta

import numpy as np
import pytest
from django.core.files.base import ContentFile
from django.utils import timezone
from sklearn.metrics import log_loss

from foldstack_platform.competitions.models import Competition
from foldstack_platform.leaderboards.schedule import start_due_rounds
from foldstack_platform.submissions.intake import submit_predictions
from foldstack_workers.runner import run_next
from tests.support.hosted import close, run_night
from tests.support.people import run_jobs

TOY = "/competitions/toy"
BOARD = f"{TOY}/leaderboard"


def standings(person):
    return [row["name"] for row in person.get(BOARD)["rows"]]


def overfitted(toy, seed):
    """Good on the public rows and poor on the private ones."""
    oof, test = toy.arrays(seed, noise=0.05)
    return toy.upload(oof, np.where(toy.public, test, toy.arrays(seed, noise=3)[1]))


def test_teams_rank_on_public_rows_and_the_host_is_a_benchmark(cast, toy):
    cast.host.submit(toy.model(0, noise=0.01), "baseline")
    cast.owner.submit(toy.model(1, noise=2))
    cast.rival.submit(toy.model(2, noise=0.3))
    board = cast.owner.get(BOARD)
    assert [(row["rank"], row["name"]) for row in board["rows"]] == [(1, "Red"), (2, "Blue")]
    expected = log_loss(toy.y_test[toy.public], toy.arrays(2, noise=0.3)[1][toy.public])
    assert board["rows"][0]["score"] == pytest.approx(expected, abs=1e-9)
    assert [(row["rank"], row["name"]) for row in board["benchmarks"]] == [(None, "baseline")]


def test_tie_goes_to_the_earlier_entry_and_a_rivals_copy_is_not_reported(cast, toy):
    cast.rival.submit(toy.model(1))
    assert cast.owner.submit(toy.model(1))["duplicate_of"] is None
    assert standings(cast.owner) == ["Red", "Blue"]


def test_held_entry_ranks_and_a_withdrawn_one_does_not(cast, toy):
    for seed in range(3):
        cast.owner.submit(toy.model(seed, noise=1.5))
    held = cast.owner.submit(toy.upload(toy.leaky_arrays(5)[0], toy.arrays(5, noise=0.1)[1]))
    assert held["state"] == "held"
    assert cast.owner.get(BOARD)["rows"][0]["score"] == held["public_score"]
    cast.owner.call("POST", f"/submissions/{held['id']}/withdraw")
    assert cast.owner.get(BOARD)["rows"][0]["score"] > held["public_score"]


def test_refit_is_no_free_look_at_the_public_rows(cast, toy):
    for seed in range(2):
        cast.owner.submit(toy.model(seed))
        cast.rival.submit(toy.model(seed + 2))
    stack = cast.owner.refit()
    assert stack["public_score"] is None

    for _ in range(2):
        cast.owner.call("POST", f"/stacks/{stack['id']}/entry")
    run_jobs()
    assert cast.owner.get(f"/stacks/{stack['id']}")["public_score"] > 0
    assert cast.owner.get(TOY)["quota"]["remaining"] == 17

    run_night()
    assert cast.rival.get(f"{TOY}/stack")["public_score"] > 0
    assert cast.rival.get(TOY)["quota"]["remaining"] == 18


def test_grand_stack_takes_everyones_work_and_is_the_hosts_until_released(cast, toy):
    cast.owner.submit(toy.model(1), "blue secret")
    cast.rival.submit(toy.model(2), "red secret")
    run_night()
    grand = cast.host.get(f"{TOY}/stack?scope=grand")
    assert {member["name"] for member in grand["members"]} == {"blue secret", "red secret"}
    board = cast.owner.get(BOARD)
    assert [row["name"] for row in board["benchmarks"]] == ["Grand stack"]
    assert board["changes"]["new_members"] == 2 and "secret" not in str(board)

    assert cast.owner.refused("POST", f"{TOY}/stacks", {"scope": "grand"}) == (403, "host_only")
    assert cast.owner.refused("GET", f"{TOY}/grand/submission.csv") == (403, "not_released")
    cast.host.call("PATCH", TOY, {"grand_stack_released": True})
    assert cast.owner.fetch(f"{TOY}/grand/submission.csv") == cast.host.fetch(f"/stacks/{grand['id']}/submission.csv")
    assert cast.owner.refused("GET", f"/stacks/{grand['id']}")[0] == 404


def test_rulings_for_the_team_and_for_the_grand_stack_are_separate(cast, toy):
    submissions = [cast.owner.submit(toy.model(seed)) for seed in range(3)]
    review = f"/submissions/{submissions[0]['id']}/review"
    assert cast.owner.refused("POST", review, {"decision": "admit", "scope": "grand"}) == (403, "host_only")
    assert cast.host.refused("POST", review, {"decision": "exclude"}) == (403, "owner_only")
    cast.host.call("POST", review, {"decision": "exclude", "scope": "grand"})
    assert (len(cast.host.refit(scope="grand")["members"]), len(cast.owner.refit()["members"])) == (2, 3)


def test_close_finishes_pending_work_then_ranks_on_private_rows(cast, toy):
    cast.rival.submit(overfitted(toy, 1))
    last_minute = cast.owner.call("POST", f"{TOY}/submissions", form={"name": "late"}, files=toy.model(2, noise=0.4))
    cast.host.call("POST", f"{TOY}/close")
    assert cast.owner.refused("POST", f"{TOY}/submissions", form={"name": "m"}, files=toy.model(3)) == (409, "closed")
    run_night()

    board = cast.owner.get(BOARD)
    assert board["kind"] == "final"
    assert [(row["name"], row["movement"]) for row in board["rows"]] == [("Blue", 1), ("Red", -1)]
    assert board["rows"][1]["within_noise"] is False
    private = log_loss(toy.y_test[~toy.public], toy.arrays(2, noise=0.4)[1][~toy.public])
    assert cast.owner.get(f"/submissions/{last_minute['id']}")["private_score"] == pytest.approx(private, abs=1e-9)
    assert cast.owner.get(f"{TOY}/stack")["trigger"] == "final"
    assert cast.host.refused("PATCH", TOY, {"ends_at": "2099-01-01T00:00"}) == (409, "closed")


def test_team_is_judged_on_its_picks(cast, toy):
    cast.host.call("PATCH", TOY, {"final_entries": 1})
    cast.owner.submit(overfitted(toy, 1))
    steady = cast.owner.submit(toy.model(2))
    theirs = cast.rival.submit(toy.model(2))
    entries = [entry["id"] for entry in cast.owner.get(f"{TOY}/entries")["items"]]
    assert cast.owner.refused("PUT", f"{TOY}/entries/final", {"entries": entries})[1] == "too_many_picks"
    assert cast.rival.refused("PUT", f"{TOY}/entries/final", {"entries": entries[:1]})[1] == "unknown_entry"
    cast.owner.call("PUT", f"{TOY}/entries/final", {"entries": entries[1:]})
    cast.rival.call("PUT", f"{TOY}/entries/final", {"entries": [cast.rival.get(f"{TOY}/entries")["items"][0]["id"]]})
    close(cast.host)

    first, second = cast.owner.get(BOARD)["rows"]
    assert first["score"] == cast.owner.get(f"/submissions/{steady['id']}")["private_score"]
    assert second["score"] == cast.rival.get(f"/submissions/{theirs['id']}")["private_score"]
    assert (first["name"], second["within_noise"]) == ("Blue", True)


def test_faked_out_of_fold_file_cannot_win_the_contribution_board(cast, toy):
    for seed in range(3):
        cast.owner.submit(toy.model(seed))
    fake = cast.rival.submit(toy.upload(toy.leaky_arrays(7)[0], toy.arrays(7, noise=3)[1]))
    cast.host.call("POST", f"/submissions/{fake['id']}/review", {"decision": "admit", "scope": "grand"})
    close(cast.host)
    assert [row["name"] for row in cast.rival.get(BOARD)["contributions"]] == ["Blue", "Red"]


def test_disqualified_team_leaves_the_ranking_even_after_the_close(cast, toy):
    cast.owner.submit(toy.model(1, noise=2))
    cast.rival.submit(toy.model(2, noise=0.2))
    red = f"{TOY}/teams/{cast.rival.get(TOY)['you']['team_id']}"
    cast.host.call("POST", f"{red}/disqualify", {"reason": "Outside data"})
    assert standings(cast.owner) == ["Blue"]
    assert cast.rival.refused("POST", f"{TOY}/submissions", form={"name": "m"}, files=toy.model(3))[1] == "disqualified"
    close(cast.host)
    assert standings(cast.owner) == ["Blue"]
    cast.host.call("POST", f"{red}/reinstate")
    run_jobs()
    assert (standings(cast.owner), cast.owner.get(BOARD)["kind"]) == (["Red", "Blue"], "final")


def test_public_leaderboard_is_off_until_the_host_opens_it(cast, client):
    assert client.get(f"/api/v1{BOARD}").status_code == 404
    cast.host.call("PATCH", TOY, {"public_leaderboard": True})
    assert client.get(f"/api/v1{BOARD}").json()["rows"] == []
    assert client.get(f"/api/v1{TOY}/train.csv").status_code == 401


def test_results_csv_keeps_a_formula_as_text(cast, toy):
    cast.owner.call("PATCH", f"{TOY}/team", {"name": "=1+1"})
    cast.owner.submit(toy.model(1))
    (row,) = csv.DictReader(io.StringIO(cast.host.fetch(f"{BOARD}.csv").decode()))
    assert (row["rank"], row["name"]) == ("1", "'=1+1")


def test_team_that_withdrew_everything_does_not_rank_by_its_old_stack(cast, toy):
    submission = cast.owner.submit(toy.model(1))
    run_jobs()
    cast.owner.call("POST", f"/submissions/{submission['id']}/withdraw")
    close(cast.host)
    assert standings(cast.owner) == []


def test_close_waits_for_an_upload_that_is_still_being_stored(cast, toy):
    class SlowFile(ContentFile):
        """The deadline passes, and the close starts, while this is read."""

        def chunks(self, chunk_size=None):
            start_due_rounds(timezone.now() + timedelta(hours=1))
            assert run_next("refit")
            return super().chunks(chunk_size)

    cast.host.call("PATCH", TOY, {"ends_at": (timezone.now() + timedelta(minutes=1)).isoformat()})
    (_, oof), (_, test) = toy.model(1).values()
    files = {"oof": SlowFile(oof, "oof.csv"), "test": ContentFile(test, "test.csv")}
    submit_predictions(actor=cast.owner.user, competition=Competition.objects.get(), name="slow", **files)
    run_jobs()
    assert (standings(cast.owner), cast.owner.get(BOARD)["kind"]) == (["Blue"], "final")
