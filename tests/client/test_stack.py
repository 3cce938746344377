"""`foldstack.stack` matches rows as `submit` does, and says whom it leaves out."""

import numpy as np
import pandas as pd
import pytest

import foldstack
from tests.stacking.cases import make_case

SHUFFLE = np.random.default_rng(0).permutation(600)
INDEXES = {
    "row numbers": pd.RangeIndex(600),
    "from one": pd.RangeIndex(1, 601),
    "shuffled": pd.Index(SHUFFLE),
    "text": pd.Index([f"k{number}x" for number in SHUFFLE], name="key"),
    "dates": pd.date_range("2020-01-01", periods=600),
    "two levels": pd.MultiIndex.from_product([range(20), range(30)]),
}


def stacked(case, **changes):
    given = {"oof": case.oof, "y": case.y, "folds": case.folds, "test": case.test, "screen": False} | changes
    return foldstack.stack(**given, task=case.task, effort="quick")


def assert_same(result, case):
    np.testing.assert_allclose(result.test_predictions, case.stack().test_predictions)


def refusal(case, **changes):
    with pytest.raises(foldstack.Refusal) as caught:
        stacked(case, **changes)
    return caught.value.problems[0].code


@pytest.mark.parametrize("index", INDEXES.values(), ids=INDEXES)
def test_members_folds_and_test_rows_are_matched_by_index(index):
    case = make_case("regression")
    by_fold = np.argsort(case.folds, kind="stable")
    oof = case.oof | {"m1": pd.Series(case.oof["m1"], index).iloc[by_fold], "m2": pd.Series(case.oof["m2"])}
    test = {name: pd.Series(values, index) for name, values in case.test.items()}
    test["m3"] = test["m3"].iloc[::-1]
    folds = pd.Series(case.folds, index).iloc[by_fold]
    assert_same(stacked(case, oof=oof, y=pd.Series(case.y, index), folds=folds, test=test), case)


def test_beside_plain_labels_an_index_of_row_numbers_places_the_rows():
    case = make_case("binary")
    assert_same(stacked(case, oof=pd.DataFrame(case.oof).iloc[SHUFFLE]), case)


def test_members_that_share_an_index_of_ids_need_none_on_the_labels():
    case = make_case("binary")
    assert_same(stacked(case, oof=pd.DataFrame(case.oof, INDEXES["text"])), case)


def test_a_member_sorted_by_index_is_matched_with_shuffled_labels():
    case = make_case("regression")
    oof = case.oof | {"m0": pd.Series(case.oof["m0"], SHUFFLE).sort_index()}
    assert_same(stacked(case, oof=oof, y=pd.Series(case.y, SHUFFLE)), case)


def test_test_predictions_follow_the_test_features():
    case, index = make_case("regression"), INDEXES["text"]
    features = pd.DataFrame({"x": np.zeros(600)}, index)
    test = pd.DataFrame(case.test, index).sort_index()
    assert_same(stacked(case, test=test, features=features, test_features=features), case)


def test_a_member_may_leave_out_the_rows_that_are_never_scored():
    case = make_case("regression")
    case.folds[:100] = -1
    assert_same(stacked(case, oof=case.oof | {"m0": pd.Series(case.oof["m0"]).iloc[100:]}), case)


def test_class_columns_are_matched_by_name():
    case, classes = make_case("multiclass"), np.array(["a", "b", "c"])
    oof, test = (
        {name: pd.DataFrame(values, columns=classes)[["c", "a", "b"]] for name, values in side.items()}
        for side in (case.oof, case.test)
    )
    assert_same(stacked(case, oof=oof, test=test, y=classes[case.y]), case)


def test_an_index_that_cannot_be_matched_is_refused():
    case, text = make_case("regression"), INDEXES["text"]
    member = pd.Series(case.oof["m0"], text)
    assert refusal(case, oof=case.oof | {"m0": member}, y=pd.Series(case.y)) == "unknown_index"
    assert refusal(case, oof=case.oof | {"m0": member.iloc[5:]}, y=pd.Series(case.y, text)) == "missing_ids"
    assert refusal(case, oof=case.oof | {"m0": member, "m1": member.iloc[::-1]}) == "unknown_index"
    assert refusal(case, oof=pd.DataFrame(case.oof, SHUFFLE)) == "stale_index"


def test_a_fitted_stack_refuses_members_in_different_orders():
    case = make_case("regression")
    test = {name: pd.Series(values) for name, values in case.test.items()}
    with pytest.raises(foldstack.Refusal, match="different orders"):
        stacked(case).model.predict(test | {"m1": test["m1"].iloc[::-1]})


def test_a_held_member_is_named_in_a_warning():
    case = make_case("regression", rows=2000, members=6)
    case.test["m5"] = case.test["m5"][::-1]
    with pytest.warns(foldstack.HeldWarning, match="'m5' is held out of the stack"):
        assert stacked(case, screen=True).held == ["m5"]
