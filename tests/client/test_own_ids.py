"""Files with ids of their own, or none, give the same answer through `blend`, the server and the client."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import cross_val_predict

from foldstack.cli.output import Exit
from foldstack.errors import Rejected
from tests.support.people import run_jobs

ROWS = 100
RANDOM = np.random.default_rng(3)
SIGNAL = RANDOM.normal(size=ROWS)
P = (1 / (1 + np.exp(-1.5 * SIGNAL))).round(4)
Y = np.where(RANDOM.random(ROWS) < P, "yes", "no")
FOLD = RANDOM.permutation(ROWS) % 5
BY_FOLD = np.argsort(FOLD, kind="stable")
SCORE = log_loss(Y, P)

LABELS = pd.DataFrame({"y": Y})
TRAIN = pd.DataFrame({"id": np.arange(ROWS) + 500, "y": Y})
PAIRS = pd.DataFrame({"item_id": np.arange(ROWS) // 4 + 70, "shop_id": list("ABCD") * 25})
NUMBER, FOLD_NAME = np.arange(ROWS) + 1, [f"Fold{fold + 1}" for fold in FOLD]
LATER = pd.DataFrame({"ID": np.arange(ROWS) + 9001, "x": SIGNAL})


def by_fold(**columns):
    return pd.DataFrame(columns).iloc[BY_FOLD].reset_index(drop=True)


CARET = by_fold(pred=np.where(P > 0.5, "yes", "no"), obs=Y, no=1 - P, yes=P, rowIndex=NUMBER, Resample=FOLD_NAME)
TIDY = by_fold(**{".pred_no": 1 - P, ".pred_yes": P, "id": FOLD_NAME, ".row": NUMBER, "y": Y, ".config": "Model1"})
# The files of each case, and then the ids that its submission must have.
CASES = {
    "caret, with R's row names": {"train": TRAIN, "oof": CARET.set_axis(NUMBER).reset_index(names=""), "folds": FOLD},
    "tidymodels": {"train": TRAIN, "oof": TIDY, "folds": FOLD},
    "mlr3": {"train": TRAIN, "oof": by_fold(**{"row_ids": NUMBER, "truth": Y, "prob.no": 1 - P, "prob.yes": P})},
    "catboost": {"train": TRAIN, "oof": by_fold(SampleId=NUMBER - 1, Probability=P)},
    "another table's id": {"train": PAIRS.assign(y=Y), "oof": PAIRS.assign(image_id=NUMBER // 2 + 210, p=P)[::-1]},
    "ids from 1": {"train": LABELS, "oof": pd.DataFrame({"id": NUMBER, "p": P})},
    "ids with a prefix": {"train": LABELS, "oof": pd.DataFrame({"id": [f"row_{n - 1}" for n in NUMBER], "y": P})},
    "empty fold column": {"train": TRAIN, "oof": TRAIN[["id"]].assign(p=P, fold=None), "folds": FOLD},
    "features named by number": {"train": LABELS.assign(**{"0": SIGNAL, "1": FOLD / 2}), "oof": P, "folds": FOLD},
    "test ids alone": {"train": LABELS.assign(x=SIGNAL), "oof": P, "test": LATER, "predicted": P, "ids": LATER[["ID"]]},
    "two-column key": {
        "train": PAIRS.assign(y=Y),
        "oof": P,
        "test": PAIRS,
        "sample": PAIRS.assign(y=0),
        "predicted": PAIRS.assign(y=P)[::-1],
        "ids": PAIRS,
    },
    "feature empty in test": {
        "train": TRAIN.assign(x=SIGNAL, kind=np.where(Y == "yes", "a", "b")),
        "oof": P,
        "test": LATER.rename(columns={"ID": "id"}).assign(kind=None),
        "predicted": P,
        "ids": LATER[["ID"]].rename(columns={"ID": "id"}),
    },
}
STEMS = {"oof": "p/m_oof", "predicted": "p/m_test", "sample": "sample_submission"}


def save(case):
    Path("p").mkdir()
    paths = {}
    for role, content in case.items():
        path = paths[role] = Path(STEMS.get(role, role)).with_suffix(
            ".npy" if isinstance(content, np.ndarray) else ".csv"
        )
        np.save(path, content) if path.suffix == ".npy" else content.to_csv(path, index=False)
    return paths


def check_submission(content, case):
    submission = pd.read_csv(content)
    pd.testing.assert_frame_equal(submission.drop(columns="y"), case["ids"])
    assert np.corrcoef(submission["y"], P)[0, 1] > 0.99


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_blend_matches_the_rows(run, case):
    save(case)
    blended = run("blend", "p", "--target", "y", "--effort", "quick", "--json")
    assert [member["cv_score"] for member in blended["members"]] == [pytest.approx(SCORE)]
    assert any("No file gave the folds" in note for note in blended["notes"]) == ("folds" not in case)
    if "ids" in case:
        check_submission("submission.csv", case)


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_server_matches_the_rows(host, case):
    files = {role: (path.name, path.read_bytes()) for role, path in save(case).items()}
    data = {role: files[role] for role in ("train", "test", "folds", "sample") if role in files}
    host.call("POST", "/competitions", form={"slug": "toy", "task": "binary", "target_column": "y"}, files=data)
    run_jobs()
    submission = host.submit({"oof": files["oof"]} | ({"test": files["predicted"]} if "ids" in case else {}))
    assert (submission["state"], submission["cv_score"]) == ("accepted", pytest.approx(SCORE)), submission["problems"]
    assert "kind" not in host.get("/competitions/toy")["facts"]["features"]
    if "ids" in case:
        check_submission(io.BytesIO(host.fetch(f"/stacks/{host.refit()['id']}/submission.csv")), case)


def test_blend_takes_the_test_ids_from_the_predictions_where_nothing_else_has_them(run):
    save({"train": LABELS, "oof": P, "predicted": LATER[["ID"]].assign(y=P)})
    np.save("p/a_oof.npy", P**1.1), np.save("p/a_test.npy", P**1.1)
    run("blend", "p", "--effort", "quick")
    check_submission("submission.csv", {"ids": LATER[["ID"]]})


def test_client_carries_a_two_column_id_from_frames_to_the_matrix(client, slug):
    train = PAIRS.assign(x=SIGNAL, y=Y).set_index(list(PAIRS))
    comp = client.create_competition(slug, train, LATER, task="binary", target_column="y", id_column=list(PAIRS)).wait()
    assert (list(comp.train), list(comp.test), list(comp.folds)) == ([*PAIRS, "x", "y"], ["ID", "x"], [*PAIRS, "fold"])
    model, shuffled = LogisticRegression(), train.iloc[BY_FOLD]
    oof = cross_val_predict(model, shuffled[["x"]], shuffled["y"], cv=comp.cv, method="predict_proba")[:, 1]
    by_hand = comp.submit("by hand", pd.Series(oof, shuffled.index), pd.Series(P, LATER["ID"])[::-1]).wait()
    assert by_hand.cv_score == pytest.approx(comp.fit_and_submit("fitted", model).wait().cv_score, abs=1e-4)
    np.testing.assert_allclose(comp.matrix().test.iloc[:, 0], P)


ONE_HOT = TRAIN[["id"]].assign(
    x=SIGNAL, rare=(NUMBER == 3) * 1, **{name: (at == FOLD % 3) * 1 for at, name in enumerate("abc")}
)
TWO = TRAIN[["id"]].assign(target_1=SIGNAL, target_2=P)


@pytest.mark.parametrize(
    ("train", "options", "code"),
    [
        (ONE_HOT, (), "one_hot_labels"),
        (ONE_HOT, ("--target", "a", "--task", "binary"), "one_hot_labels"),
        (TWO, (), "several_targets"),
        (TWO, ("--target", "target_1,target_2"), "several_targets"),
    ],
)
def test_commands_refuse_several_targets(run, client, slug, train, options, code):
    save({"train": train, "oof": P})
    for command in (("blend", "p"), ("create", slug, "--train", "train.csv")):
        assert run(*command, *options, "--json", code=Exit.REJECTED)["problems"][0]["code"] == code


def test_target_given_twice_is_refused_at_every_door(run, client, slug, host):
    paths, both = save({"train": TWO, "oof": P}), ["target_1", "target_2"]
    for command in (("blend", "p"), ("create", slug, "--train", "train.csv")):
        assert "2 targets" in run(*command, "--target", both[0], "--target", both[1], code=Exit.USAGE)
    with pytest.raises(Rejected, match="2 targets"):
        client.create_competition(slug, TWO, task="regression", target_column=both)
    form = {"slug": "two", "title": "Two", "mode": "workspace", "task": "regression", "target_column": both}
    files = {"train": ("train.csv", paths["train"].read_bytes())}
    assert host.refused("POST", "/competitions", form=form, files=files) == (422, "several_targets")
    with paths["train"].open("rb") as file:
        assert b"2 targets" in host.browser.post("/new/", {**form, "train": file}).content


def test_create_names_the_target_that_it_chose(run, client, slug):
    save({"train": TRAIN.rename(columns={"y": "churned"}).assign(x=SIGNAL), "test": LATER})
    assert "The target is 'churned' (binary)" in run("create", slug, "--train", "train.csv", "--test", "test.csv")
