import io
import zipfile

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss, root_mean_squared_error

from foldstack_platform.submissions.models import Submission
from foldstack_workers.runner import run_next
from tests.server.test_competitions import stored_files
from tests.support.crowd import add_submissions
from tests.support.people import run_jobs
from tests.support.problems import Toy, csv

SUBMIT = "/competitions/toy/submissions"


@pytest.fixture
def team(host, toy):
    """The host of a workspace that has four honest members."""
    host.create(toy)
    for seed in range(4):
        assert host.submit(toy.model(seed), f"model {seed}")["state"] == "accepted"
    return host


def board_names(person):
    return [row["name"] for row in person.get("/competitions/toy/leaderboard")["rows"]]


@pytest.mark.parametrize("task", ["regression", "binary", "multiclass"])
def test_shuffled_file_scores_as_scikit_learn_does(host, task):
    toy = Toy(task)
    host.create(toy, solution=True)
    oof, test = toy.arrays(1)
    submission = host.submit(toy.upload(oof, test))

    score = root_mean_squared_error if task == "regression" else log_loss
    folds = pd.read_csv(io.BytesIO(host.fetch("/competitions/toy/folds.csv")))["fold"].to_numpy()
    assert submission["state"] == "accepted"
    assert submission["cv_score"] == pytest.approx(score(toy.y, oof), abs=1e-9)
    assert submission["fold_scores"] == pytest.approx([score(toy.y[folds == k], oof[folds == k]) for k in range(5)])
    assert submission["public_score"] == pytest.approx(score(toy.y_test[toy.public], test[toy.public]), abs=1e-9)
    assert submission["private_score"] is None


def test_rejection_lists_every_problem(host, toy):
    host.create(toy)
    oof, test = toy.frames(*toy.arrays(1))
    test.loc[3, "prediction"] = np.nan
    submission = host.submit({"oof": csv(oof[5:]), "test": csv(test)})
    assert submission["state"] == "rejected"
    assert sorted(problem["count"] for problem in submission["problems"]) == [1, 5]
    assert "r0000000" in submission["problems"][0]["examples"]
    assert board_names(host) == []


def test_withdrawing_is_reversible(team):
    best = team.get("/competitions/toy/leaderboard")["rows"][0]
    assert team.call("POST", f"/submissions/{best['id']}/withdraw")["state"] == "withdrawn"
    assert best["name"] not in board_names(team)
    assert best["id"] not in [member["id"] for member in team.refit()["members"]]

    assert team.call("POST", f"/submissions/{best['id']}/restore")["state"] == "accepted"
    assert board_names(team)[0] == best["name"]


def test_leak_is_held_until_an_owner_admits_it_and_the_ruling_outlives_refits(team, person, toy):
    leak = team.submit(toy.upload(*toy.leaky_arrays(9)), "leak")
    assert leak["state"] == "held"
    assert leak["cv_score"] and leak["problems"]
    assert "leak" not in board_names(team)
    assert len(team.refit()["members"]) == 4

    review = f"/submissions/{leak['id']}/review"
    team.invite(teammate := person("teammate"))
    assert teammate.refused("POST", review, {"decision": "admit"}) == (403, "owner_only")
    assert team.call("POST", review, {"decision": "admit", "reason": "checked"})["state"] == "accepted"
    assert leak["id"] in [member["id"] for member in team.refit()["members"]]

    assert team.call("POST", review, {"decision": None})["state"] == "held"
    actions = [event["action"] for event in team.get("/competitions/toy/audit")["items"]]
    assert actions[:2] == ["left to the screen", "admitted"]


def test_leak_that_came_first_is_caught_by_a_later_refit(host, toy):
    host.create(toy)
    leak = host.submit(toy.upload(*toy.leaky_arrays(9)), "leak")
    for seed in range(5):
        host.submit(toy.model(seed), f"model {seed}")
    assert len(host.refit()["members"]) == 5
    assert host.get(f"/submissions/{leak['id']}")["state"] == "held"


def test_missing_test_file_is_held_and_cannot_be_admitted(team, toy):
    submission = team.submit({"oof": toy.model(7)["oof"]})
    assert (submission["state"], submission["cv_score"] > 0) == ("held", True)
    assert team.refused("POST", f"/submissions/{submission['id']}/review", {"decision": "admit"})[1] == "no_test_file"


def test_copy_is_marked_and_the_first_keeps_the_credit(team, toy):
    first = team.get(SUBMIT)["items"][-1]
    copy = team.submit(toy.model(0), "copy")
    assert copy["duplicate_of"] == first["id"]
    shares = {member["id"]: member["share"] for member in team.refit()["members"]}
    assert shares[copy["id"]] == 0 < shares[first["id"]]


def wide_files(toy):
    (oof, test), (other_oof, other_test) = toy.frames(*toy.arrays(1)), toy.arrays(2)
    return {"oof": csv(oof.assign(second=other_oof)), "test": csv(test.assign(second=other_test))}


