import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import r2_score, roc_auc_score

from foldstack_stacking.problems import Refusal
from foldstack_stacking.truth import Truth
from foldstack_submissions.models.catalogue import CATALOGUE
from foldstack_submissions.models.fitting import Fitted, Goal
from foldstack_submissions.models.model import from_catalogue
from foldstack_submissions.models.parameters import FEATURE_OPTIONS
from foldstack_submissions.models.pipeline import build_pipeline
from foldstack_submissions.models.starters import starter_set

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

ROWS, TRAIN = 400, 300
RANDOM = np.random.default_rng(0)
SIZE = RANDOM.normal(size=ROWS)
COLOUR = RANDOM.choice(["red", "green", "blue"], ROWS)
MOOD = RANDOM.choice(["splendid", "dreadful"], ROWS)
RAW = pd.DataFrame(
    {
        "size": np.where(RANDOM.random(ROWS) < 0.05, np.nan, SIZE),
        "colour": pd.Series(COLOUR).mask(RANDOM.random(ROWS) < 0.05),
        "shop": [f"shop-{n}" for n in RANDOM.integers(80, size=ROWS)],
        "sold": pd.date_range("2020-01-01", periods=ROWS)[RANDOM.permutation(ROWS)].astype(str),
        "review": [f"it was a {mood} visit number {n}" for n, mood in enumerate(MOOD)],
        "blank": np.nan,
    }
)
SIGNAL = 2 * SIZE + (COLOUR == "red") + (MOOD == "splendid")
TARGETS = {
    "regression": 1000 + 100 * SIGNAL,
    "binary": (SIGNAL > 1).astype(int),
    "multiclass": np.digitize(SIGNAL, [0, 2]),
}


def predict(name, task, parameters=None, table=RAW, y=None, metric=None):
    """Fit on the first rows, and predict the rest."""
    y = (TARGETS[task] if y is None else y)[:TRAIN]
    metric = metric or ("rmse" if task == "regression" else "log_loss")
    model = from_catalogue(name, parameters)
    pipeline = build_pipeline(model.name, model.parameters, table[:TRAIN], y, task, metric)
    goal = Goal(task, metric, {"regression": 0, "binary": 2, "multiclass": 3}[task])
    return Fitted(pipeline.fit(table[:TRAIN], y), goal, np.unique(y)).predict(table[TRAIN:])


def encode(parameters, table=RAW):
    y = TARGETS["binary"]
    return build_pipeline("linear", parameters, table, y, "binary", "log_loss")[:-1].fit_transform(table, y)


@pytest.mark.parametrize("task", TARGETS)
@pytest.mark.parametrize("name", CATALOGUE)
def test_every_model_learns_from_a_raw_table(name, task):
    pytest.importorskip(CATALOGUE[name].library.replace("scikit-learn", "sklearn"))
    quick = {"n_estimators": 40} if "n_estimators" in CATALOGUE[name].parameters else {}
    predictions, y = predict(name, task, quick), TARGETS[task][TRAIN:]
    if task == "regression":
        assert r2_score(y, predictions) > 0.2
    else:
        assert roc_auc_score(y, predictions, multi_class="ovr") > 0.7


@pytest.mark.parametrize("name", ["svm", "neural_network", "lightgbm", "xgboost"])
@pytest.mark.parametrize("rare_rows", [0, 1])
def test_a_rare_or_missing_class_stops_no_model(name, rare_rows):
    pytest.importorskip(CATALOGUE[name].library.replace("scikit-learn", "sklearn"))
    y = 2 * TARGETS["binary"]
    y[:rare_rows] = 1
    predictions = predict(name, "multiclass", table=RAW[["size", "shop"]], y=y)
    assert roc_auc_score(y[TRAIN:], predictions[:, 2]) > 0.7


