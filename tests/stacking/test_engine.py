import io
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foldstack_stacking.engine import stack
from foldstack_stacking.metrics import METRICS, get_metric
from foldstack_stacking.model import FittedStack
from foldstack_stacking.objectives import sigmoid
from foldstack_stacking.problems import Refusal
from tests.stacking.cases import TASKS, make_case


@pytest.mark.parametrize(("metric", "task"), [(m.name, task) for m in METRICS.values() for task in m.tasks])
def test_every_metric_gains_and_the_downloads_reproduce_its_score(metric, task):
    case = make_case(task, rows=1500, noise=2)
    result = case.stack(metric=metric)
    assert case.loss(result.test_decisions, metric) < case.best_single_loss(metric)
    assert result.cv_score == get_metric(metric).score(case.y, result.oof_decisions)
    summary = json.loads(json.dumps(result.summary(), allow_nan=False))
    assert summary["gain_interval"][0] < summary["gain"] < summary["gain_interval"][1]
    assert len(summary["fold_scores"]) == 5


@pytest.mark.parametrize("task", TASKS)
def test_full_is_repeatable_never_worse_than_quick_and_survives_storage(task):
    case = make_case(task, rows=300)
    result = case.stack(effort="full")
    assert result.cv_score <= case.stack().cv_score
    np.testing.assert_array_equal(case.stack(effort="full").test_predictions, result.test_predictions)
    stored = FittedStack.from_bytes(result.model.to_bytes())
    np.testing.assert_array_equal(stored.predict(case.test), result.test_predictions)
    with np.load(io.BytesIO(stored.to_bytes()), allow_pickle=False) as archive:
        assert all(archive[key].dtype != object for key in archive)


def test_features_are_passed_through_all_some_or_none():
    case, random = make_case("regression"), np.random.default_rng(1)
    frames = [pd.DataFrame({"shop": random.choice(["a", "b"], 600), "size": random.random(600)}) for _ in range(2)]
    case.y, case.y_test = (
        y + 3 * (frame["shop"] == "a").to_numpy() for y, frame in zip((case.y, case.y_test), frames, strict=True)
    )
    given = {"features": frames[0], "test_features": frames[1], "learners": ["linear", "boosted_trees"]}
    every, some, none = (case.stack(passthrough=columns, **given) for columns in ("all", ["size"], "none"))
    assert (every.summary()["passthrough"], none.summary()["passthrough"]) == (["shop", "size"], [])
    assert case.loss(every.test_predictions) < 0.6 * min(case.loss(other.test_predictions) for other in (some, none))
    stored = FittedStack.from_bytes(every.model.to_bytes())
    np.testing.assert_array_equal(stored.predict(case.test, frames[1]), every.test_predictions)
    with pytest.raises(Refusal, match="shop"):
        stored.predict(case.test)


@pytest.mark.parametrize("ordered", [False, True])
def test_levels_and_learners_are_parameters(ordered):
    case = make_case("binary", noise=2)
    result = case.stack(learners=["median", "adaptive", "linear"], levels=3, ordered=ordered)
    assert [[entry["name"] for entry in level] for level in result.summary()["levels"]] == [
        ["median", "adaptive", "linear"]
    ] * 2
    assert case.loss(result.test_predictions) < case.best_single_loss()


@pytest.mark.parametrize(("task", "metric"), [("regression", "rmse"), ("binary", "roc_auc"), ("binary", "accuracy")])
def test_pure_noise_shows_no_gain_over_the_constant(task, metric):
    shown = 0
    for seed in range(4):
        random = np.random.default_rng(seed)
        y = random.normal(size=500) if task == "regression" else random.integers(2, size=500)
        noise = {f"m{index}": sigmoid(random.normal(size=500)) for index in range(50)}
        result = stack(noise, y, np.arange(500) % 5, task=task, metric=metric, effort="quick", screen=False)
        shown += result.summary()["gain_over_constant_interval"][0] > 0
    assert shown <= 1


def test_interval_over_the_constant_is_as_wide_as_the_gain_strays_from_zero_on_noise():
    gains, margins = [], []
    for seed in range(60):
        random = np.random.default_rng(seed)
        y, noise = random.integers(2, size=300), {f"m{at}": sigmoid(random.normal(size=300)) for at in range(30)}
        result = stack(noise, y, np.arange(300) % 5, task="binary", metric="roc_auc", effort="quick", screen=False)
        summary = result.summary()
        gains.append(summary["gain_over_constant"])
        margins.append(np.ptp(summary["gain_over_constant_interval"]) / 2)
    assert 1.96 * np.sqrt(np.mean(np.square(gains))) == pytest.approx(np.mean(margins), rel=0.2)


def test_where_stacking_cannot_gain_the_simpler_blend_is_published_and_said():
    case = make_case("regression")
    case.oof["truth"], case.test["truth"] = case.y, case.y_test
    result = case.stack()
    assert "simpler" in result.explanation
    assert result.weights["truth"] == 1
    np.testing.assert_array_equal(result.test_predictions, case.y_test)


