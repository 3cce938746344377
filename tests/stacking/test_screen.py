from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, logit, softmax
from sklearn import datasets, ensemble, linear_model, neighbors, tree

from foldstack_stacking.folds import make_folds
from foldstack_stacking.metrics import DEFAULT_METRIC
from foldstack_stacking.screen import screen_members, screen_newcomer
from foldstack_stacking.screen.references import train_references
from foldstack_stacking.truth import TASKS, HiddenLabels, Predictions, Truth
from tests.stacking.cases import crossed
from tests.support.problems import Toy

every_task = pytest.mark.parametrize("task", TASKS)


@dataclass
class World:
    """Labels drawn from a known signal, and honest members that see it through noise."""

    task: str
    rows: int = 3_000
    n_classes: int = 4
    strength: float = 1.5
    offset: float = 0.0
    seed: int = 0

    def __post_init__(self):
        self.random = np.random.default_rng(self.seed)
        shape = (2, self.rows, self.n_classes) if self.task == "multiclass" else (2, self.rows)
        self.signal = self.strength * self.random.normal(size=shape) + self.offset
        if self.task == "multiclass":
            y = (self.signal + self.random.gumbel(size=shape)).argmax(axis=2)
        else:
            y = self.signal + self.random.logistic(size=shape)
            y = (y > 0).astype(int) if self.task == "binary" else y
        n_classes = {"regression": 0, "binary": 2, "multiclass": self.n_classes}[self.task]
        folds = self.random.permutation(self.rows)[:, None] % 5
        self.truth = Truth(self.task, DEFAULT_METRIC[self.task], y[0], folds, n_classes)
        self.public = HiddenLabels(np.arange(self.rows), y[1])
        self.target = np.eye(n_classes)[y[0]] if self.task == "multiclass" else y[0]

    def link(self, margin):
        if self.task == "multiclass":
            return softmax(margin, axis=1)
        return expit(margin) if self.task == "binary" else margin

    def honest(self, noise=0.5, signal=None):
        bias, per_fold = noise * self.random.normal(size=(2, *self.signal.shape))
        margin = (self.signal if signal is None else signal) + bias
        return Predictions(self.link(margin[0] + per_fold[0] / 2), self.link(margin[1] + per_fold[1] / 5))

    def crowd(self, size=6, **settings):
        return {f"m{i}": self.honest(**settings) for i in range(size)}

    def leak(self, share=0.6, rows=slice(None)):
        member = self.honest()
        member.oof[rows] += share * (self.target - member.oof)[rows]
        return member

    def held(self, members, **settings):
        verdicts = screen_members(self.truth, members, **settings)
        return {name: verdict.problems[0].code for name, verdict in verdicts.items() if verdict.held}

    def codes(self, newcomer, others, **settings):
        return [p.code for p in screen_newcomer(self.truth, newcomer, others, **settings).problems]


@every_task
@pytest.mark.parametrize("share", [0.3, 0.6, 1.0])
def test_a_leak_is_held_even_when_it_came_first(task, share):
    world = World(task)
    assert list(world.held({"leak": world.leak(share)} | world.crowd())) == ["leak"]


@every_task
def test_leaks_cannot_hide_behind_copies_or_each_other(task):
    world = World(task)
    first = world.leak()
    near = Predictions(0.99 * first.oof + 0.01 * world.honest().oof, first.test)
    leaks = {"first": first, "copy": first, "near": near, "other": world.leak(0.4), "exact": world.leak(1)}
    assert set(world.held(leaks | world.crowd())) == set(leaks)
    assert world.codes(near, {"first": first} | world.crowd()) == ["suspected_leak"]


@every_task
def test_a_leak_in_one_fold_is_named(task):
    world = World(task)
    leak = world.leak(rows=world.truth.folds[:, 0] == 2)
    assert world.codes(leak, world.crowd()) == ["leak_in_one_fold"]


def test_a_weak_models_leak_in_one_fold_is_found_though_it_adds_little_overall():
    world = World("regression")
    weak, fold = world.honest(noise=3), world.truth.folds[:, 0] == 0
    weak.oof[fold] += 0.5 * (world.target - weak.oof)[fold]
    assert world.held(world.crowd(16) | {"weak": weak}) == {"weak": "leak_in_one_fold"}


