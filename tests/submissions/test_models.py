import pickle

import numpy as np
import pandas as pd
import pytest
import skops.io
import skrub
from hypothesis import given, settings
from hypothesis import strategies as st
from lightgbm import LGBMClassifier
from scipy.special import softmax
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier, StackingClassifier
from sklearn.feature_selection import SelectFromModel
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import GridSearchCV, PredefinedSplit, cross_val_predict
from sklearn.multiclass import OutputCodeClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from foldstack_stacking.problems import Refusal
from foldstack_stacking.truth import Truth
from foldstack_submissions.models import loading
from foldstack_submissions.models.assembly import assemble, plan_fits
from foldstack_submissions.models.fitting import FoldData, Goal
from foldstack_submissions.models.local import fit_on_folds
from foldstack_submissions.models.model import file_kind, from_catalogue, from_file
from foldstack_submissions.models.training import Runner
from foldstack_submissions.sandbox.process import Monitor
from foldstack_submissions.sandbox.selftest import sandbox_fault

needs_sandbox = pytest.mark.skipif(sandbox_fault() is not None, reason=str(sandbox_fault()))

MATRIX, CLASSES = make_classification(150, 5, n_informative=4, n_redundant=0, n_classes=3, random_state=0)
TABLE = pd.DataFrame(MATRIX, columns=list("abcde"))
X, X_TEST, Y = TABLE[:120], TABLE[120:], CLASSES[:120]
FOLDS = (np.arange(120) % 2)[:, None]
CV = PredefinedSplit(FOLDS[:, 0])
MULTICLASS = Truth("multiclass", "log_loss", Y, FOLDS, 3)
BINARY = Truth("binary", "log_loss", Y % 2, FOLDS, 2)
REGRESSION = Truth("regression", "rmse", MATRIX[:120, 0] ** 2, FOLDS)


def code_of(function, *arguments):
    with pytest.raises(Refusal) as refusal:
        function(*arguments)
    return refusal.value.problems[0].code


PYTHON = b"""
from lightgbm import LGBMClassifier
from sklearn.ensemble import RandomForestClassifier, VotingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

class Forest(RandomForestClassifier):
    pass

def build():
    forest = Forest(5, random_state=0, n_jobs=-1)
    booster = LGBMClassifier(n_estimators=5, min_child_samples=3, verbose=-1)
    vote = VotingClassifier([("forest", forest), ("booster", booster)], voting="soft", n_jobs=-1)
    return make_pipeline(FunctionTransformer(lambda table: table[["a", "b", "c"]]), vote)
"""


def python_case():
    namespace = {}
    exec(PYTHON.replace(b", n_jobs=-1", b""), namespace)
    return from_file("model.py", PYTHON), namespace["build"]()


def skops_case():
    estimator = make_pipeline(StandardScaler(), RandomForestClassifier(5, random_state=0))
    return from_file("model.skops", skops.io.dumps(clone(estimator).fit(X, Y))), estimator


def catalogue_case():
    return from_catalogue("knn", {"n_neighbors": "7"}), make_pipeline(
        StandardScaler(), KNeighborsClassifier(7, weights="distance")
    )


@pytest.mark.parametrize(
    "case",
    [
        pytest.param(python_case, marks=needs_sandbox),
        pytest.param(skops_case, marks=needs_sandbox),
        catalogue_case,
    ],
)
def test_subprocess_training_equals_cross_val_predict_and_kept_models_predict_alike(case):
    model, estimator = case()
    logs = []
    runner = Runner(monitor=Monitor(on_log=logs.append))
    plan = plan_fits(MULTICLASS).values()
    results = [runner.train_fold(model, FoldData.of(MULTICLASS, X, X_TEST, split)) for split in plan]
    member = assemble(MULTICLASS, [(split, r.valid, r.test) for split, r in zip(plan, results, strict=True)])

    expected = cross_val_predict(estimator, X, Y, cv=CV, method="predict_proba")
    np.testing.assert_allclose(member.oof, expected, atol=1e-6)
    tests = [clone(estimator).fit(X.iloc[rows], Y[rows]).predict_proba(X_TEST) for rows, _ in CV.split()]
    np.testing.assert_allclose(member.test, np.mean(tests, axis=0), atol=1e-6)
    again = runner.predict_rows(model, [r.kept for r in results], X_TEST, Goal.of(MULTICLASS))
    np.testing.assert_allclose(again, member.test)
    assert all(r.fit_seconds > 0 and r.predict_seconds > 0 for r in results)
    assert not any(logs)


