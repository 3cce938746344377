"""Many models in one upload: judged in portions, stored once, and sent as a folder."""

import json

import pytest
from sklearn.metrics import log_loss

from foldstack_platform.jobs.models import Job
from foldstack_platform.operations.administration import cancel_job, retry_job
from foldstack_platform.submissions import judging, splitting
from foldstack_platform.submissions.models import Submission
from foldstack_workers.runner import run_next
from tests.server.test_competitions import stored_files
from tests.server.test_submissions import zipped
from tests.support.pages import attached, text_of
from tests.support.people import run_jobs

BATCHES = "/competitions/toy/batches"


def parts_of(person, batch):
    return {part["name"]: part for part in person.get(f"/batches/{batch['id']}")["submissions"]}


def states_of(person, batch):
    return {name: part["state"] for name, part in parts_of(person, batch).items()}


def test_models_judged_together_get_their_own_scores_and_verdicts(host, toy, monkeypatch):
    monkeypatch.setattr(splitting, "PORTION_MODELS", 5)
    host.create(toy, solution=True)
    models = {f"m{seed}": toy.model(seed) for seed in range(6)}
    models |= {"m0_again": toy.model(0), "n_copy": toy.model(1), "n_leak": toy.upload(*toy.leaky_arrays(9))}
    batch = host.call("POST", BATCHES, files=zipped(models))
    run_jobs("score")
    parts = parts_of(host, batch)
    assert Job.objects.filter(kind="portion").count() == 2
    for seed in range(6):
        (oof, test), part = toy.arrays(seed), parts[f"m{seed}"]
        assert (part["state"], part["cv_score"]) == ("accepted", pytest.approx(log_loss(toy.y, oof)))
        assert part["public_score"] == pytest.approx(log_loss(toy.y_test[toy.public], test[toy.public]))
    assert [parts[name]["duplicate_of"] for name in ("m0_again", "n_copy")] == [parts["m0"]["id"], parts["m1"]["id"]]
    assert parts["n_leak"]["state"] == "held"


def test_a_zip_is_not_kept_beside_its_contents_nor_when_it_is_rejected(host, toy):
    host.create(toy)
    before = stored_files()
    batches = [host.call("POST", BATCHES, files=zipped(models)) for models in ({}, {"alpha": toy.model(1)})]
    run_jobs("score")
    assert host.get(f"/batches/{batches[0]['id']}")["state"] == "rejected"
    submission = Submission.objects.get()
    assert len(stored_files() - before) == 4  # its two files, and its two arrays
    assert host.fetch(f"/submissions/{submission.pk}/files/oof") == toy.model(1)["oof"][1]


@pytest.mark.parametrize("error", [ValueError, MemoryError])
def test_a_model_that_crashes_its_portion_fails_alone(host, toy, monkeypatch, error):
    def read_or_crash(upload, read=judging._read):
        if upload.name == "beta":
            raise error
        return read(upload)

    monkeypatch.setattr(judging, "_read", read_or_crash)
    host.create(toy)
    batch = host.call("POST", BATCHES, files=zipped({"alpha": toy.model(1), "beta": toy.model(2)}))
    run_jobs("score", may_crash=True)
    assert states_of(host, batch) == {"alpha": "accepted", "beta": "failed"}


def test_cancelling_and_retrying_a_portion_reaches_its_models(host, person, toy):
    host.create(toy)
    admin, batch = person("admin", is_staff=True).user, host.call("POST", BATCHES, files=zipped({"a": toy.model(1)}))
    run_next("score")
    job = Job.objects.get(kind="portion").pk
    cancel_job(actor=admin, job_id=job)
    assert states_of(host, batch) == {"a": "failed"}
    retry_job(actor=admin, job_id=job)
    run_jobs("score")
    assert states_of(host, batch) == {"a": "accepted"}


def test_models_past_the_quota_are_rejected_and_cost_nothing(cast, toy):
    cast.host.call("PATCH", "/competitions/toy", {"daily_quota": 2})
    batch = cast.owner.call("POST", BATCHES, files=zipped({f"m{seed}": toy.model(seed) for seed in range(4)}))
    run_jobs("score")
    assert list(states_of(cast.owner, batch).values()) == ["accepted", "accepted", "rejected", "rejected"]
    quota = cast.owner.get("/competitions/toy")["quota"]
    cast.owner.browser.post("/c/toy/submissions/clear/")
    assert len(parts_of(cast.owner, batch)) == 2 and cast.owner.get("/competitions/toy")["quota"] == quota


@pytest.mark.parametrize("listing", ["", "[]", json.dumps([["a/oof.csv", 9]]), json.dumps([["a", -1], ["b", 4]])])
def test_a_folder_that_does_not_match_its_listing_is_refused(host, toy, listing):
    host.create(toy)
    form = {"amount": "many", "listing": listing, **attached({"folder": ("folder", b"abc")})}
    assert "did not arrive whole" in text_of(host.browser.post("/c/toy/upload/", form))


def test_a_working_folder_gives_its_models_and_drops_no_predictions_in_silence(host, toy):
    host.create(toy)
    files = {f"lgbm_cv5_{side}.csv": content for side, (_, content) in toy.model(1).items()}
    files |= dict(toy.files().values()) | {"fit.py": b"import lightgbm", "glm_oof.rds": b"X\n", "glm_test.rds": b"X\n"}
    listing = json.dumps([[f"work/{name}", len(content)] for name, content in files.items()])
    form = {"amount": "many", "listing": listing, **attached({"folder": ("folder", b"".join(files.values()))})}
    host.browser.post("/c/toy/upload/", form)
    run_jobs("score")
    assert {part.name: part.state for part in Submission.objects.all()} == {"lgbm_cv5": "accepted", "glm": "rejected"}
