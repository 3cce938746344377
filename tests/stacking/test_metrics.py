import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics as sk

from foldstack_stacking.comparison import paired_difference
from foldstack_stacking.metrics import METRICS, get_metric
from foldstack_stacking.problems import Refusal
from foldstack_stacking.scoring import score_oof
from foldstack_stacking.truth import Truth
from tests.stacking.cases import make_case


def labels(p):
    return (p > 0.5).astype(int) if p.ndim == 1 else p.argmax(axis=1)


def indicator(y, p):
    return y if p.ndim == 1 else np.eye(p.shape[1])[y]


REFERENCES = {
    "rmse": sk.root_mean_squared_error,
    "mse": sk.mean_squared_error,
    "mae": sk.mean_absolute_error,
    "rmsle": sk.root_mean_squared_log_error,
    "r2": sk.r2_score,
    "log_loss": sk.log_loss,
    "brier": sk.brier_score_loss,
    "roc_auc": lambda y, p: sk.roc_auc_score(y, p, multi_class="ovr"),
    "gini": lambda y, p: 2 * sk.roc_auc_score(y, p) - 1,
    "average_precision": lambda y, p: sk.average_precision_score(indicator(y, p), p),
    "accuracy": lambda y, p: sk.accuracy_score(y, labels(p)),
    "balanced_accuracy": lambda y, p: sk.balanced_accuracy_score(y, labels(p)),
    "f1": lambda y, p: sk.f1_score(y, labels(p), average="binary" if p.ndim == 1 else "macro"),
    "f1_macro": lambda y, p: sk.f1_score(y, labels(p), average="macro"),
    "mcc": lambda y, p: sk.matthews_corrcoef(y, labels(p)),
    "qwk": lambda y, p: sk.cohen_kappa_score(y, labels(p), weights="quadratic"),
}


@pytest.mark.parametrize(("name", "task"), [(name, task) for name in REFERENCES for task in METRICS[name].tasks])
@settings(max_examples=5, derandomize=True, deadline=None)
@given(seed=st.integers(0, 1000), votes=st.sampled_from([1, 5, 1000]))
def test_metric_equals_scikit_learn_with_ties_and_zeros(name, task, seed, votes):
    case = make_case(task, rows=80, members=1, seed=seed)
    p = case.oof["m0"]
    if task == "binary":
        p = np.round(p * votes) / votes
    elif task == "multiclass":
        p = np.random.default_rng(seed).multinomial(votes, p) / votes
    assert METRICS[name].score(case.y, p) == pytest.approx(REFERENCES[name](case.y, p), abs=1e-9)


def test_map_at_k_pays_the_reciprocal_place_of_the_true_class():
    p = np.tile([0.4, 0.3, 0.2, 0.1], (4, 1))
    assert get_metric("MAP@3").score(np.arange(4), p) == pytest.approx((1 + 1 / 2 + 1 / 3) / 4)
    assert get_metric("map@1").score(np.arange(4), p) == 0.25


def test_aliases_and_letter_case_find_the_metric():
    assert [get_metric(name).name for name in ("AUC", "Log Loss", "kappa")] == ["roc_auc", "log_loss", "qwk"]


@pytest.mark.parametrize(("name", "code"), [("best", "unknown_metric"), ("rmse", "metric_task_mismatch")])
def test_a_wrong_metric_is_refused_with_the_right_ones(name, code):
    with pytest.raises(Refusal, match="log_loss") as caught:
        get_metric(name, "binary")
    assert caught.value.problems[0].code == code


def test_scores_pool_the_scored_rows_and_skip_an_undefined_fold():
    truth = Truth("binary", "roc_auc", np.array([0, 0, 1, 1, 1]), np.array([[-1], [0], [0], [1], [1]]), 2)
    scores = score_oof(truth, np.array([np.nan, 0.4, 0.9, 0.1, 0.8]))
    assert (scores.overall, scores.per_fold, scores.spread) == (pytest.approx(2 / 3), [1.0, None], None)


@pytest.mark.parametrize("name", ["log_loss", "roc_auc", "f1"])
def test_the_paired_interval_is_as_wide_as_the_noise(name):
    cases = [make_case("binary", rows=400, members=2, seed=seed) for seed in range(100)]
    found = [paired_difference(METRICS[name], case.y, *case.oof.values()) for case in cases]
    assert sum(difference.within_noise for difference in found) >= 89
    half_width = np.mean([difference.high - difference.value for difference in found])
    assert half_width == pytest.approx(1.96 * np.std([difference.value for difference in found]), rel=0.25)


def test_repeating_rows_within_groups_does_not_narrow_the_interval():
    case = make_case("regression", rows=200, members=2)
    arrays = [case.y, *case.oof.values()]
    once = paired_difference(METRICS["rmse"], *arrays)
    repeated = paired_difference(METRICS["rmse"], *np.repeat(arrays, 9, axis=1), np.repeat(np.arange(200), 9))
    assert (repeated.low, repeated.high) == pytest.approx((once.low, once.high))
