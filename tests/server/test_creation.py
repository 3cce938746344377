"""A new competition takes uploads before its reference models exist, and serves nothing that tells a label."""

import io

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesClassifier

from foldstack_platform.competitions.models import Competition
from foldstack_submissions.layout import Layout
from foldstack_workers.runner import run_next
from tests.support.pages import attached, press
from tests.support.people import run_jobs
from tests.support.problems import Toy, csv


def test_leak_that_comes_before_the_reference_models_is_held_once_they_are_there(host):
    toy = Toy(features=True)
    host.call("POST", "/competitions", form=toy.form("toy"), files=toy.files())
    run_next("refit")
    competition = Competition.objects.get()
    assert (competition.state, competition.references.count()) == ("ready", 0)

    forest = ExtraTreesClassifier(50, min_samples_leaf=5, random_state=0).fit(toy.x[: toy.rows], toy.y)
    oof, test = toy.frames(*np.split(forest.predict_proba(toy.x)[:, 1], 2))
    leak = host.submit({"oof": csv(oof), "test": csv(test)})
    assert leak["state"] == "accepted"
    run_next("refit")  # the refit may come first, and must not be the last word
    run_jobs()
    assert competition.references.count() == 3
    assert host.get(f"/submissions/{leak['id']}")["state"] == "held"


def test_solution_sorted_by_class_gives_nothing_away_by_position(host, tmp_path):
    random, rows = np.random.default_rng(0), 400
    train = pd.DataFrame({"id": range(rows), "target": random.integers(2, size=rows)})
    solution = pd.DataFrame({"id": random.permutation(rows) + rows, "target": np.arange(rows) * 2 // rows})
    form = {"slug": "toy", "task": "binary", "target_column": "target", "metric": "accuracy", "mode": "hosted"}
    host.call("POST", "/competitions", form=form, files={"train": csv(train), "solution": csv(solution)})
    run_jobs()
    (tmp_path / "layout").write_bytes(host.fetch("/competitions/toy/layout"))
    ids = list(map(int, Layout.load(tmp_path / "layout").test_index.ids.to_pylist()))
    for name in ("test.csv", "sample_submission.csv"):
        assert pd.read_csv(io.BytesIO(host.fetch(f"/competitions/toy/{name}")))["id"].tolist() == ids
    labels = solution.set_index("id").loc[ids, "target"]
    assert abs(np.corrcoef(labels, np.arange(rows))[0, 1]) < 0.25  # five standard deviations; sorted, it is 0.87


def test_page_warns_of_one_hot_labels_and_creation_refuses_them(host):
    train = pd.get_dummies(pd.Series(["cat", "dog", "eel"] * 10)).assign(x=np.arange(30) / 4)[
        ["x", "cat", "dog", "eel"]
    ]
    assert "are one label" in press(host, "/new/preview/", attached({"train": csv(train)}))
    form = {"title": "Toy", "mode": "workspace", "task": "binary", "target_column": "eel"}
    host.browser.post("/new/", form | attached({"train": csv(train)}))
    run_jobs()
    assert host.get("/competitions/toy")["problems"][0]["code"] == "one_hot_labels"


def test_folds_and_sample_are_offered_only_where_there_are_such_rows(host, toy):
    host.call("POST", "/competitions", form=toy.form("toy"), files={"train": toy.files()["train"]})
    run_jobs()
    assert host.get("/competitions/toy")["downloads"] == ["train.csv", "folds.csv", "layout"]
    assert host.refused("GET", "/competitions/toy/sample_submission.csv")[0] == 404
