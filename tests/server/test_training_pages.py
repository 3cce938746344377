import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from foldstack_platform.training.models import Training
from tests.support.people import run_jobs
from tests.support.problems import Toy
from tests.support.training import least_squares, needs_sandbox, train


@pytest.fixture
def toy(host):
    toy = Toy("regression", features=True)
    host.create(toy, n_folds=2)
    return toy


def test_the_form_trains_a_built_in_model_with_the_settings_that_were_changed(host, toy):
    page = host.browser.get("/c/toy/train/?model=knn").text
    assert "n_neighbors" in page
    assert "scikit-learn" in page
    form = {"built_in": "", "name": "near", "test_from": "refit", "n_neighbors": 0, "p": 2, "stop_words": True}
    assert host.browser.post("/c/toy/train/?model=knn", form).status_code == 422

    page = host.browser.post("/c/toy/train/?model=knn", {**form, "n_neighbors": 3}, follow=True).text
    training = Training.objects.get()
    assert (training.catalogue, training.parameters) == ("knn", {"n_neighbors": 3, "stop_words": True})
    assert "0 of 3 fits finished" in page
    page = host.browser.post(f"/submissions/{training.submission_id}/cancel/", follow=True).text
    assert "Training was cancelled" in page


def test_the_form_says_how_to_convert_a_pickle(host, toy):
    form = {"name": "m", "test_from": "folds", "model": SimpleUploadedFile("m.pkl", b"\x80\x04")}
    response = host.browser.post("/c/toy/train/", form)
    assert response.status_code == 422
    assert "skops.io.dump" in response.text


def test_one_button_trains_the_starter_set(host, toy):
    assert "Training 9 models" in host.browser.post("/c/toy/train/starters/", follow=True).text


@needs_sandbox
def test_a_log_is_shown_as_text(host, toy):
    model = SimpleUploadedFile(*least_squares(first="raise ValueError('<b>bold</b>')")["model"])
    address = host.browser.post("/c/toy/train/", {"name": "m", "test_from": "folds", "model": model}).url
    run_jobs()
    page = host.browser.get(address).text
    assert "raise ValueError(&#x27;&lt;b&gt;bold" in page
    assert "<b>bold" not in page


@needs_sandbox
def test_the_pages_offer_the_stack_without_its_prediction_files(host, toy):
    host.submit(toy.model(1), name="from a laptop")
    assert "No member of this stack" in host.browser.get(f"/stacks/{host.refit()['id']}/predict/").text
    train(host, least_squares())
    stack = f"/stacks/{host.refit()['id']}"
    assert "from a laptop" in host.browser.get(f"{stack}/predict/").text

    host.browser.post(f"{stack}/predict/", {"rows": SimpleUploadedFile(*toy.files()["test"]), "trainable_only": ""})
    host.browser.post(f"{stack}/boundary/", {"x": "x0", "y": "x1", "trainable_only": ""})
    run_jobs()
    assert "Predictions for 400 rows" in host.browser.get(f"{stack}/predict/").text
    assert "boundary.png" in host.browser.get(f"{stack}/boundary/").text
