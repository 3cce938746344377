import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.calibration import calibration_curve
from sklearn.metrics import log_loss, roc_auc_score

from foldstack_stacking import charts
from foldstack_stacking.diagnostics import MEMBER_ROWS, diagnose_member
from foldstack_stacking.diagnostics.sample import quantile_bins
from foldstack_stacking.diagnostics.weakness import find_weaknesses, row_losses
from foldstack_stacking.metrics import METRICS, get_metric
from foldstack_stacking.truth import Truth

ROWS = 3000


def truth_of(task, y, metric="log_loss"):
    return Truth(task, metric, y, (np.arange(len(y)) % 5)[:, None], 0 if task == "regression" else y.max() + 1)


def weaknesses(truth, predictions, features=None, classes="abc"):
    return find_weaknesses(truth, np.arange(len(truth.y)), predictions, predictions, classes, features)


@pytest.fixture
def random():
    return np.random.default_rng(0)


def test_calibration_matches_scikit_learn(random):
    stated = random.random(ROWS)
    y = (random.random(ROWS) < stated**2).astype(int)
    bins = diagnose_member(truth_of("binary", y), stated)["fit"]["bins"]
    observed, predicted = calibration_curve(y, stated, n_bins=len(bins), strategy="quantile")
    assert [part["observed"] for part in bins] == pytest.approx(observed)
    assert [part["predicted"] for part in bins] == pytest.approx(predicted)


def test_raw_scores_are_not_drawn_as_probabilities(random):
    y = random.integers(0, 2, ROWS)
    fit = diagnose_member(truth_of("binary", y, "roc_auc"), y + random.normal(size=ROWS))["fit"]
    assert charts.fit_chart(fit).title == "Outcome by score"


def test_residuals_show_a_bias_and_skip_rows_that_are_never_scored(random):
    y = random.normal(size=ROWS)
    truth, oof = truth_of("regression", y, "rmse"), y - 2
    truth.folds[:500], oof[:500] = -1, np.nan
    fit = diagnose_member(truth, oof)["fit"]
    assert fit["rows"] == ROWS - 500
    assert [part["residual"] for part in fit["bins"]] == pytest.approx([2] * len(fit["bins"]))


def test_a_large_upload_is_sampled_and_its_diagnostics_stay_small(random):
    y = random.normal(size=200_000)
    diagnostics = diagnose_member(truth_of("regression", y, "rmse"), y / 2)
    assert diagnostics["fit"]["rows"] == MEMBER_ROWS
    assert len(json.dumps(diagnostics)) < 30_000


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.integers(-5, 20), max_size=80), st.integers(2, 8))
def test_bins_hold_each_row_once_in_order_and_never_part_equal_values(values, count):
    values = np.array(values, dtype=float)
    bins = quantile_bins(values, count)
    assert len(bins) <= count
    assert sorted(position for part in bins for position in part) == list(range(len(values)))
    assert all(values[bins[index - 1]].max() < values[bins[index]].min() for index in range(1, len(bins)))


def test_the_confused_class_comes_first_with_its_true_share_of_the_loss(random):
    y = random.integers(0, 3, ROWS)
    predictions = np.array([[0.9, 0.05, 0.05], [0.05, 0.9, 0.05], [0.6, 0.1, 0.3]])[y]
    worst = weaknesses(truth_of("multiclass", y), predictions)["target"][0]
    own = log_loss(y[y == 2], predictions[y == 2], labels=[0, 1, 2], normalize=False)
    assert (worst["label"], worst["mistaken_for"], worst["mistaken_share"]) == ("c", "a", 1)
    assert worst["loss_share"] == pytest.approx(own / log_loss(y, predictions, normalize=False))


def test_planted_slices_are_found_with_their_direction_and_idle_features_are_not(random):
    features = pd.DataFrame(
        {
            "idle": random.normal(size=ROWS),
            "shop": random.choice(list("pqrst"), ROWS),
            "age": pd.array(np.where(random.random(ROWS) < 0.1, np.nan, 40), dtype="Int64"),
            "day": pd.to_datetime("2020-01-01", utc=True) + pd.to_timedelta(random.integers(0, 5, ROWS), "D"),
            "empty": None,
        }
    )
    y = random.normal(size=ROWS)
    noise = random.normal(size=ROWS) * np.where(features.age.isna() | (features.day.dt.day == 3), 3, 1)
    found = weaknesses(truth_of("regression", y, "rmse"), y + noise - 3 * (features.shop == "q").to_numpy(), features)
    slices = {spot["feature"]: spot for spot in found["slices"]}
    assert {name: spot["label"] for name, spot in slices.items()} == {
        "shop": "q",
        "age": "missing",
        "day": "2020-01-03",
    }
    assert slices["shop"]["lean"] == pytest.approx(-3, abs=0.3)
    assert sum(spot["loss_share"] for spot in found["target"]) == pytest.approx(1)


def test_noise_and_one_wild_row_make_no_finding(random):
    y, errors = random.normal(size=(2, ROWS))
    errors[7] = 40
    features = pd.DataFrame(random.normal(size=(ROWS, 60)))
    assert weaknesses(truth_of("regression", y, "rmse"), y + errors, features)["slices"] == []


def test_perfect_predictions_have_no_weak_spot():
    y = np.arange(100.0)
    assert weaknesses(truth_of("regression", y, "mae"), y, pd.DataFrame({"x": y}))["target"] == []


def test_the_ranking_error_of_raw_scores_is_what_the_auc_lacks(random):
    y = random.integers(0, 2, ROWS)
    scores = y + random.normal(size=ROWS)
    _, losses = row_losses(get_metric("roc_auc"), y, scores, scores)
    assert losses.mean() == pytest.approx(1 - roc_auc_score(y, scores))


@pytest.mark.parametrize("metric", METRICS.values(), ids=list(METRICS))
def test_every_metric_shares_out_its_whole_loss(metric, random):
    for task in metric.tasks:
        y = random.random(300) if task == "regression" else random.integers(0, 2 + (task == "multiclass"), 300)
        predictions = random.dirichlet([1, 1, 1], 300) if task == "multiclass" else random.random(300)
        found = weaknesses(truth_of(task, y, metric.name), predictions)
        json.dumps(found, allow_nan=False)
        assert sum(spot["loss_share"] for spot in found["target"]) == pytest.approx(1)
