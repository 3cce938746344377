"""The rules of credit, for members and for the owners of a grand stack."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foldstack_stacking.contributions import group_shares
from foldstack_stacking.engine import stack
from foldstack_stacking.objectives import sigmoid, softmax
from foldstack_stacking.truth import HiddenLabels, Predictions, Truth
from tests.stacking.cases import TASKS, make_case


class World:
    """Members are margins, named for their owner and then anything."""

    def __init__(self, task, metric, rows, effort, seed):
        self.task, self.metric, self.rows, self.effort = task, metric, rows, effort
        self.random, self.shape = np.random.default_rng(seed), (2 * rows, 3) if task == "multiclass" else (2 * rows,)
        self.signal = self.noise(1)
        if task == "regression":
            self.y = 20 + self.signal + self.noise(0.7)
        elif task == "binary":
            self.y = (self.signal + self.random.logistic(size=self.shape) > 0).astype(int)
        else:
            self.y = (self.signal + self.random.gumbel(size=self.shape)).argmax(axis=1)

    def noise(self, size):
        return size * (1 if self.task == "regression" else 2) * self.random.normal(size=self.shape)

    def model(self, error):
        return self.signal + self.noise(error)

    def shares(self, margins):
        """By owner: out of fold, and on hidden rows."""
        link = {"regression": lambda margin: margin + 20, "binary": sigmoid, "multiclass": softmax}[self.task]
        members = {name: Predictions(*np.split(link(margin), 2)) for name, margin in margins.items()}
        (y, y_test), folds = np.split(self.y, 2), np.arange(self.rows) % 5
        oof, owner = {name: member.oof for name, member in members.items()}, {name: name[:3] for name in members}
        result = stack(oof, y, folds, task=self.task, metric=self.metric, effort=self.effort, screen=False)
        own = Counter()
        for name, share in result.contributions.items():
            own[owner[name]] += share
        truth = Truth(self.task, self.metric, y, folds[:, None], len(result.classes))
        return own, group_shares(truth, members, owner, HiddenLabels(np.arange(self.rows), y_test), result.weights)


@pytest.fixture(
    params=[
        ("regression", "rmse", 1500, "quick"),
        ("regression", "mae", 4000, "quick"),
        ("regression", "rmsle", 20_000, "quick"),
        ("binary", "log_loss", 4000, "quick"),
        ("binary", "f1", 3000, "quick"),
        ("multiclass", "log_loss", 2000, "quick"),
    ],
    ids=lambda param: "-".join(param[:2]),
)
def world(request):
    return World(*request.param, seed=request.param_index)


def test_seeds_of_a_weak_model_that_the_stack_does_not_use_earn_next_to_nothing(world):
    weak = world.model(1.2)
    margins = {"ann": world.model(0.1)} | {f"bob {seed}": weak + world.noise(0.15) for seed in range(5)}
    assert max(shares["bob"] for shares in world.shares(margins)) < 0.05


@pytest.mark.parametrize("noise", [0.1, 0.4])
def test_noisy_copies_of_anothers_model_earn_next_to_nothing_even_if_they_come_first(world, noise):
    original = world.model(0.4)
    margins = {f"bob {at}": original + world.noise(noise) for at in range(8)} | {
        "ann": original,
        "eve": world.model(0.4),
    }
    for shares in world.shares(margins):
        assert shares["bob"] < 0.05
        assert shares["ann"] > 0.35


def test_copies_whose_noise_cancels_earn_nothing(world):
    original, noise = world.model(0.4), world.noise(0.3)
    margins = {"ann": original, "eve": world.model(0.4), "bob 1": original + noise, "bob 2": original - noise}
    assert max(shares["bob"] for shares in world.shares(margins)) < 0.05


def test_splitting_a_model_into_five_seeds_hardly_moves_its_owners_share(world):
    model, others = world.model(0.5), {"bob": world.model(0.5), "eve": world.model(0.5)}
    seeds = {f"ann {seed}": model + world.noise(0.15) for seed in range(5)}
    whole, split = world.shares({"ann": np.mean(list(seeds.values()), axis=0)} | others), world.shares(seeds | others)
    for before, after in zip(whole, split, strict=True):
        assert after["ann"] == pytest.approx(before["ann"], abs=0.03)


def test_equal_independent_models_share_about_equally(world):
    for shares in world.shares({name: world.model(0.5) for name in ("ann", "bob", "eve")}):
        assert list(shares.values()) == pytest.approx([1 / 3] * 3, abs=0.1)


def test_the_rules_hold_at_full_effort():
    world = World("regression", "rmse", 1500, "full", seed=0)
    original, weak = world.model(0.4), world.model(2)
    margins = {"ann": original, "eve": world.model(0.4), "bob": original + world.noise(0.4), "bob weak": weak}
    for shares in world.shares(margins):
        assert dict(shares) == pytest.approx({"ann": 0.5, "eve": 0.5, "bob": 0}, abs=0.06)


@pytest.mark.parametrize("third_follows", ["the signal", "the first"])
def test_an_equally_good_model_built_apart_is_no_copy_though_it_correlates_at_0_999(third_follows):
    shared = 0
    for seed in range(15):
        random = np.random.default_rng(seed)
        signal, *noise = random.normal(size=(5, 3000)) * np.array([[4], [0.15], [0.15], [1.2], [1.7]])
        oof = {"a": signal + noise[0], "b": signal + noise[1]}
        oof["c"] = (signal if third_follows == "the signal" else oof["a"]) + noise[2]
        result = stack(oof, signal + noise[3], np.arange(3000) % 5, task="regression", effort="quick", screen=False)
        assert [member["copy_of"] for member in result.summary()["members"]] == [None] * 3
        shared += min(result.contributions["a"], result.contributions["b"]) > 0.3
    assert shared >= 13


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.sampled_from(TASKS), st.integers(1, 9), st.sampled_from([30, 300]), st.sampled_from([0.01, 0.3, 3]))
def test_shares_are_never_negative_sum_to_one_and_skip_unused_members(task, members, rows, noise):
    result = make_case(task, rows, members, noise=noise).stack(learners=["best_single"])
    assert min(result.contributions.values()) >= 0
    assert sum(result.contributions.values()) == pytest.approx(1)
    # All goes to the published member, or to the one that it repeats.
    assert np.count_nonzero(list(result.contributions.values())) == 1


def test_luck_seldom_gives_one_of_two_equal_models_everything():
    least = []
    for seed in range(20):
        world = World("binary", "log_loss", 3000, "quick", seed)
        oof = {name: sigmoid(world.model(error)) for name, error in (("a", 0.06), ("b", 0.06), ("c", 0.6))}
        shares = stack(oof, world.y, np.arange(6000) % 5, task="binary", effort="quick", screen=False).contributions
        least.append(min(shares["a"], shares["b"]))
    assert sum(share < 0.3 for share in least) <= 3
