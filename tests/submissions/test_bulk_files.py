"""A bulk upload gives every model a verdict and its own name, and makes a model of nothing else."""

from pathlib import PurePosixPath

import numpy as np
import pytest

from foldstack_submissions.bulk import split_upload
from foldstack_submissions.file_names import model_name
from foldstack_submissions.pairing import Entry, pair_files
from foldstack_submissions.predictions import read_submission
from tests.submissions.test_prediction_files import mac_zip
from tests.support.files import refusal
from tests.support.problems import Toy

BINARY, REGRESSION = Toy("binary", rows=300), Toy("regression", rows=300)


def paired(*paths):
    pairs = pair_files(Entry(PurePosixPath(path)) for path in paths)
    return {pair.name: pair.problems[0].code if pair.problems else len(pair.entries) for pair in pairs}


@pytest.mark.parametrize(
    ("oof", "test", "name"),
    [
        ("lgbm_cv5_oof.csv", "lgbm_cv5_test.csv", "lgbm_cv5"),
        ("oof_lgbm_cv5.npy", "sub_lgbm_cv5.csv", "lgbm_cv5"),
        ("xgb_val0.93_oof.csv.gz", "xgb_val0.93_test.csv.gz", "xgb_val0.93"),
        ("oof/nn_train10.csv", "test/nn_train10.csv", "nn_train10"),
        ("lgbm_oof2.csv", "lgbm_test2.csv", "lgbm_2"),
        ("solution_oof.csv", "solution_test.csv", "solution"),
        ("stack_oof.csv", "stack_test.csv", "stack"),
    ],
)
def test_model_keeps_its_name(oof, test, name):
    assert paired(oof, test) == {name: 2}
    assert model_name(oof) == name


def test_predictions_in_a_format_that_is_not_read_are_rejected_by_name():
    unread = ["a_oof.json", "a_test.json", "oof/b.rds", "test/b.rds", "c_train.h5", "c_test.h5", "d_test.RData"]
    assert paired(*unread, "d_oof.csv", "e_oof.csv") == dict.fromkeys("abcd", "unknown_format") | {"e": 1}


def test_rest_of_a_working_folder_is_passed_over():
    rest = ["train.csv", "test.csv", "sample_submission.csv", "train_folds.csv", "stack_oof.csv", "README.txt"]
    rest += ["train.py", "oof_plot.png", "lgbm.pkl", "params.json", "cv_results.json", "lgbm_oof.json", "logs/run"]
    for folder in ("", "work/"):
        assert paired(*(folder + path for path in [*rest, "lgbm_oof.csv", "lgbm_test.csv"])) == {"lgbm": 2}


def wide(toy, side, **more):
    models = {name: toy.arrays(seed)[side] for seed, name in enumerate(["ridge", "forest"])}
    return toy.frames(*toy.arrays(0))[side][["id"]].assign(**models, **more)


def verdicts(desk, toy, oof, test=None):
    parts = split_upload(desk.layout(toy), desk.file(oof), desk.file(test), desk.folder)
    return {part.name: part.problems[0].code if part.problems else part for part in parts}


def test_wide_file_makes_no_model_of_what_came_from_the_label(desk):
    y, ridge = REGRESSION.y, REGRESSION.arrays(0)[0]
    close = y + np.random.default_rng(0).normal(size=len(y)) / 1000
    sent = wide(
        REGRESSION, 0, y=y, a=y - ridge, b=(y - ridge) ** 2, c=y.round(), close=close, weight=5 + np.cos(y * 99)
    )
    for content in (sent, mac_zip({"oof.csv": sent})):
        parts = verdicts(desk, REGRESSION, content)
        assert [name for name, part in parts.items() if not isinstance(part, str)] == ["ridge", "forest", "close"]
        assert [parts[name] for name in ("a", "b", "c", "weight")] == [*["derived_from_label"] * 3, "doubtful_column"]
    assert list(refusal(desk.read, desk.layout(REGRESSION), sent, columns="ridge,b")) == ["derived_from_label"]


def test_single_upload_reads_past_its_errors_and_says_so(desk):
    p, y = BINARY.arrays(0)[0], BINARY.y == "yes"
    sent = wide(BINARY, 0, a=np.abs(y - p), b=(p > 0.5) == y).drop(columns="forest")
    reading = desk.read(desk.layout(BINARY, metric="roc_auc"), sent)
    np.testing.assert_array_equal(reading.predictions.oof, p)
    assert len(reading.report["remarks"]) == 2


def test_only_pair_of_a_zip_is_not_split_into_runs_or_companions_of_one_model(desk):
    for names in (["pred", "spread"], ["pred_rep0", "pred_rep1"], ["lgbm_fold0", "lgbm_fold1"]):
        sent = wide(BINARY, 0).set_axis(["id", *names], axis=1)
        (part,) = verdicts(desk, BINARY, mac_zip({"m_oof.csv": sent})).values()
        assert list(refusal(read_submission, desk.layout(BINARY), part.oof)) == ["ambiguous_columns"]


def test_each_model_of_a_wide_pair_gets_the_mean_of_its_own_fold_fits(desk):
    fits = {
        f"{name}_fold{k}": column + k - 1 for name, column in wide(REGRESSION, 1).iloc[:, 1:].items() for k in range(3)
    }
    parts = verdicts(desk, REGRESSION, wide(REGRESSION, 0), wide(REGRESSION, 1)[["id"]].assign(**fits))
    for seed, part in enumerate(parts.values()):
        read = read_submission(desk.layout(REGRESSION), part.oof, part.test)
        np.testing.assert_allclose(read.predictions.test, REGRESSION.arrays(seed)[1])


def test_models_side_by_side_in_an_array_keep_their_class_order(desk):
    layout = desk.layout(BINARY, positive_class="no")
    arrays = (
        np.column_stack([c for seed in range(2) for p in [BINARY.arrays(seed)[side]] for c in (1 - p, p)])
        for side in (0, 1)
    )
    for seed, part in enumerate(split_upload(layout, *map(desk.file, arrays), desk.folder)):
        read = read_submission(layout, part.oof, part.test).predictions
        np.testing.assert_allclose([read.oof, read.test], 1 - np.array(BINARY.arrays(seed)))
    assert seed == 1


@pytest.mark.parametrize("toy", [BINARY, REGRESSION], ids=lambda toy: toy.task)
def test_label_with_gaps_or_corrections_is_no_model(desk, toy):
    sent = wide(toy, 0, target=toy.y)
    assert list(verdicts(desk, toy, sent.assign(target=sent["target"].where(sent.index > 40)))) == ["ridge", "forest"]
    corrected = sent["target"].where(sent.index > 9, toy.y[0])
    assert verdicts(desk, toy, sent.assign(target=corrected))["target"] == "doubtful_column"
