"""Predictions, boundary plots and trainings while they wait, and what their pages offer."""

import io
from datetime import timedelta

import httpx
import numpy as np
import pandas as pd
import pytest

import foldstack
from foldstack.errors import StillRunning
from foldstack_platform.competitions.data import load_layout
from foldstack_platform.jobs.leases import LeaseLost, claim
from foldstack_platform.jobs.models import Job
from foldstack_platform.operations.administration import cancel_job, retry_job
from foldstack_platform.stacks.models import Stack
from foldstack_platform.training import applying, fitting
from foldstack_platform.training.models import Prediction
from tests.support.people import Person, run_jobs
from tests.support.problems import Toy
from tests.support.training import queue, train

ROWS = 60


def csv(frame):
    return "rows.csv", frame.to_csv(index=False).encode()


def create(host, train, test=None, task="regression"):
    form = {"slug": "toy", "title": "Toy", "task": task, "target_column": "target", "n_folds": 2}
    form["metric"] = "rmse" if task == "regression" else "log_loss"
    host.call("POST", "/competitions", form=form, files={"train": csv(train)} | ({"test": test} if test else {}))
    run_jobs()
    assert host.get("/competitions/toy")["state"] == "ready"


def predictions(host, stack, content):
    run = host.call("POST", f"/stacks/{stack['id']}/predictions", files={"rows": ("rows.csv", content)})
    run_jobs()
    run = host.get(f"/predictions/{run['id']}")
    assert run["state"] == "done", run["problems"]
    return run, pd.read_csv(io.BytesIO(host.fetch(f"/predictions/{run['id']}/predictions.csv")))["target"]


@pytest.fixture
def stack(host):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"same": 1, "empty": np.nan, "a": rng.normal(size=ROWS), "b": rng.normal(size=ROWS)})
    create(host, frame.assign(target=frame.a + frame.b + rng.normal(0, 0.3, ROWS)))
    train(host, catalogue="linear", name="linear")
    return host.refit()


def ask(person, stack):
    files = {"rows": ("rows.csv", b"same,empty,a,b\n1,,0,0\n")}
    return person.call("POST", f"/stacks/{stack['id']}/predictions", files=files)


def test_one_column_of_messages_is_read_whole_as_test_rows_and_as_new_rows(host):
    messages = ["win a prize, ring 0800 now; thanks", "see you at 8 by the gate"]
    lines = "\n".join(["message", *messages, "café"])
    frame = pd.DataFrame({"message": [f"{messages[row % 2]} {row}" for row in range(ROWS)]})
    create(host, frame.assign(target=1 - frame.index % 2), ("test.csv", lines.encode()), "binary")
    train(host, catalogue="linear")
    stack = host.refit()
    run, spam = predictions(host, stack, lines.encode("cp1252"))
    assert (spam[0] > 0.5, spam[1] < 0.5, len(spam)) == (True, True, 3)
    submission = pd.read_csv(io.BytesIO(host.fetch(f"/stacks/{stack['id']}/submission.csv")))
    np.testing.assert_allclose(submission["target"], spam, atol=1e-6)
    assert "Windows-1252" in run["remarks"][0]
    assert "Windows-1252" in host.browser.get(f"/stacks/{stack['id']}/predict/").text


def test_new_rows_follow_day_first_dates_even_where_the_layout_does_not_record_them(host):
    days = pd.date_range("2024-01-01", periods=ROWS)
    create(host, pd.DataFrame({"sold": days.strftime("%d/%m/%Y"), "target": days.day_of_year}))
    train(host, catalogue="linear")
    stack = host.refit()
    expected = predictions(host, stack, b"sold\n2024-02-01\n")[1]
    assert expected[0] == pytest.approx(32, abs=5)
    assert predictions(host, stack, b"sold\n01/02/2024\n")[1].equals(expected)
    load_layout(Stack.objects.get(pk=stack["id"]).competition).conventions.clear()
    assert predictions(host, stack, b"sold\n01/02/2024\n")[1].equals(expected)


def test_waiting_work_says_why_and_only_those_who_answer_for_it_can_cancel_it(host, stack):
    author, teammate = Person("author"), Person("teammate")
    host.invite(author), host.invite(teammate)
    model = queue(author, catalogue="knn")
    claim("train")
    second, prediction = queue(author, catalogue="svm"), ask(author, stack)
    boundary = author.call("POST", f"/stacks/{stack['id']}/boundaries", {"x": "a", "y": "b"})

    assert author.get(f"/submissions/{model}/training")["waiting"] == ""
    reason = author.get(f"/submissions/{second}/training")["waiting"]
    assert "1 job is running" in reason
    assert reason in author.browser.get(f"/submissions/{second}/").text
    page, button = f"/stacks/{stack['id']}/predict/", f"/predictions/{prediction['id']}/cancel"
    assert "this one is next" in prediction["waiting"]
    assert prediction["waiting"] in author.browser.get(page).text
    assert (button in author.browser.get(page).text, button in teammate.browser.get(page).text) == (True, False)

    assert teammate.refused("POST", button) == (403, "author_only")
    assert 'data-state="cancelled"' in author.browser.post(f"{button}/", follow=True).text
    assert author.refused("POST", button) == (409, "not_running")
    cancelled = host.call("POST", f"/boundaries/{boundary['id']}/cancel")
    assert (cancelled["state"], cancelled["problems"][0]["code"], cancelled["waiting"]) == ("rejected", "cancelled", "")
    assert set(Job.objects.filter(kind__in=["predict", "boundary"]).values_list("state", flat=True)) == {"cancelled"}