@needs_sandbox
def test_a_model_that_cannot_be_kept_still_predicts_its_fold():
    source = b"""
import threading
class Model:
    def fit(self, X, y): self.lock, self.mean = threading.Lock(), y.mean()
    def predict(self, X): return [self.mean] * len(X)
build = Model
"""
    logs = []
    data = FoldData.of(REGRESSION, X, None, plan_fits(REGRESSION)[0, 0])
    result = Runner(monitor=Monitor(on_log=logs.append)).train_fold(from_file("m.py", source), data)
    assert result.kept is None
    assert "was not kept" in logs[-1]
    np.testing.assert_allclose(result.valid, REGRESSION.y[1::2].mean())


def test_a_fold_is_given_no_label_but_its_training_rows():
    data = FoldData.of(REGRESSION, X.drop(columns="a"), None, plan_fits(REGRESSION)[0, 0])
    sent = pickle.dumps(data)
    assert [label.tobytes() in sent for label in REGRESSION.y] == list(FOLDS[:, 0] == 1)


@settings(derandomize=True, max_examples=15, deadline=None)
@given(seed=st.integers(0, 1000), n_folds=st.integers(2, 4), repeats=st.integers(1, 3))
def test_repeats_are_the_mean_of_their_cross_val_predicts(seed, n_folds, repeats):
    random = np.random.default_rng(seed)
    folds = np.column_stack([random.permutation(120) % n_folds for _ in range(repeats)])
    member = fit_on_folds(Ridge(), Truth("regression", "rmse", REGRESSION.y, folds), X)
    expected = [cross_val_predict(Ridge(), X, REGRESSION.y, cv=PredefinedSplit(column)) for column in folds.T]
    np.testing.assert_allclose(member.oof, np.mean(expected, axis=0))
    assert member.test is None


def test_a_model_that_chokes_on_text_is_told_the_columns_and_the_cure():
    with pytest.raises(ValueError, match=r"'town' are not numbers.*tabular_pipeline"):
        fit_on_folds(LogisticRegression(), BINARY, X.assign(town="Oslo"))


def test_a_refit_predicts_the_test_rows_alone():
    member = fit_on_folds(LogisticRegression(), BINARY, X, X_TEST, test_from="refit")
    np.testing.assert_allclose(member.test, LogisticRegression().fit(X, BINARY.y).predict_proba(X_TEST)[:, 1])
    expected = cross_val_predict(LogisticRegression(), X, BINARY.y, cv=CV, method="predict_proba")
    np.testing.assert_allclose(member.oof, expected[:, 1])


def test_time_ordered_folds_are_fitted_on_the_past_only():
    truth = Truth("regression", "rmse", np.arange(120.0), np.repeat([-1, 0, 1], 40)[:, None], ordered=True)
    member = fit_on_folds(DummyRegressor(), truth, X)
    np.testing.assert_array_equal(member.oof, np.repeat([np.nan, 19.5, 39.5], 40))


@pytest.mark.filterwarnings("ignore:Number of classes in training fold")
def test_a_class_missing_from_a_fold_gets_probability_zero():
    y = np.where((Y == 1) & (FOLDS[:, 0] == 1), 2, Y)
    truth = Truth("multiclass", "log_loss", y, FOLDS, 3)
    expected = cross_val_predict(LogisticRegression(), X, y, cv=CV, method="predict_proba")
    np.testing.assert_allclose(fit_on_folds(LogisticRegression(), truth, X).oof, expected)
    scores = fit_on_folds(RidgeClassifier(), truth, X).oof
    assert not scores[::2, 1].any()
    np.testing.assert_allclose(scores.sum(axis=1), 1)


def test_decision_functions_become_probabilities_unless_the_metric_takes_scores():
    scores = cross_val_predict(RidgeClassifier(), X, Y, cv=CV, method="decision_function")
    np.testing.assert_allclose(fit_on_folds(RidgeClassifier(), MULTICLASS, X).oof, softmax(scores, axis=1))
    scores = cross_val_predict(RidgeClassifier(), X, BINARY.y, cv=CV, method="decision_function")
    np.testing.assert_allclose(fit_on_folds(RidgeClassifier(), BINARY, X).oof, 1 / (1 + np.exp(-scores)))
    ranked = Truth("binary", "roc_auc", BINARY.y, FOLDS, 2)
    np.testing.assert_allclose(fit_on_folds(RidgeClassifier(), ranked, X).oof, scores)