def test_a_row_among_its_own_neighbours_is_found_though_a_few_rows_were_crowded_out():
    world = World("binary")
    chance = world.link(world.signal)
    votes = world.random.binomial(4, chance[0]) + world.target
    votes[:3] = 5 * (1 - world.target[:3])
    member = Predictions(votes / 5, world.random.binomial(5, chance[1]) / 5)
    (problem,) = screen_newcomer(world.truth, member, world.crowd(16)).problems
    assert "less than 0.20" in problem.message


def test_a_leak_is_held_without_test_predictions():
    world = World("regression")
    members = world.crowd() | {"leak": world.leak()}
    assert world.held({name: Predictions(m.oof) for name, m in members.items()}) == {"leak": "suspected_leak"}


def test_a_leak_is_found_among_hundreds_of_members():
    world = World("binary", rows=1_000)
    crowd = world.crowd(300)
    assert world.codes(world.leak(), crowd) == ["suspected_leak"]
    assert list(world.held(crowd | {"leak": world.leak()})) == ["leak"]


@every_task
@pytest.mark.parametrize("size", [1, 3, 20])
def test_a_far_better_honest_model_is_accepted(task, size):
    world = World(task, strength=4)
    known = 0.5 * world.signal + 2 * world.random.normal(size=world.signal.shape)
    assert world.held(world.crowd(size, signal=known) | {"best": world.honest(0.1)}) == {}


@every_task
def test_a_model_with_its_own_source_of_information_is_accepted(task):
    world = World(task, strength=2)
    part = world.signal / 2 + world.random.normal(size=world.signal.shape)
    text = world.honest(0.2, signal=world.signal - part)
    assert world.held(world.crowd(20, signal=part) | {"text": text}) == {}


@pytest.mark.parametrize(
    "world",
    [
        World("binary", strength=60),
        World("binary", rows=20_000, offset=-6),
        World("multiclass", n_classes=100, strength=3),
    ],
    ids=["nearly separable", "rare positives", "100 classes"],
)
def test_unusual_labels_hold_the_leak_alone(world):
    crowd = world.crowd(noise=world.strength / 10)
    assert world.held(crowd, public=world.public) == {}
    assert list(world.held(crowd | {"leak": world.leak(1)})) == ["leak"]


@settings(derandomize=True, deadline=None, max_examples=100)
@given(
    st.sampled_from(TASKS),
    st.sampled_from([5, 30, 150, 1_000]),
    st.lists(st.sampled_from([0.05, 0.3, 1, 3]), min_size=1, max_size=20),
    st.integers(0, 999),
)
def test_honest_members_are_accepted_at_any_size(task, rows, noises, seed):
    world = World(task, rows, seed=seed)
    assert world.held({f"m{i}": world.honest(noise) for i, noise in enumerate(noises)}) == {}


@every_task
def test_noise_constants_and_a_few_wild_values_are_left_to_the_engine(task):
    world = World(task)
    noise = world.crowd(100, signal=0 * world.signal)
    assert world.held(noise) == {}
    wild = world.honest()
    wild.test[:5] = 1e9 if task == "regression" else wild.test[:5].round()[::-1]
    constant = Predictions(*(world.link(0 * side) for side in world.signal))
    assert world.held(world.crowd() | {"wild": wild, "constant": constant, "noise": noise["m0"]}) == {}


def test_raw_scores_and_hard_labels_are_judged_like_probabilities():
    world = World("binary")
    a, b, leak = world.honest(), world.honest(), world.leak()
    odd = {
        "scores": Predictions(100 * logit(a.oof), 100 * logit(a.test)),
        "labels": Predictions(b.oof.round(), b.test.round()),
        "leak": Predictions(logit(leak.oof), logit(leak.test)),
    }
    assert list(world.held(world.crowd() | odd)) == ["leak"]


def test_drift_under_time_ordered_folds_holds_nobody():
    world = World("regression")
    trend = np.linspace(0, 20, 2 * world.rows).reshape(2, -1)
    folds = np.arange(world.rows)[:, None] * 6 // world.rows - 1
    world.truth = replace(world.truth, y=world.truth.y + trend[0], folds=folds, ordered=True)
    members = world.crowd(signal=world.signal + trend.clip(max=10))
    members["extrapolates"] = world.honest(signal=world.signal + trend)
    for member in members.values():
        member.oof[folds[:, 0] < 0] = np.nan
    assert world.held(members) == {}


