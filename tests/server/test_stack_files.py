"""What a stack stores, what it makes on demand, and how little room that takes."""

import io

import numpy as np
import pandas as pd
import pytest
from botocore.response import StreamingBody
from django.core.files.base import ContentFile
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from sklearn.metrics import f1_score, log_loss

from foldstack_platform.files import cache, decimals
from foldstack_platform.files.backends import store
from foldstack_platform.files.cache import load_array, store_array
from foldstack_platform.files.storage import download_upload, store_upload
from foldstack_platform.stacks import fitting
from foldstack_platform.stacks.models import Stack
from foldstack_platform.submissions.models import Submission
from tests.support.hosted import close
from tests.support.people import run_jobs
from tests.support.problems import Toy

TOY = "/competitions/toy"


def table(person, path):
    return pd.read_csv(io.BytesIO(person.fetch(path)))


def stored_bytes():
    return sum(store.size(name) for name, _ in store.listing())


@settings(derandomize=True, max_examples=40, deadline=None)
@given(arrays(np.float64, array_shapes(max_dims=2), elements=st.floats()), st.integers(0, 9), st.data())
def test_any_float_comes_back_bit_for_bit_whatever_rounding_is_assumed(tmp_path_factory, values, digits, data):
    way = data.draw(st.sampled_from([decimals._fixed, decimals._significant, decimals._normalised]))
    path = tmp_path_factory.mktemp("decimals") / "array"
    with path.open("wb") as file:
        decimals.write_decimals(values, lambda rows: way(digits, rows), file)
    shape, blocks = decimals.read_decimals(path)
    assert (shape, b"".join(blocks)) == (values.shape, values.tobytes())


@pytest.mark.parametrize("rounding", ["decimals", "divided by their sum", "float32"])
def test_rounded_probabilities_take_under_half_the_room(rounding, monkeypatch):
    monkeypatch.setattr(cache, "SMALL_BYTES", 0)  # decoded into a mapped file, as a large array is
    exact = np.random.default_rng(0).dirichlet(np.ones(9), 2000)
    values = exact.astype(np.float32).astype(str).astype(float) if rounding == "float32" else exact.round(5)
    if rounding == "divided by their sum":
        values /= values.sum(axis=1, keepdims=True)
    values[:50] = np.nan
    file = Submission(oof_array=store_array(values)).oof_array
    assert load_array(file).tobytes() == values.tobytes()
    assert store.size(file.name) < 0.52 * values.nbytes


def test_old_refits_take_no_room_yet_are_handed_in_restored_and_scored_at_the_close(
    host, django_capture_on_commit_callbacks
):
    toy = Toy("multiclass", rows=2000)
    host.create(toy, solution=True)
    before, uploaded, ids, handed_in = stored_bytes(), 0, [], {}
    with django_capture_on_commit_callbacks(execute=True):
        for seed in range(6):
            files = toy.upload(*(part.round(8) for part in toy.arrays(seed)))
            uploaded += sum(len(content) for _, content in files.values())
            ids.append(host.submit(files, f"model {seed}")["id"])
            run_jobs()
            stack = host.get(f"{TOY}/stack")["id"]
            handed_in[stack] = host.fetch(f"/stacks/{stack}/submission.csv")
    assert stored_bytes() - before < 1.25 * uploaded
    assert host.fetch(f"/submissions/{ids[-1]}/files/oof") == files["oof"][1]
    assert {stack: host.fetch(f"/stacks/{stack}/submission.csv") for stack in handed_in} == handed_in
    third = list(handed_in)[2]
    assert host.refused("GET", f"/stacks/{third}/oof.csv") == (409, "not_kept")

    for pk in ids[3:]:
        host.call("POST", f"/submissions/{pk}/withdraw")
    run_jobs()
    restored = host.get(f"{TOY}/stack")
    assert (restored["id"], Stack.objects.count()) == (third, 6)
    oof = table(host, f"/stacks/{third}/oof.csv")[toy.classes]
    assert log_loss(toy.y, oof) == pytest.approx(restored["cv_score"])

    close(host)
    for stack, content in handed_in.items():
        private = pd.read_csv(io.BytesIO(content))[toy.classes][~toy.public]
        assert host.get(f"/stacks/{stack}")["private_score"] == pytest.approx(
            log_loss(toy.y_test[~toy.public], private)
        )


def test_under_f1_a_stack_of_one_scores_as_its_member_and_keeps_its_probabilities(host, toy):
    host.create(toy, solution=True, metric="f1")
    oof, test = (part**3 for part in toy.arrays(1))  # far from calibrated, so that the threshold matters
    member = host.submit(toy.upload(oof, test))
    stack = host.refit()
    path = f"/stacks/{stack['id']}"
    assert (stack["cv_score"], stack["public_score"]) == pytest.approx((member["cv_score"], member["public_score"]))
    assert stack["summary"]["gain"] == 0
    labels = table(host, f"{path}/submission.csv")["target"]
    assert f1_score(toy.y_test[toy.public], labels[toy.public], pos_label="yes") == pytest.approx(stack["public_score"])
    for name, expected in (("probabilities", test), ("oof_probabilities", oof)):
        np.testing.assert_allclose(table(host, f"{path}/{name}.csv")["target"], expected, atol=1e-3)

    close(host)
    assert host.get(path)["private_score"] == pytest.approx(host.get(f"/submissions/{member['id']}")["private_score"])


def test_deleting_the_competition_during_a_refit_logs_no_traceback(
    host, toy, monkeypatch, caplog, django_capture_on_commit_callbacks
):
    host.create(toy)
    host.submit(toy.model(1))
    screen_again = fitting.screen_again

    def delete_first(*arguments):
        with django_capture_on_commit_callbacks(execute=True):
            host.call("DELETE", TOY)
        return screen_again(*arguments)

    monkeypatch.setattr(fitting, "screen_again", delete_first)
    run_jobs()
    assert not Stack.objects.exists()
    assert [record for record in caplog.records if record.exc_info] == []


@pytest.mark.parametrize("content", [b"", bytes(range(256)) * 10_000], ids=["empty", "of several frames"])
def test_upload_comes_back_whole_from_a_stream_that_cannot_seek(content, monkeypatch):
    file = Submission(oof_file=store_upload(ContentFile(content, "oof.csv"))).oof_file
    size = store.size(file.name)
    monkeypatch.setattr(store, "stream", lambda name: (StreamingBody(store.open(name), size), size), raising=False)
    assert b"".join(download_upload(file, "oof.csv")) == content