def test_the_client_says_why_a_prediction_waits_and_cancels_it(host, stack):
    def in_this_process(request):
        kind = request.headers.get("Content-Type", "")
        response = host.api.generic(request.method, request.url.raw_path.decode(), request.read(), kind)
        return httpx.Response(response.status_code, json=response.json())

    with foldstack.Client("http://testserver", host.token, transport=httpx.MockTransport(in_this_process)) as client:
        prediction = client.stack(stack["id"]).predict(pd.DataFrame({"same": [1], "empty": 0, "a": 0, "b": 0}))
        with pytest.raises(StillRunning, match="Waiting for a worker"):
            prediction.wait(timeout=0)
        assert [problem.code for problem in prediction.cancel().problems] == ["cancelled"]


def test_a_long_prediction_gives_way_to_one_that_waits_and_still_finishes(host, stack, monkeypatch):
    monkeypatch.setattr(fitting, "SHORT_JOB", timedelta(0))
    long = ask(host, stack)
    lease = claim("train")
    fitting.give_way_if_slow(lease)
    assert lease.is_held()

    short = ask(host, stack)
    with pytest.raises(LeaseLost):
        applying.predict_new_rows(Prediction.objects.get(pk=long["id"]), lease)
    run_jobs()
    done = Prediction.objects.filter(progress="done").order_by("finished_at")
    assert [run.pk for run in done] == [short["id"], long["id"]]


def test_a_boundary_is_offered_over_features_that_vary_and_draws_the_best_members(host, stack, monkeypatch):
    form = host.browser.get(f"/stacks/{stack['id']}/boundary/").context["form"]
    assert (form.initial, form.fields["x"].choices) == ({"x": "a", "y": "b"}, [("a", "a"), ("b", "b")])
    path = f"/stacks/{stack['id']}/boundaries"
    assert host.refused("POST", path, {"x": "same", "y": "a"}) == (422, "constant_feature")

    train(host, catalogue="decision_tree", name="stump", parameters='{"max_depth": 1}')
    stack = host.refit()
    Stack.objects.get(pk=stack["id"]).members.filter(key="stump").update(weight=-5)
    drawn = []
    monkeypatch.setattr(applying, "draw", lambda grid, panels, *rest: drawn.extend(title for title, _ in panels))
    host.call("POST", f"/stacks/{stack['id']}/boundaries", {"x": "a", "y": "b"})
    run_jobs()
    assert drawn[1:] == ["linear", "stump"]


def test_no_boundary_is_offered_without_two_numeric_features_that_vary(host):
    create(host, pd.DataFrame({"same": 1, "a": np.arange(ROWS) / 2, "target": np.arange(ROWS) % 7}))
    train(host, catalogue="linear")
    page = f"/stacks/{host.refit()['id']}/"
    assert f"{page}boundary/" not in host.browser.get(page).text
    assert "nothing to draw" in host.browser.get(f"{page}boundary/").text


def test_the_train_page_shows_ranges_until_the_close_and_no_form_after_it(host):
    host.create(Toy("regression", features=True), n_folds=2)
    assert "A whole number from 1 to 4." in host.browser.get("/c/toy/train/").text
    host.call("POST", "/competitions/toy/close")
    run_jobs()
    page = host.browser.get("/c/toy/train/").text
    assert ("No more models can be trained" in page, "Train this model" in page) == (True, False)


def test_an_administrators_cancel_stops_the_folds_and_a_retry_queues_them_again(host):
    host.create(Toy("regression", features=True), n_folds=2)
    model, admin = queue(host, catalogue="linear"), Person("admin", is_staff=True)
    job = claim("train").job

    def states():
        return [fit["state"] for fit in host.get(f"/submissions/{model}/training")["fits"]]

    cancel_job(actor=admin.user, job_id=job.pk)
    assert states() == ["stopped", "stopped"]
    assert "failed on our side" not in host.browser.get(f"/submissions/{model}/").text
    retry_job(actor=admin.user, job_id=job.pk)
    assert states() == ["queued", "queued"]
    claim("train").postpone(0)
    assert states() == ["queued", "queued"]