def test_a_holdout_is_screened_on_its_own_rows():
    world = World("binary")
    world.truth = replace(world.truth, folds=np.where(world.truth.folds == 0, 0, -1))
    members = world.crowd() | {"leak": world.leak()}
    for member in members.values():
        member.oof[~world.truth.scored] = np.nan
    assert list(world.held(members)) == ["leak"]


def test_public_rows_expose_a_leak_that_nothing_else_shows_and_are_not_quoted():
    world = World("regression")
    leak, crowd = world.leak(0.25), world.crowd(3)
    # Noise of the label's size makes the test side look just like the leaky one.
    leak = Predictions(leak.oof, leak.test + 0.5 * world.random.logistic(size=world.rows))
    assert world.codes(leak, crowd) == []
    half = HiddenLabels(world.public.rows[::2], world.public.y[::2])
    verdicts = [screen_newcomer(world.truth, leak, crowd, public=rows) for rows in (world.public, half)]
    assert verdicts[0].public == "held"
    assert verdicts[0] == verdicts[1]


def test_public_rows_clear_a_suspect_whose_lead_is_real():
    world = World("regression", strength=3)
    crowd = world.crowd(20, signal=world.signal + 0.9 * world.random.normal(size=world.signal.shape))
    # Noise on the test rows alone makes it stray there, as a model that counts each row among its neighbours does.
    better = world.honest(0.05)
    better.test[:] += 0.5 * world.random.normal(size=world.rows)
    assert world.codes(better, crowd) == ["suspected_leak"]
    verdict = screen_newcomer(world.truth, better, crowd, public=world.public)
    assert (verdict.held, verdict.public) == (False, "cleared")
    assert world.held(crowd | {"better": better}, trusted=["better"]) == {}
    assert world.held(crowd | {"better": better}, parents={"better": ["m0", "m1"]}) == {}


def test_a_member_built_on_a_leak_is_held_with_it():
    world = World("binary")
    members = world.crowd() | {"leak": world.leak(), "child": world.honest()}
    assert world.held(members, parents={"child": ["leak"]}) == {"leak": "suspected_leak", "child": "held_parent"}


@every_task
def test_chance_level_is_held_only_when_read_by_position(task):
    world = World(task)
    shuffled = Predictions(world.random.permutation(world.honest().oof))
    assert world.codes(shuffled, world.crowd(), by_position=True) == ["wrong_row_order"]
    assert world.codes(shuffled, world.crowd()) == []
    assert world.codes(shuffled, {}, by_position=True) == []
    assert world.codes(world.honest(2), world.crowd(), by_position=True) == []


def test_the_negative_class_is_named():
    world = World("binary", rows=200)
    member = world.honest()
    assert world.codes(Predictions(1 - member.oof, 1 - member.test), {}) == ["negative_class"]


def test_the_log_scale_is_named_in_both_directions():
    world = World("regression", strength=3)
    logged = Predictions(*(5 + side / 4 for side in vars(world.honest()).values()))
    plain = Predictions(np.expm1(logged.oof), np.expm1(logged.test))
    world.truth = replace(world.truth, y=5 + world.truth.y / 4)
    assert world.held({"logged": logged, "plain": plain}) == {"plain": "log_scale"}
    world.truth = replace(world.truth, y=np.expm1(world.truth.y))
    assert world.held({"logged": logged, "plain": plain}) == {"logged": "log_scale"}


def test_permuted_class_columns_are_held_naming_the_likely_order():
    world = World("multiclass", n_classes=12)
    classes = [str(index) for index in range(12)]
    as_text = [int(label) for label in sorted(classes)]
    member = world.honest()
    permuted = Predictions(member.oof[:, as_text], member.test[:, as_text])
    (problem,) = screen_newcomer(world.truth, permuted, {}, classes=classes).problems
    assert (problem.code, list(problem.examples)) == ("class_order", sorted(classes))


@every_task
@pytest.mark.parametrize(
    ("spoil", "code"),
    [
        (lambda m: Predictions(m.oof, 5 * m.test), "test_summed"),
        (lambda m: Predictions(m.oof, m.test / 20), "test_scale"),
        (lambda m: Predictions(m.oof, m.test + 10), "test_scale"),
        (lambda m: Predictions(m.oof, m.test[::-1]), "test_mismatch"),
        (lambda m: Predictions(m.oof[::-1], m.test), "wrong_row_order"),
    ],
)
def test_files_that_do_not_belong_together_are_held_and_blame_nobody_else(task, spoil, code):
    world = World(task)
    assert world.held({"broken": spoil(world.honest())} | world.crowd(2)) == {"broken": code}


