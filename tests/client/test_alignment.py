"""Whatever a contributor has in hand is read as they meant it, or refused."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_predict, cross_val_score

from foldstack import Rejected, SharedFolds
from foldstack.packing import pack_predictions, source_of
from foldstack_stacking.folds import make_folds
from foldstack_stacking.problems import Refusal
from foldstack_stacking.truth import Truth
from foldstack_submissions.ids import IdIndex
from foldstack_submissions.layout import Layout
from foldstack_submissions.predictions import read_submission

ROWS = 200
RANDOM = np.random.default_rng(0)
Y = RANDOM.normal(size=ROWS)
OOF = Y + RANDOM.normal(size=ROWS)
SHUFFLE = RANDOM.permutation(ROWS)
TEXT_IDS = [f"{row * 7:05d}" for row in range(ROWS)]
FOLDS = np.arange(ROWS)[:, None] % 5


def layout_of(ids=TEXT_IDS, truth=None, classes=()):
    truth = truth or Truth("regression", "rmse", Y, FOLDS)
    return Layout(truth, "target", list(classes), IdIndex({"id": pa.array(list(map(str, ids)))}))


@pytest.fixture
def read(tmp_path):
    def read(oof, layout=None, **options):
        layout = layout or layout_of()
        files = pack_predictions(lambda: layout, oof, None, options, tmp_path)
        return read_submission(layout, source_of(files["oof"]), None, options).predictions.oof

    return read


FRAME = pd.DataFrame({"id": TEXT_IDS, "prediction": OOF})
FORMS = {
    "array": OOF,
    "list": list(OOF),
    "column": OOF[:, None],
    "series": pd.Series(OOF, name="id"),
    "shuffled series": pd.Series(OOF).iloc[SHUFFLE],
    "series by unnamed ids": pd.Series(OOF, TEXT_IDS).iloc[SHUFFLE],
    "series by named ids": FRAME.set_index("id")["prediction"].iloc[SHUFFLE],
    "ids that pandas read as numbers": FRAME.astype({"id": int}).iloc[SHUFFLE],
    "id column, fresh index": FRAME.iloc[SHUFFLE].reset_index(drop=True),
    "id column, misleading index": FRAME.set_axis(SHUFFLE),
    "id under another name": FRAME.rename(columns={"id": "customer"}).set_axis(SHUFFLE),
    "id in both places": FRAME.set_index("id", drop=False).iloc[SHUFFLE],
    "id as one level": FRAME.assign(fold=FOLDS).set_index(["fold", "id"]).sort_index(),
    "slice of a longer frame": pd.Series(OOF, range(5000, 5000 + ROWS)),
    "arrow table": pa.Table.from_pandas(FRAME.iloc[SHUFFLE], preserve_index=False),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_arrives_bit_for_bit_in_the_competitions_order(read, form):
    np.testing.assert_array_equal(read(FORMS[form]), OOF)


@settings(max_examples=25, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(order=st.permutations(range(ROWS)), first=st.sampled_from([0, 1, 1000]), by_id=st.booleans())
def test_any_shuffle_is_undone_whether_the_index_holds_integer_ids_or_row_numbers(read, order, first, by_id):
    ids = np.arange(ROWS) + first
    series = pd.Series(OOF, ids if by_id else None).iloc[order]
    np.testing.assert_array_equal(read(series, layout_of(ids)), OOF)


def test_index_that_could_be_ids_or_row_numbers_is_refused_until_settled(read):
    layout, series = layout_of(SHUFFLE), pd.Series(OOF, SHUFFLE)
    with pytest.raises(Refusal) as refusal:
        read(series, layout)
    assert refusal.value.problems[0].code == "ambiguous_index"
    np.testing.assert_array_equal(read(series, layout, rows="id"), OOF)
    np.testing.assert_array_equal(read(pd.Series(OOF), layout), OOF)


@pytest.mark.parametrize(
    ("oof", "code"),
    [
        (pd.concat(pd.Series(OOF[fold::5]) for fold in range(5)), "unknown_index"),
        (pd.Series(OOF, SHUFFLE + 5000), "unknown_index"),
        (pd.Series(OOF, SHUFFLE), "stale_index"),
        (pd.Series(OOF, TEXT_IDS)[:-1], "missing_ids"),
        (OOF[:-1], "wrong_row_count"),
        ([OOF[:10], OOF[10:]], "bad_array"),
        ({"prediction": OOF}, "bad_array"),
        (pd.DataFrame(np.c_[OOF, OOF], columns=["a", "a"]), "bad_table"),
        ("absent.csv", "no_such_file"),
    ],
)
def test_rows_that_cannot_be_placed_are_refused(read, oof, code):
    with pytest.raises(Refusal) as refusal:
        read(oof)
    assert code in [problem.code for problem in refusal.value.problems]


def test_unnamed_columns_are_in_predict_probas_order_even_where_the_positive_class_sorts_first(read):
    churn = 1 / (1 + np.exp(-OOF))
    layout = layout_of(truth=Truth("binary", "log_loss", (Y > 0).astype(int), FOLDS, 2), classes=["stay", "churn"])
    np.testing.assert_allclose(read(np.c_[churn, 1 - churn], layout), churn)
    np.testing.assert_allclose(read(pd.DataFrame({"stay": 1 - churn, "churn": churn}), layout), churn)


def test_unnamed_columns_are_not_mistaken_for_labels_that_are_numbers(read):
    proba = RANDOM.dirichlet([1, 1, 1], ROWS)
    layout = layout_of(truth=Truth("multiclass", "log_loss", proba.argmax(axis=1), FOLDS, 3), classes=["1", "2", "10"])
    np.testing.assert_allclose(read(pd.DataFrame(proba).iloc[SHUFFLE], layout), proba)
    np.testing.assert_allclose(read(pd.DataFrame(proba[:, [2, 0, 1]], columns=[10, 1, 2]), layout), proba)


@pytest.mark.parametrize(("scheme", "repeats"), [("shuffled", 2), ("time", 1), ("holdout", 1)])
def test_splitter_serves_cross_val_predict_and_scores_only_the_real_folds(scheme, repeats):
    times = np.arange(ROWS) if scheme == "time" else None
    folds = make_folds(Y, "regression", scheme=scheme, repeats=repeats, times=times)
    cv = SharedFolds(layout_of(truth=Truth("regression", "rmse", Y, folds, ordered=scheme == "time")))
    X, first = pd.DataFrame({"x": OOF}), folds[:, 0]
    predicted = cross_val_predict(LinearRegression(), X, Y, cv=cv)
    for fold in range(first.max() + 1):
        train = first < fold if scheme == "time" else first != fold
        expected = LinearRegression().fit(X[train], Y[train]).predict(X[first == fold])
        np.testing.assert_allclose(predicted[first == fold], expected)
    assert len(cross_val_score(LinearRegression(), X, Y, cv=cv)) == cv.get_n_splits() == first.max() + 1
    assert len(cv.repeats) == repeats


def test_shuffled_frame_keeps_its_rows_folds_and_a_filtered_one_is_refused():
    cv, X = SharedFolds(layout_of()), pd.DataFrame({"x": OOF}).iloc[SHUFFLE]
    for fold, (_, valid) in enumerate(cv.split(X)):
        assert sorted(X.index[valid]) == list(range(fold, ROWS, 5))
    with pytest.raises(Rejected, match="wrong_row_count"):
        cv.split(X[1:])


def test_stale_index_is_refused_where_the_rows_have_no_ids(read):
    layout = Layout(layout_of().truth, "target", [], IdIndex.of_row_numbers("id", ROWS))
    with pytest.raises(Refusal) as refusal:
        read(pd.Series(OOF, SHUFFLE), layout)
    assert refusal.value.problems[0].code == "stale_index"
    np.testing.assert_array_equal(read(pd.Series(OOF[SHUFFLE], SHUFFLE), layout), OOF)