@pytest.mark.parametrize(
    "parameters",
    [{option.name: choice} for option in FEATURE_OPTIONS[:-2] for choice in option.choices if choice != option.default]
    + [
        {"polynomial": 2},
        {"splines": 4},
        {"select": 5},
        {"components": 20},
        {"ngrams": 2},
        {"stop_words": True},
    ]
    + [{"vocabulary": 10}, {"text": "lsa", "text_dimensions": 4}],
    ids=str,
)
def test_every_feature_option_changes_the_model_and_it_still_learns(parameters):
    predictions = predict("linear", "binary", parameters)
    assert roc_auc_score(TARGETS["binary"][TRAIN:], predictions) > 0.8
    assert not np.allclose(predictions, predict("linear", "binary"))


def test_options_give_the_columns_that_they_name():
    numbers = pd.DataFrame({"a": SIZE, "b": SIZE**2, "c": SIZE**3})
    assert encode({"polynomial": 2}, numbers).shape[1] == 9
    assert encode({"select": 2}, numbers).shape[1] == 2
    assert encode({"components": 500}, numbers).shape[1] == 2
    assert encode({"components": 7}).shape[1] == 7
    assert encode({"stop_words": True}).shape[1] == encode({}).shape[1] - 2  # "it" and "was"


@pytest.mark.parametrize("column", ["review", "colour"])
def test_one_column_of_text_or_categories_is_enough(column):
    y = (MOOD == "splendid" if column == "review" else COLOUR == "red").astype(int)
    assert roc_auc_score(y[TRAIN:], predict("linear", "binary", table=RAW[[column]], y=y)) > 0.95


def test_rmsle_fits_the_logarithm():
    table, y = pd.DataFrame({"x": SIZE.clip(-1, 1)}), np.expm1(3 + 2 * SIZE.clip(-1, 1))
    np.testing.assert_allclose(predict("linear", "regression", {"alpha": 1e-6}, table, y, "rmsle"), y[TRAIN:], 1e-5)
    with pytest.raises(Refusal, match="never negative"):
        predict("linear", "regression", {"target": "log"}, y=SIZE)


def test_bad_parameters_are_all_named_at_once():
    with pytest.raises(Refusal, match="Did you mean n_estimators") as refusal:
        from_catalogue("lightgbm", {"n_estimator": 5, "num_leaves": 2.5, "text": "/tmp/words", "seed": "nan"})
    assert [problem.code for problem in refusal.value.problems] == ["unknown_parameter"] + ["bad_parameter"] * 3


def test_unknown_and_uninstalled_models_are_refused():
    assert from_catalogue("Random Forest").name == "random_forest"
    with pytest.raises(Refusal, match="Did you mean lightgbm"):
        from_catalogue("lightgmb")
    with pytest.raises(Refusal, match="do not have catboost"):
        from_catalogue("catboost", libraries=["scikit-learn"])


PARAMETERS = [parameter for entry in CATALOGUE.values() for parameter in entry.parameters.values()]


def test_every_default_is_allowed():
    assert all(parameter.parse(parameter.default) == parameter.default for parameter in PARAMETERS)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.sampled_from(PARAMETERS), st.text() | st.floats() | st.integers() | st.lists(st.text()) | st.none())
def test_a_parameter_is_only_ever_a_bounded_number_a_flag_or_a_listed_word(parameter, given_value):
    value = parameter.parse(given_value)
    if value is not None:
        assert type(value) is type(parameter.default)
        assert isinstance(value, bool) or value in parameter.choices or parameter.low <= value <= parameter.high


def starters(table, task="binary"):
    y = np.resize(TARGETS[task], len(table))
    return starter_set(Truth(task, "log_loss", y, np.zeros((len(y), 1), int)), table)


def test_the_starter_set_follows_the_tables_shape():
    small, large = starters(RAW[["size"]]), starters(pd.DataFrame({"x": np.zeros(600_000)}))
    assert {"linear", "lightgbm", "extra_trees", "knn", "svm", "neural_network"} <= {s.model for s in small}
    assert not {"svm", "knn", "random_forest"} & {s.model for s in large}
    assert "svm-characters" in {s.name for s in starters(RAW)} - {s.name for s in small}
    for starter in (*small, *large, *starters(RAW), *starters(RAW[:12], "regression")):
        assert from_catalogue(starter.model, starter.parameters).parameters == starter.parameters


def test_listing_the_catalogue_imports_no_heavy_library():
    code = "import sys, foldstack_submissions.models.model; print({'sklearn', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