def test_partly_shuffled_test_predictions_are_held():
    world = World("regression", strength=6)
    member = world.honest()
    member.test[:600] = member.test[:600][::-1].copy()
    assert world.codes(member, world.crowd()) == ["test_mismatch"]


def test_public_rows_expose_a_lone_shuffled_test_file():
    world = World("binary")
    member = world.honest()
    assert world.codes(Predictions(member.oof, member.test[::-1]), {}, public=world.public) == ["test_mismatch"]


def test_the_same_predictions_are_marked_as_a_duplicate_of_the_first():
    world = World("binary")
    first = world.honest()
    rounded = Predictions(first.oof.round(6), first.test.round(6))
    edited = Predictions(np.r_[first.oof[:-1], 0.5], first.test)
    members = {"first": first, "again": first, "rounded": rounded, "edited": edited}
    verdicts = screen_members(world.truth, members).values()
    assert [verdict.duplicate_of for verdict in verdicts] == [None, "first", "first", None]
    assert not any(verdict.held for verdict in verdicts)
    assert screen_newcomer(world.truth, rounded, members).duplicate_of == "first"


@cache
def friedman():
    x, y = datasets.make_friedman1(2_000, noise=2, random_state=0)
    truth = Truth("regression", "rmse", y[:1_000], make_folds(y[:1_000], "regression", scheme="shuffled"))
    return truth, x[:1_000], x[1_000:]


def cross_validated(model):
    return crossed(model, *friedman())


def test_references_tell_a_real_in_sample_forest_from_a_real_strong_model():
    truth, x, x_test = friedman()
    references = train_references(truth, pd.DataFrame(x), pd.DataFrame(x_test))
    models = [linear_model.Ridge(), neighbors.KNeighborsRegressor(40), tree.DecisionTreeRegressor(max_depth=2)]
    weak = {type(model).__name__: cross_validated(model) for model in models}
    strong = cross_validated(ensemble.GradientBoostingRegressor(max_features=4, random_state=0))
    forest = ensemble.RandomForestRegressor(30, random_state=0).fit(x, truth.y)
    in_sample = Predictions(forest.predict(x), forest.predict(x_test))
    assert not screen_newcomer(truth, strong, weak, references=references).held
    assert screen_newcomer(truth, in_sample, {}, references=references).held


@every_task
def test_references_never_see_the_labels_that_they_predict(task):
    world = World(task, rows=400)
    features = pd.DataFrame(world.signal[0]).assign(kind=["a", "b", None, "c"] * 100)
    folds = np.arange(400)[:, None] // 100 - 1
    truth = replace(world.truth, folds=folds, ordered=True)
    later_changed = replace(truth, y=np.r_[truth.y[:200], truth.y[200:][::-1]])
    before, after = (train_references(each, features, features[:7]) for each in (truth, later_changed))
    assert set(before) == {"boosting", "forest", "kernel"}
    for name, reference in before.items():
        assert np.isnan(reference.oof[:100]).all()
        assert reference.test.shape == world.target[:7].shape
        assert np.corrcoef(reference.oof[100:].ravel(), world.target[100:].ravel())[0, 1] > 0.3
        np.testing.assert_array_equal(reference.oof[:300], after[name].oof[:300])
        assert not np.array_equal(reference.oof[300:], after[name].oof[300:])


def test_there_are_no_references_without_features():
    truth = World("binary", rows=100).truth
    assert train_references(truth, pd.DataFrame(index=range(100)), None) == {}


@pytest.mark.parametrize("task", ["regression", "binary", "multiclass"])
def test_much_of_the_target_mixed_in_is_held_in_a_thin_crowd_and_a_far_better_model_is_not(task):
    toy = Toy(task, rows=3000)
    y = toy.y if task == "regression" else np.searchsorted(toy.classes, toy.y)
    truth = Truth(task, toy.metric, y, (np.arange(toy.rows) % 5)[:, None], len(toy.classes))
    crowd = {str(seed): Predictions(*toy.arrays(seed)) for seed in range(3)}
    assert screen_newcomer(truth, Predictions(*toy.leaky_arrays(9)), crowd).held
    assert not screen_newcomer(truth, Predictions(*toy.arrays(9, noise=0.01)), crowd).held