def test_ambiguous_upload_is_settled_without_sending_it_again(host, toy):
    host.create(toy)
    ambiguous = host.submit(wide_files(toy))
    assert ambiguous["state"] == "rejected"
    choice = next(choice for choice in ambiguous["problems"][0]["choices"] if choice["value"] == "second")

    options = {choice["option"]: choice["value"]}
    settled = host.call("POST", f"/submissions/{ambiguous['id']}/reread", {"options": options})
    batch = host.call("POST", f"/submissions/{host.submit(wide_files(toy))['id']}/split")
    run_jobs("score")
    assert host.get(f"/submissions/{settled['id']}")["cv_score"] == pytest.approx(log_loss(toy.y, toy.arrays(2)[0]))
    assert [part["state"] for part in host.get(f"/batches/{batch['id']}")["submissions"]] == ["accepted"] * 2


def zipped(models):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as bundle:
        for name, files in models.items():
            for part, (_, content) in files.items():
                bundle.writestr(f"{name}_{part}.csv", content)
    return {"oof": ("models.zip", archive.getvalue())}


def test_one_bad_file_in_a_bulk_upload_stops_no_other(host, toy):
    host.create(toy)
    models = {"alpha": toy.model(1), "beta": {**toy.model(2), "oof": ("", b"id,prediction\n")}, "gamma": toy.model(3)}
    batch = host.call("POST", "/competitions/toy/batches", files=zipped(models))
    run_jobs("score")
    verdicts = {part["name"]: part["state"] for part in host.get(f"/batches/{batch['id']}")["submissions"]}
    assert verdicts == {"alpha": "accepted", "beta": "rejected", "gamma": "accepted"}


def test_dry_run_reports_the_score_and_keeps_nothing(cast, toy):
    before = stored_files()
    trial = cast.owner.call("POST", "/competitions/toy/dry-runs", files=toy.model(1))
    run_jobs()
    trial = cast.owner.get(f"/dry-runs/{trial['id']}")
    assert (trial["state"], trial["cv_score"]) == ("accepted", pytest.approx(log_loss(toy.y, toy.arrays(1)[0])))
    assert "public_score" not in trial
    assert stored_files() == before
    assert not Submission.objects.exists()
    quota = cast.owner.get("/competitions/toy")["quota"]
    assert quota["remaining"] == quota["limit"]


def test_retried_upload_is_one_submission(host, toy):
    host.create(toy)
    ids = [
        host.call("POST", SUBMIT, form={"name": "m"}, files=toy.model(1), headers={"Idempotency-Key": key})["id"]
        for key in ("a", "a", "b")
    ]
    assert ids[0] == ids[1] != ids[2]


def test_parents_must_be_the_teams_own(cast, toy):
    rivals = cast.rival.submit(toy.model(1))
    form = {"name": "level 2", "parents": str(rivals["id"])}
    assert cast.owner.refused("POST", SUBMIT, form=form, files=toy.model(2)) == (422, "unknown_parent")
    assert cast.rival.submit(toy.model(2), **form)["parents"] == [rivals["id"]]


def test_file_with_control_characters_still_gets_a_verdict(host, toy):
    host.create(toy)
    assert host.submit({"oof": ("oof.csv", b"id,prediction\nr\x00,0.5\n\xed\xa0\x80,x\n")})["state"] == "rejected"


def test_file_with_no_ids_in_the_wrong_order_stays_held_through_refits(team, toy):
    oof, test = (csv(frame[["prediction"]][::-1]) for frame in toy.frames(*toy.arrays(7)))
    submission = team.submit({"oof": oof, "test": test})
    assert len(team.refit()["members"]) == 4
    assert team.get(f"/submissions/{submission['id']}")["problems"][0]["code"] == "wrong_row_order"


def test_refit_waits_for_the_uploads_that_came_before_it(host, toy):
    host.create(toy)
    for seed in range(2):
        host.call("POST", SUBMIT, form={"name": f"m{seed}"}, files=toy.model(seed))
    stack = host.call("POST", "/competitions/toy/stacks", {"effort": "quick"})
    assert run_next("refit")
    run_jobs()
    assert len(host.get(f"/stacks/{stack['id']}")["members"]) == 2


def test_among_a_great_many_members_a_duplicate_and_a_leak_are_still_found_on_arrival(host):
    toy = Toy(rows=2000)
    host.create(toy)
    add_submissions(toy, host.submit(toy.model(1))["id"], 60)
    middling = host.submit(toy.model(2, noise=1.4))
    add_submissions(toy, middling["id"], 60)
    assert host.submit(toy.model(2, noise=1.4))["duplicate_of"] == middling["id"]
    assert host.submit(toy.upload(*toy.leaky_arrays(3)))["state"] == "held"
