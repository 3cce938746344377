import warnings

import numpy as np
import pytest

from foldstack_stacking.folds import make_folds
from foldstack_stacking.metrics import get_metric
from foldstack_stacking.threads import fit_in_threads
from tests.stacking.cases import TASKS, make_case

every_task = pytest.mark.parametrize("task", TASKS)


@every_task
@pytest.mark.parametrize("members", [1, 3])
def test_one_member_or_identical_ones_are_published_unchanged(task, members):
    case = make_case(task, members=members, noise=0)
    result = case.stack(effort="full")
    np.testing.assert_array_equal(result.test_predictions, case.test["m0"])
    assert result.cv_score == result.summary()["baselines"]["best_single"]
    assert (result.contributions["m0"], result.weights["m0"]) == (1, 1)
    assert "only one" in result.explanation


@every_task
def test_a_constant_member_earns_nothing_and_does_no_harm(task):
    case = make_case(task)
    before = case.loss(case.stack().test_predictions)
    case.add("flat", lambda members: np.full(members["m0"].shape, 1 / 3))
    result = case.stack()
    assert result.contributions["flat"] < 1e-3
    assert case.loss(result.test_predictions) < 1.02 * before


@every_task
def test_constant_members_alone_give_the_constant(task):
    case = make_case(task, rows=200, members=2)
    for name, value in (("m0", 1 / 3), ("m1", 1 / 3 + 1e-3)):
        case.add(name, lambda members, value=value: np.full(members["m0"].shape, value))
    assert np.ptp(case.stack(effort="full").test_predictions, axis=0).max() < 1e-6


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-12, 0), (1e12, 0), (1, 1e8)])
def test_members_that_correlate_at_0_999_are_told_apart_on_any_scale(scale, shift):
    case = make_case("regression", members=9, noise=0.05)
    case.y, case.y_test = (part.pop("m8") * scale + shift for part in (case.oof, case.test))
    for name in list(case.oof):
        case.add(name, lambda members, name=name: members[name] * scale + shift)
    assert case.loss(case.stack().test_predictions) < 0.82 * case.best_single_loss()


@every_task
def test_more_members_than_rows_still_beats_the_best_one(task):
    case = make_case(task, rows=60, members=120, noise=3)
    typical = np.median([case.loss(values) for values in case.test.values()])
    assert case.loss(case.stack().test_predictions) < 0.75 * typical


def test_a_hundred_classes_some_missing_from_folds():
    case = make_case("multiclass", rows=300, members=3, classes=100)
    assert len(np.unique(case.y[case.folds > 0])) < len(np.unique(case.y)) < 100
    result = case.stack(effort="full")
    np.testing.assert_allclose(result.test_predictions.sum(axis=1), 1)
    assert case.loss(result.test_predictions) < case.best_single_loss()


def test_raw_scores_stack_as_well_as_probabilities():
    case = make_case("binary", rows=2000, noise=2)
    before = case.loss(case.stack(metric="roc_auc").test_predictions, "roc_auc")
    case.add("m0", lambda members: np.log(members["m0"] / (1 - members["m0"])))
    case.add("m1", lambda members: 1000 * members["m1"] / (1 - members["m1"]))
    predictions = case.stack(metric="roc_auc").test_predictions
    assert case.loss(predictions, "roc_auc") < 1.03 * before
    assert 0 <= predictions.min() < predictions.max() <= 1


def test_members_that_agree_on_an_unseen_range_are_followed():
    case = make_case("regression")
    case.test = {name: values + 500 for name, values in case.test.items()}
    assert case.stack().test_predictions.min() > 450


@pytest.mark.parametrize(
    "scheme",
    [
        {"scheme": "shuffled", "repeats": 2},
        {"scheme": "shuffled", "n_folds": 30},
        {"scheme": "grouped"},
        {"scheme": "time"},
        {"scheme": "holdout"},
    ],
)
def test_every_fold_scheme_stacks_and_compares_on_the_same_rows(scheme):
    case, groups = make_case("regression", rows=1000), np.arange(1000) // 10
    case.folds = make_folds(case.y, case.task, groups=groups, **scheme)
    for values in case.oof.values():
        values[case.folds[:, 0] < 0] = np.nan
    ordered = scheme["scheme"] == "time"
    result = case.stack(groups=groups, ordered=ordered)
    rows, rmse = np.isfinite(result.oof_predictions), get_metric("rmse").score
    np.testing.assert_array_equal(rows, case.folds[:, 0] >= ordered)
    assert result.cv_score == rmse(case.y[rows], result.oof_predictions[rows])
    assert result.summary()["baselines"]["best_single"] == min(rmse(case.y[rows], p[rows]) for p in case.oof.values())
    assert case.loss(result.test_predictions) < case.best_single_loss()


@pytest.mark.parametrize("holdout", [False, True])
def test_in_time_order_later_labels_never_reach_earlier_predictions(holdout):
    case, times = make_case("binary", rows=360), np.arange(360)
    case.folds = np.zeros(360, int) if holdout else times // 60 - 1
    options = {"ordered": not holdout, "times": times, "learners": ["hill_climbing", "linear", "adaptive"], "levels": 3}
    before = case.stack(**options).oof_predictions
    case.y[300:] = 1 - case.y[300:]
    np.testing.assert_array_equal(case.stack(**options).oof_predictions, before)
    assert np.isfinite(before[120:]).all()


def test_a_holdout_of_one_group_gets_the_plain_mean():
    case = make_case("regression")
    case.folds = np.zeros(600, int)
    result = case.stack(groups=case.folds)
    np.testing.assert_allclose(result.test_predictions, np.mean(list(case.test.values()), axis=0))
    assert "cannot be split" in result.explanation


def test_fits_in_threads_leave_the_callers_warning_filters_and_pass_on_real_warnings():
    def fit(_):
        warnings.resetwarnings()
        warnings.warn("`sklearn.utils.parallel.delayed` should be used with Parallel", stacklevel=1)
        warnings.warn("It did not converge", stacklevel=1)

    with pytest.warns(UserWarning) as caught:
        filters = list(warnings.filters)
        fit_in_threads(fit, range(2))
        assert warnings.filters == filters
    assert {str(warning.message) for warning in caught} == {"It did not converge"}