def test_the_threshold_is_tuned_for_a_rare_class():
    random = np.random.default_rng(0)
    p = sigmoid(random.normal(size=6000) - 3)
    y = random.random(6000) < p
    result = stack(
        {"a": p[:3000]}, y[:3000], np.arange(3000) % 5, task="binary", metric="f1", test={"a": p[3000:]}, screen=False
    )
    f1 = get_metric("f1").score
    assert f1(y[3000:], result.test_decisions) > f1(y[3000:], p[3000:]) + 0.1
    np.testing.assert_array_equal(result.test_predictions, p[3000:])


@pytest.mark.parametrize("metric", ["mae", "rmsle"])
def test_the_objective_follows_the_metric_on_a_skewed_target(metric):
    case = make_case("regression", rows=2000)
    skew = np.random.default_rng(1).lognormal(sigma=1.2, size=(2, 2000))
    case.y, case.y_test = case.y * skew[0], case.y_test * skew[1]
    own, squared = (case.stack(metric=name).test_predictions for name in (metric, "rmse"))
    assert case.loss(own, metric) < 0.92 * case.loss(squared, metric)


def test_lists_series_text_labels_and_two_columns_give_the_same_stack():
    case = make_case("binary")
    a, b, c, d = case.oof.values()
    oof = {"m0": a.tolist(), "m1": pd.Series(b), "m2": c[:, None], "m3": np.column_stack([1 - d, d])}
    y = pd.Series(np.where(case.y, "yes", "no"))
    result = stack(oof, y, case.folds.tolist(), task="binary", test=pd.DataFrame(case.test), effort="quick")
    assert (result.classes, result.held) == (["no", "yes"], [])
    np.testing.assert_array_equal(result.test_predictions, case.stack().test_predictions)


def test_a_member_that_the_screen_holds_stays_out_of_the_stack():
    case = make_case("regression", rows=2000, members=6)
    case.test["m5"] = case.test["m5"][::-1]
    result = case.stack(screen=True)
    assert result.held == list(result.held_because) == ["m5"]
    assert "m5" not in result.weights


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({"oof": {}}, "no_members"),
        ({"oof": {"a": [0.5] * 3}}, "bad_shape"),
        ({"oof": {"a": [np.nan] * 10}}, "not_finite"),
        ({"oof": {"a": ["high"] * 10}}, "not_numbers"),
        ({"oof": {"a": np.arange(10)}}, "logits"),
        ({"oof": {"a": [0, 1] * 5}}, "hard_labels"),
        ({"test": {"a": [20, 80]}}, "percentages"),
        ({"oof": {1: [0.5] * 10, "1": [0.4] * 10}}, "repeated_names"),
        ({"test": {"b": [0.5]}}, "unpaired_members"),
        ({"y": np.arange(10)}, "bad_class_count"),
        ({"y": [None, "a"] * 5}, "missing_values"),
        ({"folds": [0.5] * 10}, "bad_folds"),
        ({"folds": [-1] * 10}, "no_scored_rows"),
        ({"task": "ranking"}, "unknown_task"),
        ({"effort": "most"}, "unknown_effort"),
        ({"learners": ["oracle"]}, "unknown_learner"),
        ({"levels": 9}, "bad_levels"),
        ({"features": np.zeros((10, 1)), "test": {"a": [0.5]}}, "features_needed"),
    ],
)
def test_bad_input_is_refused_by_name(change, code):
    good = {"oof": {"a": [0.2, 0.8] * 5}, "y": [0, 1] * 5, "folds": np.arange(10) % 5, "task": "binary"}
    with pytest.raises(Refusal) as caught:
        stack(**good | change)
    assert caught.value.problems[0].code == code


def test_damaged_bytes_are_refused():
    with pytest.raises(Refusal, match="damaged"):
        FittedStack.from_bytes(make_case("binary").stack().model.to_bytes()[:200])


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    metric=st.sampled_from(sorted(METRICS)),
    rows=st.integers(3, 60),
    members=st.integers(1, 6),
    n_folds=st.integers(1, 12),
    ordered=st.booleans(),
    noise=st.sampled_from([0, 1e-9, 1, 50]),
)
def test_any_small_problem_gives_a_finite_stack(metric, rows, members, n_folds, ordered, noise):
    tasks = METRICS[metric].tasks
    case = make_case(tasks[rows % len(tasks)], rows, members, noise=noise)
    case.y[:3] = [0, 1, 2 if case.task == "multiclass" else 1]
    case.folds = np.arange(rows) % n_folds
    result = case.stack(metric=metric, ordered=ordered)
    assert np.isfinite(result.test_predictions).all()
    assert min(result.contributions.values()) >= 0
    json.dumps(result.summary(), allow_nan=False)
