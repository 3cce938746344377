"""What was computed from the label is recognised by its values, and no honest model is, however good."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, softmax

from foldstack_stacking.derived import find_doubts, find_errors, find_from_label

ROWS = 600


def prices(noise=0.5, rows=ROWS, seed=0):
    """A skewed target, and two honest models printed to cents."""
    random = np.random.default_rng(seed)
    signal = random.normal(4, 1, rows)
    y = np.exp(signal + noise * random.normal(size=rows)).round(2)
    return y, *(np.exp(signal + noise * random.normal(size=rows) / 3).round(2) for _ in range(2))


def outcomes(strength=1.5, bias=0.0, rows=ROWS, seed=0):
    random = np.random.default_rng(seed)
    signal = strength * random.normal(size=rows) + bias
    y = (random.random(rows) < expit(signal)).astype(int)
    return y, *(expit(signal + 0.4 * random.normal(size=rows)) for _ in range(2))


def species(strength=1.5, rows=ROWS, seed=0):
    random = np.random.default_rng(seed)
    signal = strength * random.normal(size=(rows, 3))
    y = (signal + random.gumbel(size=signal.shape)).argmax(axis=1)
    return y, *(softmax(signal + 0.4 * random.normal(size=signal.shape), axis=1) for _ in range(2))


def found(task, y, **columns):
    """Each finding's column, and whether it is certain."""
    columns = {name: np.asarray(values, float) for name, values in columns.items()}
    alone = {name: one for name, values in columns.items() if (one := find_from_label(task, y, values))}
    errors = find_errors(task, y, {name: values for name, values in columns.items() if name not in alone})
    return {name: one.certain for name, one in (alone | errors).items()}


OF_PRICES = {
    "residual": lambda y, p: y - p,
    "residual, the other way round": lambda y, p: (p - y).round(1),
    "absolute error": lambda y, p: np.abs(y - p).astype(np.float32),
    "squared error": lambda y, p: (y - p) ** 2,
    "standardised residual": lambda y, p: (y - p) / (y - p).std(),
    "percentage error": lambda y, p: (100 * np.abs(y - p) / y).round(1),
    "ratio": lambda y, p: y / p,
    "squared log error": lambda y, p: (np.log1p(y) - np.log1p(p)) ** 2,
    "within a fifth": lambda y, p: np.abs(y - p) < 0.2 * y,
    "logarithm": lambda y, p: np.log1p(y).round(4),
    "z-score": lambda y, p: (y - y.mean()) / y.std(),
    "rank": lambda y, p: pd.Series(y).rank(pct=True),
    "deciles": lambda y, p: pd.qcut(y, 10, labels=False),
    "bins in no order": lambda y, p: pd.factorize(pd.qcut(y, 8))[0],
    "clipped": lambda y, p: y.clip(*np.quantile(y, [0.02, 0.98])),
    "rounded": lambda y, p: y.round(),
    "above the median": lambda y, p: y > np.median(y),
}
OF_OUTCOMES = {
    "residual": lambda y, p: y - p,
    "absolute error": lambda y, p: np.abs(y - p),
    "squared error": lambda y, p: (y - p) ** 2,
    "log loss": lambda y, p: -np.log(np.where(y, p, 1 - p)),
    "true class's probability": lambda y, p: np.where(y, p, 1 - p),
    "correct": lambda y, p: (p > 0.5) == y,
    "wrong, by another threshold": lambda y, p: (p > 0.3) != y,
    "class weight": lambda y, p: np.where(y, 3.2, 0.6),
}


@pytest.mark.parametrize("kind", OF_PRICES)
def test_column_made_from_a_regression_target_is_found(kind):
    y, first, second = prices()
    assert found("regression", y, a=OF_PRICES[kind](y, first), b=first, c=second) == {"a": True}


@pytest.mark.parametrize("bias", [0, -2.5])
@pytest.mark.parametrize("kind", OF_OUTCOMES)
def test_column_made_from_a_binary_label_is_found(kind, bias):
    y, first, second = outcomes(bias=bias)
    assert found("binary", y, a=OF_OUTCOMES[kind](y, first), b=first, c=second) == {"a": True}