def test_a_classifier_with_only_predict_gives_one_hot_rows():
    estimator = OutputCodeClassifier(RidgeClassifier(), code_size=3, random_state=0)
    labels = cross_val_predict(estimator, X, Y, cv=CV)
    np.testing.assert_array_equal(fit_on_folds(estimator, MULTICLASS, X).oof, np.eye(3)[labels])


FITTED = LogisticRegression().fit(X, Y)


@pytest.mark.parametrize(
    ("estimator", "truth", "code"),
    [
        (FrozenEstimator(FITTED), MULTICLASS, "model_prefit"),
        (
            make_pipeline(SelectFromModel(FITTED, prefit=True), LogisticRegression()),
            MULTICLASS,
            "model_prefit",
        ),
        (StackingClassifier([("one", FITTED)], cv="prefit"), MULTICLASS, "model_prefit"),
        (
            GridSearchCV(make_pipeline(FITTED), {"logisticregression": [FrozenEstimator(FITTED)]}),
            MULTICLASS,
            "model_prefit",
        ),
        (LogisticRegression(), REGRESSION, "model_wrong_task"),
        (LinearRegression(), MULTICLASS, "model_bad_predictions"),
        (StandardScaler(), REGRESSION, "model_not_estimator"),
        (None, REGRESSION, "model_not_estimator"),
    ],
)
def test_an_unusable_estimator_is_refused(estimator, truth, code):
    assert code_of(fit_on_folds, estimator, truth, X) == code


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "estimator",
    [
        LGBMClassifier(n_estimators=2, verbose=-1),
        HistGradientBoostingClassifier(max_iter=2),
        KNeighborsClassifier(),
        MLPClassifier(max_iter=2),
        GridSearchCV(LogisticRegression(), {"C": [1, 2]}, cv=2, scoring="neg_log_loss"),
    ],
)
def test_a_fitted_skops_file_comes_back_unfitted(estimator):
    loaded = loading.load_skops(skops.io.dumps(estimator.fit(X, Y)))
    assert repr(loaded) == repr(estimator)
    assert not hasattr(loaded, "classes_")


def test_skops_takes_an_unfitted_skrub_pipeline():
    assert hasattr(loading.load_skops(skops.io.dumps(skrub.tabular_pipeline("regressor"))), "fit")


def test_skops_refuses_types_off_the_list_and_files_that_are_not_skops():
    content = skops.io.dumps(make_pipeline(FunctionTransformer(print), Ridge()))
    assert code_of(loading.load_skops, content) == "model_untrusted_type"
    assert code_of(loading.load_skops, b"plain text") == "model_format"


@needs_sandbox
@pytest.mark.parametrize(
    ("name", "content", "code"),
    [
        ("model.skops", skops.io.dumps(FrozenEstimator(FITTED)), "model_prefit"),
        ("model.py", b"model = 1", "model_no_build"),
        ("model.py", b"def build(:", "model_raised"),
    ],
    ids=["frozen", "no build", "syntax error"],
)
def test_an_unusable_file_is_refused_from_inside_the_sandbox(name, content, code):
    data = FoldData.of(MULTICLASS, X, None, plan_fits(MULTICLASS)[0, 0])
    assert code_of(Runner().train_fold, from_file(name, content), data) == code


@pytest.mark.parametrize(
    ("name", "content"),
    [("m.pkl", b""), ("M.JOBLIB", b"x"), ("m.pkl.gz", b"\x1f\x8b"), ("m.skops", pickle.dumps(1))],
)
def test_a_pickle_is_refused_with_the_line_that_converts_it(name, content):
    with pytest.raises(Refusal, match=r"skops\.io\.dump\(joblib\.load"):
        from_file(name, content)


def test_other_formats_and_oversized_files_are_refused():
    assert code_of(file_kind, "notebook.ipynb", b"{", 10) == "model_format"
    assert code_of(file_kind, "model.py", b"#", 2**21) == "model_too_large"
