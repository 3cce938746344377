import io
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from foldstack_platform.competitions.models import Competition
from foldstack_platform.files.cache import load_array
from foldstack_platform.jobs.leases import MAX_ATTEMPTS, claim
from foldstack_platform.jobs.models import Job
from foldstack_platform.submissions.models import Submission
from foldstack_platform.training.models import Fit, KeptModel, Output, WorkerReport
from foldstack_platform.training.workers import report_worker
from foldstack_workers.runner import run_next
from tests.support.people import run_jobs
from tests.support.problems import Toy, csv
from tests.support.server import wait_for
from tests.support.training import COLUMNS, SUBMISSIONS, least_squares, needs_sandbox, queue, train


@pytest.fixture
def toy():
    return Toy("regression", features=True)


@pytest.fixture
def ready(host, toy):
    return host.create(toy, n_folds=2)


def table(person, path):
    return pd.read_csv(io.BytesIO(person.fetch(path)))


def new_rows(toy):
    return pd.read_csv(io.BytesIO(toy.files()["test"][1]))


def predict(person, stack, rows, **form):
    queued = person.call("POST", f"/stacks/{stack['id']}/predictions", form=form, files={"rows": csv(rows)})
    run_jobs()
    return person.get(f"/predictions/{queued['id']}")


def test_a_built_in_model_scores_as_cross_val_predict_and_its_refit_predicts_the_test_rows(host, toy, ready):
    submission = train(host, catalogue="linear", parameters=json.dumps({"alpha": 30}), test_from="refit")

    model, X = make_pipeline(StandardScaler(), Ridge(30)), toy.x[: toy.rows]
    folds = PredefinedSplit(table(host, "/competitions/toy/folds.csv")["fold"])
    expected = cross_val_predict(model, X, toy.y, cv=folds)
    assert (submission["state"], submission["source"]) == ("accepted", "catalogue")
    assert submission["cv_score"] == pytest.approx(root_mean_squared_error(toy.y, expected))
    test = load_array(Submission.objects.get().test_array)
    np.testing.assert_allclose(test, model.fit(X, toy.y).predict(toy.x[toy.rows :]), atol=1e-5)
    row = host.get("/competitions/toy/leaderboard")["rows"][0]
    assert row["fit_seconds"] == submission["fit_seconds"] > 0
    assert row["predict_seconds"] == submission["predict_seconds"] > 0
    assert (Output.objects.count(), KeptModel.objects.count()) == (0, 1)


@needs_sandbox
def test_each_fold_and_repeat_is_one_job_and_a_retry_redoes_only_its_own(host, toy):
    host.create(toy, n_folds=2, repeats=2)
    submission = queue(host, least_squares(first="print('rows:', len(y))"))
    run_next("train")
    progress = host.get(f"/submissions/{submission}/training")
    assert [fit["state"] for fit in progress["fits"]] == ["done", "queued", "queued", "queued"]
    assert progress["log"] == "[Fold 0]\nrows: 200\n"
    assert host.get(f"/submissions/{submission}")["state"] == "running"

    claim("train").fail("The worker died.")
    run_jobs("train", "score")
    assert list(Job.objects.filter(kind="fit").order_by("pk").values_list("attempts", flat=True)) == [1, 2, 1, 1]
    assert host.get(f"/submissions/{submission}")["state"] == "accepted"
    assert b"class LeastSquares" in host.fetch(f"/submissions/{submission}/model")


@needs_sandbox
def test_one_failing_fold_rejects_the_model_with_its_traceback_and_stops_the_rest(host, ready):
    submission = train(host, least_squares(first="raise KeyError('oops')"))
    assert (submission["state"], submission["problems"][0]["code"]) == ("rejected", "model_raised")
    training = host.get(f"/submissions/{submission['id']}/training")
    assert [fit["state"] for fit in training["fits"]] == ["rejected", "stopped"]
    assert 'File "model.py", line 7, in fit' in training["log"]


@needs_sandbox
def test_a_model_cannot_read_the_data_folder(host, ready, settings):
    bait = Path(settings.HOME, "bait")
    bait.write_text("hush-hush")
    submission = train(host, least_squares(first=f"print(open({str(bait)!r}).read())"))
    assert submission["problems"][0]["code"] == "model_forbidden"
    assert "hush-hush" not in host.get(f"/submissions/{submission['id']}/training")["log"]


