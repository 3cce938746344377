"""Honest but unusual members pass, and the fault that each resembles is still held."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor

import foldstack
from foldstack_stacking.screen import screen_members, screen_newcomer
from foldstack_stacking.truth import HiddenLabels, Predictions, Truth
from tests.stacking.cases import crossed
from tests.stacking.test_screen import World

ROWS = 2_000
SHUFFLED, BLOCKS = np.arange(ROWS) % 5, np.arange(ROWS) * 5 // ROWS


def regression(y, folds=SHUFFLED, **more):
    return Truth("regression", "rmse", y, folds[:, None], **more)


def held(truth, members, **evidence):
    """The codes of those held at a refit or, one by one, as newcomers."""
    verdicts = list(screen_members(truth, members, **evidence).items())
    for name, member in members.items():
        others = {other: m for other, m in members.items() if other != name}
        verdicts.append((name, screen_newcomer(truth, member, others, **evidence)))
    return {name: verdict.problems[0].code for name, verdict in verdicts if verdict.held}


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.sampled_from([(-0.4, 1), (-0.8, 1), (0.9, -0.5)]), st.integers(0, 999))
def test_models_of_columns_that_partly_cancel_each_other_are_accepted(shape, seed):
    (correlation, second_slope), random = shape, np.random.default_rng(seed)
    x, x_test = random.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], (2, ROWS))
    truth = regression(x @ [1, second_slope] + 0.5 * random.normal(size=ROWS))
    views = {"first": (Ridge(), [0]), "second": (Ridge(), [1]), "tree": (DecisionTreeRegressor(max_depth=4), [0])}
    members = {name: crossed(model, truth, x[:, view], x_test[:, view]) for name, (model, view) in views.items()}
    assert held(truth, members) == {}


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("teammates", [0, 3])
def test_a_calm_period_is_no_leak_though_a_leak_in_that_period_is(ordered, teammates):
    random = np.random.default_rng(0)
    signal, noise = random.normal(size=(2, ROWS))
    members = {f"m{at}": Predictions(signal + 0.3 * at * random.normal(size=ROWS)) for at in range(teammates + 1)}
    calm = regression(signal + noise * np.where(BLOCKS == 4, 0.15, 1), BLOCKS, ordered=ordered)
    assert held(calm, members) == {}
    members["m0"] = Predictions(signal + noise * np.where(BLOCKS == 4, 0.85, 0))
    assert held(replace(calm, y=signal + noise), members) == {"m0": "leak_in_one_fold"}


def test_the_only_model_that_learnt_a_late_trend_is_accepted():
    random = np.random.default_rng(0)
    signal, late, noise = random.normal(size=(3, ROWS))
    late *= BLOCKS == 4
    truth = regression(signal + 2 * late + noise * np.array([1.3, 1, 0.7, 1.3, 0.7])[BLOCKS], BLOCKS, ordered=True)
    members = {f"m{at}": Predictions(signal + 0.3 * random.normal(size=ROWS)) for at in range(3)}
    assert held(truth, members | {"learnt": Predictions(signal + 2 * late + 0.1 * random.normal(size=ROWS))}) == {}


@pytest.mark.parametrize("seed", range(5))
def test_near_perfect_models_that_miss_the_same_row_are_accepted(seed):
    random = np.random.default_rng(seed)
    side = random.choice([-1, 1], (2, 270))
    y = (side[0] > 0).astype(int)
    y[seed] = 1 - y[seed]
    truth = Truth("binary", "log_loss", y, np.arange(270)[:, None] % 5, 2)
    x, x_test = 3 * side[..., None] + random.normal(size=(2, 270, 2))
    models = {"tree": DecisionTreeRegressor(max_depth=1), "knn": KNeighborsRegressor(15), "ridge": Ridge()}
    fitted = {name: crossed(model, truth, x, x_test) for name, model in models.items()}
    assert held(truth, {name: Predictions(m.oof.clip(0, 1), m.test.clip(0, 1)) for name, m in fitted.items()}) == {}


@pytest.mark.parametrize("in_test", [np.nan, 0.0, 50.0], ids=["empty", "constant", "shifted"])
def test_a_telling_feature_that_is_useless_in_the_test_rows_holds_only_a_shuffled_file(in_test):
    world = World("binary", rows=500)
    features, test_features = (pd.DataFrame({"other": world.random.normal(size=500)}) for _ in range(2))
    features["told"], test_features["told"] = world.truth.y, in_test
    members = world.crowd(3)
    members["shuffled"] = Predictions(world.honest().oof, members["m0"].test[::-1])
    oof, test = ({name: getattr(member, side) for name, member in members.items()} for side in ("oof", "test"))
    given = {"test": test, "features": features, "test_features": test_features}
    with pytest.warns(UserWarning, match="shuffled"):
        result = foldstack.stack(oof, world.truth.y, world.truth.folds, task="binary", effort="quick", **given)
    assert result.held == ["shuffled"]


def test_private_features_pass_a_full_crowd_and_a_row_among_its_own_neighbours_does_not():
    random = np.random.default_rng(0)
    x, x_test = random.normal(size=(2, ROWS, 7))
    shared, private = (np.array([side[:, :6].sum(axis=1), 0.5 * side[:, 6]]) for side in (x, x_test))
    signal, own = np.stack([shared, private], axis=1)
    truth = regression(signal[0] + own[0] + random.normal(size=ROWS))
    crowd = {f"m{at}": Predictions(*(signal + 0.3 * random.normal(size=signal.shape))) for at in range(18)}
    for noise in (0.2, 0.7):  # the best of all, and no better than the rest
        member = Predictions(*(signal + own + noise * random.normal(size=signal.shape)))
        assert not screen_newcomer(truth, member, crowd).held
    fitted = KNeighborsRegressor(5).fit(x[:, :6], truth.y)
    assert screen_newcomer(truth, Predictions(fitted.predict(x[:, :6]), fitted.predict(x_test[:, :6])), crowd).held


def test_clipped_probabilities_are_not_taken_for_a_floor():
    world = World("binary", strength=4)
    crowd = world.crowd(16, signal=0.8 * world.signal + 2 * world.random.normal(size=world.signal.shape))
    best = world.honest(0.1)
    assert world.held(crowd | {"clipped": Predictions(best.oof.clip(0.15, 0.85), best.test.clip(0.15, 0.85))}) == {}


@pytest.mark.parametrize(("low", "high"), [(0, 15), (0, 50), (0, 200), (100, 110)])
def test_a_model_that_alone_extrapolates_is_accepted(low, high):
    random = np.random.default_rng(0)
    x, x_test = random.uniform(0, 10, (ROWS, 1)), random.uniform(low, high, (ROWS, 1))
    truth = regression(3 * x[:, 0] + random.normal(size=ROWS))
    models = {"ridge": Ridge(), "tree": DecisionTreeRegressor(max_depth=5), "knn": KNeighborsRegressor(30)}
    members = {name: crossed(model, truth, x, x_test) for name, model in models.items()}
    assert not any(verdict.held for verdict in screen_members(truth, members).values())
    if high <= 50:  # further out, five times a tree lies between the trees and the truth
        summed = Predictions(members["knn"].oof, 5 * members["knn"].test)
        assert screen_newcomer(truth, summed, members).held


@pytest.mark.parametrize("change", ["noisier", "lost a feature"])
def test_public_rows_that_are_harder_for_everyone_hold_nobody(change):
    world = World("regression", strength=4)
    members = {f"m{noise}": world.honest(noise) for noise in (0.1, 2, 3)}
    labels = world.public.y + 8 * world.random.normal(size=world.rows)
    if change == "lost a feature":
        labels = 0.3 * world.public.y + 4 * world.random.normal(size=world.rows)
    assert held(world.truth, members, public=HiddenLabels(world.public.rows, labels)) == {}


def test_an_upper_quantile_is_not_taken_for_another_scale():
    world = World("regression", strength=0.5)
    world.truth = replace(world.truth, y=world.signal[0] + 0.5 * world.random.normal(size=world.rows))
    assert world.codes(Predictions(*(world.signal + 1.2)), {}) == []


def test_a_built_in_model_is_held_only_through_a_held_parent():
    world = World("binary")
    members = world.crowd() | {"leak": world.leak(), "built in": world.leak()}
    assert not screen_newcomer(world.truth, members["built in"], world.crowd(), built_in=True).held
    assert world.held(members, built_in=["built in"]) == {"leak": "suspected_leak"}
    assert world.held(members, built_in=["built in"], parents={"built in": ["leak"]})["built in"] == "held_parent"


@pytest.mark.parametrize("task", ["regression", "binary"])
@pytest.mark.parametrize("error", [np.positive, np.abs, np.square])
def test_another_members_errors_are_held(task, error):
    world = World(task)
    members = {name: Predictions(member.oof) for name, member in world.crowd(3).items()}
    members["errors"] = Predictions(error(world.truth.y - members["m1"].oof))
    assert world.held(members) == {"errors": "derived_from_label"}
