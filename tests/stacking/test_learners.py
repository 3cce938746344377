import numpy as np
import pytest
from scipy.optimize import nnls
from sklearn.base import clone
from sklearn.linear_model import LinearRegression, LogisticRegression

from foldstack_stacking import storage
from foldstack_stacking.learners.registry import LEARNERS
from foldstack_stacking.metrics import get_metric
from tests.stacking.cases import make_case

EVERY_LEARNER = [(name, task) for name, learner in LEARNERS.items() for task in learner.tasks]


def table(members):
    return np.stack(list(members.values()), axis=1)


@pytest.mark.parametrize(("name", "task"), EVERY_LEARNER)
def test_a_learner_is_useful_repeatable_and_storable(name, task):
    case = make_case(task, rows=300)
    oof, test = table(case.oof), table(case.test)
    oof.flags.writeable = False
    learner = LEARNERS[name](task).fit(oof, case.y)
    predictions = learner.predict(test)
    assert predictions.shape == case.test["m0"].shape
    if task == "multiclass":
        np.testing.assert_allclose(predictions.sum(axis=1), 1)
    metric = "accuracy" if "vote" in name else None
    assert case.loss(predictions, metric) <= max(case.loss(values, metric) for values in case.test.values())
    np.testing.assert_array_equal(clone(learner).fit(oof, case.y).predict(test), predictions)
    np.testing.assert_array_equal(storage.load(storage.dump(learner)).predict(test), predictions)


@pytest.mark.parametrize(("name", "task"), EVERY_LEARNER)
def test_identical_true_members_blend_to_about_themselves(name, task):
    case = make_case(task, members=3, noise=0)
    predictions = LEARNERS[name](task).fit(table(case.oof), case.y).predict(table(case.test))
    metric = "accuracy" if "vote" in name else None
    assert case.loss(predictions, metric) == pytest.approx(case.best_single_loss(metric), rel=0.08)


@pytest.mark.parametrize(
    ("name", "expected"), [("mean", 7 / 3), ("median", 2), ("geometric_mean", 2), ("best_single", 4)]
)
def test_plain_blends_give_their_known_answers(name, expected):
    oof = np.outer(np.arange(1, 11), [1, 2, 4])
    assert LEARNERS[name]().fit(oof, oof[:, 2]).predict([[1, 2, 4]]) == pytest.approx([expected])


def test_a_majority_outvotes_one_confident_member():
    oof = np.array([[0.6, 0.6, 0.0], [0.4, 0.4, 1.0]])
    assert (LEARNERS["majority_vote"]("binary").fit(oof, [1, 0]).predict(oof) > 0.5).tolist() == [True, False]


def test_the_rank_mean_ignores_a_members_scale():
    case = make_case("regression", members=2)
    plain, stretched = table(case.oof), table(case.oof) * [1, 1000]
    orders = [LEARNERS["rank_mean"]().fit(oof, case.y).predict(oof).argsort().argsort() for oof in (plain, stretched)]
    assert np.abs(orders[0] - orders[1]).max() <= 2


def test_linear_learners_find_the_reference_weights_on_ample_rows():
    random = np.random.default_rng(0)
    x = random.normal(size=(20_000, 3))
    margin = x @ [1.0, 0.5, -0.4]
    y, hit = margin + random.normal(size=len(x)), margin + random.logistic(size=len(x)) > 0
    assert LEARNERS["linear"]().fit(x, y).weights_ == pytest.approx(LinearRegression().fit(x, y).coef_, abs=1e-3)
    assert LEARNERS["nnls"]().fit(x, y).weights_ == pytest.approx(nnls(x, y)[0], abs=1e-3)
    logistic = LEARNERS["linear"]("binary").fit(1 / (1 + np.exp(-x)), hit)
    assert logistic.weights_ == pytest.approx(LogisticRegression(C=1e6).fit(x, hit).coef_[0], abs=5e-3)


@pytest.mark.parametrize(
    ("task", "metric"),
    [("regression", "rmse"), ("regression", "mae"), ("binary", "roc_auc"), ("multiclass", "log_loss")],
)
def test_hill_climbing_matches_a_plain_greedy_search(task, metric):
    case = make_case(task, members=6)
    members, loss, chosen, best = list(case.oof.values()), get_metric(metric).loss, [], np.inf
    for _ in range(25):
        chosen.append(min(members, key=lambda member: loss(case.y, np.mean([*chosen, member], axis=0))))
        best = min(best, loss(case.y, np.mean(chosen, axis=0)))
    climbed = LEARNERS["hill_climbing"](task, metric).fit(table(case.oof), case.y).predict(table(case.oof))
    assert loss(case.y, climbed) == pytest.approx(best, rel=1e-4)


@pytest.mark.parametrize("name", ["boosted_trees", "extra_trees", "neural_network"])
def test_a_learner_finds_what_the_members_missed_in_the_features(name):
    case = make_case("regression", rows=1500)
    features = np.random.default_rng(1).normal(size=(2, 1500, 2))
    case.y, case.y_test = case.y + 3 * (features[0, :, 0] > 0), case.y_test + 3 * (features[1, :, 0] > 0)
    features[:, ::7, 1] = np.nan
    learned = LEARNERS[name]().fit(table(case.oof), case.y, features[0]).predict(table(case.test), features[1])
    assert case.loss(learned) < 0.8 * case.loss(
        LEARNERS["linear"]().fit(table(case.oof), case.y).predict(table(case.test))
    )
