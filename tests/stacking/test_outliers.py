"""Absurd values are replaced and counted, and right ones are left alone."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foldstack_stacking.engine import stack
from foldstack_stacking.metrics import get_metric
from foldstack_stacking.model import FittedStack
from foldstack_stacking.objectives import sigmoid
from foldstack_stacking.report.words import replaced_sentence
from tests.stacking.cases import TASKS, Case, make_case

ROWS = 1500
FEATURES = {
    "drift": lambda random: (random.uniform(0, 10, ROWS), random.uniform(0, 15, ROWS)),
    "far drift": lambda random: (random.uniform(0, 10, ROWS), random.uniform(0, 200, ROWS)),
    "jump": lambda random: (random.uniform(0, 10, ROWS), random.uniform(100, 110, ROWS)),
    "lognormal": lambda random: random.lognormal(sigma=1.5, size=(2, ROWS)),
    "student": lambda random: random.standard_t(2, size=(2, ROWS)),
}


def extrapolating(features, others, seed=0, task="regression"):
    """The linear member is right everywhere. The others, like trees, stop at the edge of what they saw."""
    random = np.random.default_rng(seed)
    sides = FEATURES[features](random)
    edges = np.quantile(sides[0], [0.005, 0.995])
    link = sigmoid if task == "binary" else lambda margin: 3 * margin
    oof, test = (
        {"linear": link(x)}
        | {f"tree{at}": link(x.clip(*edges) + 0.2 * random.normal(size=ROWS)) for at in range(others)}
        for x in sides
    )
    labels = [random.random(ROWS) < link(x) if task == "binary" else link(x) + random.normal(size=ROWS) for x in sides]
    return Case(task, oof, test, *labels, np.arange(ROWS) % 5)


@pytest.mark.parametrize("features", FEATURES)
@pytest.mark.parametrize("others", [0, 1, 2, 5])
def test_a_member_that_alone_extrapolates_rightly_is_left_alone(features, others):
    for seed, ordered in enumerate([False, False, True]):
        case = extrapolating(features, others, seed)
        result = case.stack(learners=["best_single"], ordered=ordered)
        assert result.replaced == {}
        np.testing.assert_array_equal(result.test_predictions, case.test["linear"])


def test_lucky_weights_do_not_drag_a_stack_from_the_member_that_extrapolates():
    mixed = 0
    for seed in range(12):
        case = extrapolating("drift", 3, seed)
        result = case.stack()
        mixed += abs(result.weights["linear"] - 1) > 0.1
        assert case.loss(result.test_predictions) < 1.1 * case.loss(case.test["linear"])
    assert mixed


def test_a_classifier_that_alone_extrapolates_rightly_is_left_alone():
    assert extrapolating("student", 3, task="binary").stack().replaced == {}


def test_a_stored_stack_predicts_one_far_row_as_it_did_among_the_test_rows():
    case = extrapolating("far drift", 2)
    result, row = case.stack(), case.test["linear"].argmax()
    alone = {name: values[[row]] for name, values in case.test.items()}
    predicted, replaced = FittedStack.from_bytes(result.model.to_bytes()).predict_and_count(alone)
    assert (predicted, replaced) == (pytest.approx(result.test_predictions[[row]]), {})


def test_a_heavy_tail_is_no_excuse_on_a_row_that_the_others_find_ordinary():
    case = extrapolating("lognormal", 2)
    case.test["linear"][np.argsort(case.y_test)[ROWS // 2]] = 8 * case.y.max()
    assert case.stack().replaced == {"linear": {"oof": 0, "test": 1}}


def test_absurd_values_are_found_among_rightly_extrapolated_ones():
    case = extrapolating("drift", 2)
    case.test["linear"][np.flatnonzero(case.y_test < 25)[:4]] = [9999, -999, 1e12, 9999]
    result = case.stack(learners=["best_single"])
    assert result.replaced == {"linear": {"oof": 0, "test": 4}}
    assert case.loss(result.test_predictions) < 1.1


@pytest.mark.parametrize(
    ("task", "metric", "members", "wild"),
    [
        ("regression", "rmse", 2, 1e30),
        ("regression", "rmse", 2, 50),
        ("regression", "mae", 4, -1e9),
        ("regression", "rmsle", 4, 1e5),
        ("regression", "rmse", 4, 50),
        ("regression", "rmse", 4, -10),
        ("binary", "log_loss", 4, 1.0),
        ("binary", "roc_auc", 4, 1e6),
        ("multiclass", "log_loss", 4, [0, 0, 1]),
    ],
)
def test_a_few_absurd_test_values_are_counted_and_do_not_wreck_the_submission(task, metric, members, wild):
    case = make_case(task, members=members, noise=0.5)
    before = case.loss(case.stack(metric=metric).test_predictions)
    case.test["m1"][np.argsort(case.test["m0"].reshape(600, -1)[:, -1])[100:106]] = wild
    result = case.stack(metric=metric)
    assert case.loss(result.test_predictions) < 1.02 * before
    assert result.summary()["replaced"] == {"m1": {"oof": 0, "test": 6}}
    assert replaced_sentence(result.summary()) == "6 absurd values were replaced: 6 in the test predictions of m1."


@pytest.mark.parametrize("members", [1, 3])
def test_a_filler_is_absurd_however_many_rows_have_it(members):
    case = make_case("regression", members=members)
    case.test["m0"][:100] = -999
    result = case.stack()
    assert result.replaced == {"m0": {"oof": 0, "test": 100}}
    assert result.test_predictions.min() > 10


def test_a_member_whose_far_values_were_wrong_out_of_fold_gets_no_benefit_of_the_doubt():
    case, random = make_case("regression", rows=2000), np.random.default_rng(1)
    case.add("m1", lambda members: members["m1"] + 0.3 * random.standard_t(2, 2000).clip(-30, 30))
    case.test["m1"][case.y_test.argmax()] += 50
    assert case.stack().replaced == {"m1": {"oof": 0, "test": 1}}


def test_an_absurd_out_of_fold_value_is_counted_and_does_not_cost_a_member_its_weight():
    case = make_case("regression")
    case.oof["m1"][7] = 1e9
    result = case.stack()
    assert result.weights["m1"] > 0.15
    assert result.replaced == {"m1": {"oof": 1, "test": 0}}


@pytest.mark.parametrize("scale", [0.1, 3])
def test_scores_beyond_those_seen_out_of_fold_keep_their_order(scale):
    random = np.random.default_rng(0)
    x, new = random.normal(size=1000), np.linspace(-20, 20, 200)
    y, oof, test = x + random.normal(size=1000) > 0, {"a": 0.5 + scale * x}, {"a": 0.5 + scale * new}
    result = stack(oof, y, np.arange(1000) % 5, task="binary", metric="roc_auc", test=test, screen=False)
    assert get_metric("roc_auc").score(new > 15, result.test_predictions) == 1


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.sampled_from(TASKS), st.integers(1, 7), st.sampled_from([100, 500]), st.integers(0, 99))
def test_ordinary_members_are_never_touched(task, members, rows, seed):
    assert make_case(task, rows, members, seed=seed).stack().replaced == {}


@pytest.mark.parametrize("task", TASKS)
def test_a_stack_stored_in_format_1_predicts_as_it_did(task):
    folder, case = Path(__file__).parent / "stored", make_case(task, rows=200)
    model = FittedStack.from_bytes((folder / f"format_1_{task}.npz").read_bytes())
    expected = np.load(folder / "format_1_predictions.npz")[task]
    np.testing.assert_allclose(model.predict(case.test), expected, rtol=1e-5)
    np.testing.assert_allclose(FittedStack.from_bytes(model.to_bytes()).predict(case.test), expected, rtol=1e-5)


def test_a_stack_stored_in_format_1_tells_extrapolation_from_absurd_values():
    model = FittedStack.from_bytes((Path(__file__).parent / "stored/format_1_regression.npz").read_bytes())
    test = make_case("regression", rows=200).test
    test["m0"][:60] += np.linspace(0, 40, 60)
    test["m1"][100] = 1e6
    assert model.predict_and_count(test)[1] == {"m1": 1}