def test_columns_made_from_one_of_several_classes_are_found():
    y, first, second = species()
    one_hot, decided = np.eye(3)[y], first.argmax(axis=1)
    made = {
        "a": one_hot - first,
        "b": np.abs(one_hot - first),
        "c": 0.9 * one_hot + 0.1 / 3,
        "d": decided == y,
        "e": np.abs(decided - y),
        "f": y == 2,
    }
    assert found("multiclass", y, **made, g=first, h=second, i=decided) == dict.fromkeys(made, True)


def test_flag_of_a_model_that_errs_once_is_found():
    y, *_ = outcomes(rows=5000)
    p = np.abs(y - np.random.default_rng(0).uniform(0, 0.2, len(y)))
    p[1234] = 1 - p[1234]
    assert found("binary", y, a=p, b=p > 0.5, c=(p > 0.5) == y) == {"c": True}


def test_votes_are_found_and_a_sure_classifier_of_as_few_neighbours_is_not():
    _, p, _ = species()
    votes = np.random.default_rng(0).multinomial(5, p)
    y = votes.argmax(axis=1)
    neighbours = np.random.default_rng(0).multinomial(5, 0.94 * np.eye(3)[y] + 0.02) / 5
    assert found("multiclass", y, a=votes / 5, b=votes, c=p, d=neighbours) == {"a": True, "b": True}


def test_residual_of_a_centred_target_is_told_by_other_models_or_its_name_and_else_asked_about():
    random = np.random.default_rng(0)
    signal = random.normal(size=ROWS)
    y, p, peer = (signal + noise * random.normal(size=ROWS) for noise in (2, 0.3, 0.3))
    assert found("regression", y, a=y - p, b=p, c=peer) == {"a": True}
    assert found("regression", y, resid=y - p, b=p) == {"resid": True}
    assert found("regression", y, a=y - p, b=p) == {"a": False, "b": False}


def test_residual_is_found_without_its_model():
    y, p, _ = prices()
    assert found("regression", y, a=y - p) == {"a": True}


def test_models_of_disjoint_features_that_add_up_to_the_target_are_honest():
    first, second = np.random.default_rng(0).normal(size=(2, ROWS))
    assert not found("regression", first + second, a=1.004 * first, b=0.997 * second)


def test_labels_that_only_miss_a_rare_class_are_honest():
    y = np.r_[np.arange(300) % 2, 2, 2]
    assert not found("multiclass", y, a=y % 2)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(0, 99), st.sampled_from([30, 270, 1500]), st.floats(-5, 0.5), st.sampled_from([3, 6, 12]))
def test_honest_models_are_never_found_however_near_the_label(seed, rows, closeness, digits):
    random = np.random.default_rng(seed)
    y = random.lognormal(3, 1, rows).round(2)
    near = {name: (y + 10**closeness * y.std() * random.normal(size=rows)).round(digits) for name in "ab"}
    assert not found("regression", y, **near, flat=y.mean() + random.normal(size=rows) / 100)
    for task, make in (("binary", outcomes), ("multiclass", species)):
        y, first, second = make(strength=10 ** (0.5 - closeness / 5), rows=rows, seed=seed)
        columns = {"a": first.round(digits), "b": second.round(digits), "weak": make(rows=rows, seed=seed)[1]}
        assert not found(task, y, **columns)


def test_columns_that_may_be_no_model_are_doubted_and_weak_or_perfect_models_are_not():
    random = np.random.default_rng(0)
    source = expit(random.normal(size=ROWS))
    y = (source > 0.5).astype(int)
    columns = {
        "source": source,
        "strata": 10.0 * y + random.integers(4, size=ROWS),
        "weight": random.random(ROWS),
        "model": (source + 0.2 * random.normal(size=ROWS)).clip(0, 1),
        "useless": y.mean() + 0.02 * random.normal(size=ROWS),
        "perfect": np.abs(y - random.uniform(0, 0.3, ROWS)),
    }
    assert set(find_doubts("binary", y, columns)) == {"source", "strata", "weight"}