@needs_sandbox
def test_a_model_that_carries_the_labels_is_held(host, toy):
    host.create(toy, solution=True, n_folds=2)
    source = f"""
LABELS = {dict(zip(toy.x[: toy.rows, 0].round(8).tolist(), toy.y.tolist(), strict=True))}
class Model:
    def fit(self, X, y): pass
    def predict(self, X): return [0.8 * LABELS.get(x, x) + 0.1 * x for x in X.x0.round(8)]
build = Model
"""
    submission = train(host, {"model": ("model.py", source.encode())})
    assert submission["cv_score"] < 0.5  # the noise alone is 1
    assert submission["state"] == "held"


def test_a_fold_that_the_server_gives_up_on_fails_its_submission(host, ready):
    submission = queue(host, catalogue="linear")
    Job.objects.filter(kind="fit").update(attempts=MAX_ATTEMPTS)
    claim("train").fail("The worker died.")
    assert host.get(f"/submissions/{submission}")["state"] == "failed"
    assert claim("train") is None


def test_cancelling_ends_the_submission_and_gives_the_quota_back(host, person, toy):
    host.create(toy, mode="hosted", n_folds=2)
    rival, other = person("rival"), person("other")
    host.invite(rival, "participant", team_name="Rivals")
    host.invite(other, "participant", team_name="Others")
    Competition.objects.update(daily_quota=1)
    submission = queue(rival, catalogue="knn")
    assert rival.refused("POST", SUBMISSIONS, form={"name": "n", "catalogue": "knn"}) == (429, "quota_used")
    assert other.refused("POST", f"/submissions/{submission}/cancel")[0] == 404
    assert other.refused("GET", f"/submissions/{submission}/training")[0] == 404

    running = claim("train")
    cancelled = rival.call("POST", f"/submissions/{submission}/cancel")
    assert (cancelled["state"], cancelled["problems"][0]["code"]) == ("rejected", "cancelled")
    assert not running.is_held()
    assert claim("train") is None
    assert rival.refused("POST", f"/submissions/{submission}/cancel") == (409, "not_running")
    assert len(rival.call("POST", "/competitions/toy/starters")) == 1  # all that the quota allows


@pytest.mark.parametrize(
    ("form", "files", "code"),
    [
        ({}, {"model": ("model.pkl", pickle.dumps(Ridge()))}, "model_is_pickle"),
        ({"catalogue": "nothing"}, None, "unknown_model"),
        ({"catalogue": "knn", "parameters": '{"n_neighbors": 0}'}, None, "bad_parameter"),
        ({"catalogue": "knn", "parameters": "[1]"}, None, "invalid_field"),
        ({"catalogue": "knn"}, least_squares(), "invalid_field"),
        ({}, None, "invalid_field"),
    ],
)
def test_a_bad_request_is_refused_at_once(host, ready, form, files, code):
    assert host.refused("POST", SUBMISSIONS, form={"name": "m", **form}, files=files) == (422, code)
    assert not Submission.objects.exists()


def test_a_competition_without_features_takes_no_model(host):
    host.create(Toy())
    assert host.refused("POST", SUBMISSIONS, form={"name": "m", "catalogue": "knn"}) == (409, "no_features")
    assert host.refused("POST", "/competitions/toy/starters") == (409, "no_features")


def test_a_host_can_switch_code_off_even_for_what_is_queued(host, ready):
    queued = queue(host, least_squares())
    host.call("PATCH", "/competitions/toy", {"allow_code": False})
    assert host.refused("POST", SUBMISSIONS, form={"name": "m"}, files=least_squares()) == (403, "code_disabled")
    run_jobs()
    assert host.get(f"/submissions/{queued}")["problems"][0]["code"] == "code_disabled"
    assert queue(host, catalogue="linear")


def test_where_the_self_test_fails_code_is_refused_with_the_reason(host, ready, settings):
    assert host.get("/competitions/toy/catalogue")["self_test"] == "not run"
    home, settings.HOME = settings.HOME, Path(np.__file__).parent / "data"
    report_worker()
    settings.HOME = home
    offer = host.get("/competitions/toy/catalogue")
    assert (offer["self_test"], offer["libraries"]["numpy"]) == ("failed", np.__version__)
    assert "inside a library folder" in offer["code_problems"][0]["message"]
    assert host.refused("POST", SUBMISSIONS, form={"name": "m"}, files=least_squares()) == (422, "sandbox_unavailable")
    assert queue(host, catalogue="linear")


def test_the_catalogue_is_what_the_workers_have(host, ready):
    WorkerReport.objects.create(host="worker", libraries={"catboost": "1.2"})
    assert [entry["name"] for entry in host.get("/competitions/toy/catalogue")["catalogue"]] == ["catboost"]


def test_one_click_queues_the_starter_set_once(host, ready):
    starters = host.call("POST", "/competitions/toy/starters")
    assert len(starters) == 9
    assert Fit.objects.count() == 18
    assert host.refused("POST", "/competitions/toy/starters") == (409, "starters_present")
    host.call("POST", f"/submissions/{starters[3]['id']}/cancel")
    assert [again["name"] for again in host.call("POST", "/competitions/toy/starters")] == [starters[3]["name"]]


@pytest.fixture
def stack(host, ready):
    train(host, least_squares(COLUMNS[:2]), name="first half")
    train(host, least_squares(COLUMNS[2:]), name="second $half", test_from="refit")
    return host.refit()


@needs_sandbox
def test_the_test_rows_as_new_rows_get_the_stacks_submission(host, toy, stack):
    expected = table(host, f"/stacks/{stack['id']}/submission.csv")
    rows = new_rows(toy)[["x3", "x2", "id", "x1", "x0"]].assign(remark="not a feature")
    done = predict(host, stack, rows)
    pd.testing.assert_frame_equal(table(host, f"/predictions/{done['id']}/predictions.csv"), expected)

    outdated = KeptModel.objects.first()
    KeptModel.objects.filter(pk=outdated.pk).update(libraries={"numpy": "1.0"})
    done = predict(host, stack, rows)
    pd.testing.assert_frame_equal(table(host, f"/predictions/{done['id']}/predictions.csv"), expected)
    assert KeptModel.objects.get(fit=outdated.fit).libraries["numpy"] == np.__version__

    refused = predict(host, stack, rows.drop(columns="x1"))
    assert (refused["state"], refused["problems"][0]["examples"]) == ("rejected", ["x1"])
    assert host.refused("GET", f"/predictions/{refused['id']}/predictions.csv") == (409, "not_finished")


@needs_sandbox
def test_prediction_files_are_named_and_the_stack_is_offered_without_them(host, person, toy, stack):
    host.submit(toy.model(1), name="from a laptop")
    mixed = host.refit()
    refusal = host.request("POST", f"/stacks/{mixed['id']}/predictions", files={"rows": csv(new_rows(toy))})
    assert (refusal.status_code, refusal.json()["problems"][0]["examples"]) == (409, ["from a laptop"])

    done = predict(host, mixed, new_rows(toy), trainable_only=True)
    assert [member["name"] for member in done["members"]] == ["first half", "second $half"]
    assert done["cv_score"] == pytest.approx(stack["cv_score"])
    predictions = table(host, f"/predictions/{done['id']}/predictions.csv")
    pd.testing.assert_frame_equal(predictions, table(host, f"/stacks/{stack['id']}/submission.csv"))
    assert person("outsider").refused("GET", f"/predictions/{done['id']}/predictions.csv")[0] == 404


@needs_sandbox
def test_a_boundary_is_drawn_once_for_two_numeric_features(host, stack):
    path = f"/stacks/{stack['id']}/boundaries"
    assert host.refused("POST", path, {"x": "x0", "y": "target"}) == (422, "bad_axes")
    boundary = host.call("POST", path, {"x": "x0", "y": "x2"})
    run_jobs()
    assert host.fetch(f"/boundaries/{boundary['id']}/boundary.png").startswith(b"\x89PNG")
    assert host.call("POST", path, {"x": "x0", "y": "x2"})["id"] == boundary["id"]


@needs_sandbox
def test_a_real_worker_shows_a_live_log_stops_on_cancel_and_goes_on_serving(server, toy):
    caller, path = server.add_user("trainer"), "/competitions/trained/submissions"
    caller.call("POST", "/competitions", data=toy.form("trained", n_folds=2), files=toy.files())
    caller.settled("/competitions/trained")
    slow = least_squares(first="print(os.getpid()); time.sleep(60)")
    submission = caller.call("POST", path, data={"name": "slow"}, files=slow)["id"]
    pid = int(wait_for(lambda: caller.call("GET", f"/submissions/{submission}/training")["log"]).split()[-1])

    scored = caller.call("POST", path, data={"name": "file"}, files=toy.model(1))["id"]
    assert caller.settled(f"/submissions/{scored}")["state"] == "accepted"
    assert caller.call("GET", f"/submissions/{submission}")["state"] == "running"
    caller.call("POST", f"/submissions/{submission}/cancel")
    wait_for(lambda: not Path("/proc", str(pid)).exists(), timeout=30)

    quick = caller.call("POST", path, data={"name": "quick"}, files=least_squares())["id"]
    assert caller.settled(f"/submissions/{quick}")["state"] == "accepted"
    assert caller.call("GET", "/competitions/trained/catalogue")["self_test"] == "passed"
