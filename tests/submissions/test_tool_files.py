"""Files as other tools write them, and label columns as evidence of the row order."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

from tests.support.files import refusal
from tests.support.problems import Toy

BINARY, MULTI, REGRESSION = (Toy(task, rows=200) for task in ("binary", "multiclass", "regression"))


def parts(toy, layout):
    """What every tool's table is made of, fold by fold."""
    p = toy.arrays(1)[0]
    wide = np.column_stack([1 - p, p]) if toy.task == "binary" else p
    frame = pd.DataFrame(wide if toy.classes else {}, columns=toy.classes, index=range(toy.rows))
    decided = np.array(toy.classes)[wide.argmax(axis=1)] if toy.classes else p
    frame = frame.assign(decided=decided, truth=toy.y, row=frame.index + 1, fold=layout.truth.folds[:, 0] + 1)
    return frame.sort_values("fold", kind="stable").reset_index(drop=True)


def from_r(frame):
    return frame.set_axis(map(str, frame.index + 1)).to_csv(quoting=2)


def caret(f, classes):
    columns = {"pred": f.decided, "obs": f.truth, **f[classes], "rowIndex": f.row, "mtry": 2, "lambda": 0.01}
    return from_r(pd.DataFrame(columns).assign(Resample="Fold" + f.fold.astype(str)))


def tidymodels(f, classes):
    columns = {".pred_class" if classes else ".pred": f.decided, **f[classes].add_prefix(".pred_")}
    folds = {"id": "Repeat1", "id2": "Fold" + f.fold.astype(str)}
    return pd.DataFrame({**columns, **folds, ".row": f.row, "penalty": 0.1, "target": f.truth, ".config": "Model1"})


def mlr3(f, classes):
    more = f[classes].add_prefix("prob.") if classes else {"se": f.decided.abs() / 9 + 0.1}
    return pd.DataFrame({"row_ids": f.row, "truth": f.truth, "response": f.decided, **more, "iteration": f.fold})


def pycaret(f, classes, label="prediction_label", score="prediction_score", raw=True):
    f = f.sort_values("row")
    scores = f[classes].add_prefix(f"{score}_") if raw else {score: f[classes].max(axis=1)}
    return pd.DataFrame({"engineered": f.row % 7 / 3, "target": f.truth, label: f.decided, **scores})


def catboost(f, classes):
    f = f.sort_values("row")
    if len(classes) == 3:
        raw = np.log(f[classes]).add_prefix("RawFormulaVal:Class=")
        columns = {**raw, **f[classes].add_prefix("Probability:Class="), "Class": f.decided}
    else:
        columns = {"RawFormulaVal": logit(f.yes), "Probability": f.yes} if classes else {"RawFormulaVal": f.decided}
    return pd.DataFrame({"SampleId": f.row - 1, **columns, "Label": f.truth}).to_csv(sep="\t", index=False)


@pytest.mark.parametrize("toy", [BINARY, MULTI, REGRESSION], ids=lambda toy: toy.task)
@pytest.mark.parametrize("write", [caret, tidymodels, mlr3, pycaret, catboost])
def test_tools_table_reads_as_the_clean_file(desk, toy, write):
    layout = desk.layout(toy)
    reading = desk.read(layout, write(parts(toy, layout), toy.classes))
    np.testing.assert_allclose(reading.predictions.oof, toy.arrays(1)[0])
    assert reading.report["folds"] == ("not declared" if write in (pycaret, catboost) else "checked")
    assert not reading.report["by_position"]


@pytest.mark.parametrize("metric", ["log_loss", "roc_auc", "f1"])
@pytest.mark.parametrize("names", [("prediction_label", "prediction_score"), ("Label", "Score"), ("guess", "sure")])
@pytest.mark.parametrize("threshold", [0.5, 0.3])
def test_score_of_the_predicted_label_becomes_the_positive_class_probability(desk, metric, names, threshold):
    def table(p):
        yes = p > (0.5 if names[0] == "guess" else threshold)
        return pd.DataFrame({names[0]: np.where(yes, "yes", "no"), names[1]: np.where(yes, p, 1 - p)})

    oof, test = BINARY.arrays(1)
    test = test / 4  # so that one class is never predicted
    predictions = desk.read(desk.layout(BINARY, metric=metric), table(oof), table(test)).predictions
    np.testing.assert_allclose([predictions.oof, predictions.test], [oof, test])


def test_pycarets_one_score_for_several_classes_serves_accuracy_and_not_log_loss(desk):
    layout = desk.layout(MULTI)
    sent = pycaret(parts(MULTI, layout), MULTI.classes, raw=False)
    assert "raw_score=True" in refusal(desk.read, layout, sent)["class_columns"].message
    read = desk.read(desk.layout(MULTI, metric="accuracy"), sent).predictions.oof
    np.testing.assert_array_equal(read.argmax(axis=1), MULTI.arrays(1)[0].argmax(axis=1))


@pytest.mark.parametrize(("labels", "first"), [("abc", 0), ("abc", 1), ((1, 2, 3), 0), ((10, 20, 30), 1)])
def test_class_codes_count_the_sorted_labels_in_both_files(desk, labels, first):
    train = pd.DataFrame({"target": pd.Series(MULTI.y).map(dict(zip("abc", labels, strict=True)))})
    layout = desk.dataset(train, "multiclass", "accuracy", test=pd.DataFrame({"id": [0, 1]})).layout
    codes = MULTI.arrays(1)[0].argmax(axis=1)
    reading = desk.read(layout, codes + first, np.array([1, 2]))
    np.testing.assert_array_equal(reading.predictions.oof.argmax(axis=1), codes)
    assert reading.predictions.test.argmax(axis=1).tolist() == [1 - first, 2 - first]


def test_codes_in_an_unknown_order_are_not_guessed(desk):
    codes = (MULTI.arrays(1)[0].argmax(axis=1) + 1) % 3
    assert "class codes" in refusal(desk.read, desk.layout(MULTI, metric="accuracy"), codes)["class_columns"].message


def with_labels(toy, name, order, labels=None):
    labels = toy.y if labels is None else labels
    return toy.frames(*toy.arrays(1))[0].drop(columns="id").assign(**{name: labels}).iloc[order]


@pytest.mark.parametrize("toy", [BINARY, MULTI, REGRESSION], ids=lambda toy: toy.task)
@pytest.mark.parametrize("name", ["y_true", "target", "c7"])
def test_label_column_proves_or_refutes_the_order(desk, toy, name):
    layout, shuffled = desk.layout(toy), np.random.default_rng(0).permutation(toy.rows)
    proven = desk.read(layout, with_labels(toy, name, np.arange(toy.rows))).report
    assert not proven["by_position"] and "proves" in " ".join(proven["sentences"])
    assert list(refusal(desk.read, layout, with_labels(toy, name, shuffled))) == ["wrong_row_order"]
    wrong_ids = with_labels(toy, name, shuffled).assign(id=toy.ids[: toy.rows])
    assert "ids do not belong" in refusal(desk.read, layout, wrong_ids)["wrong_row_order"].message


def test_encoded_labels_refute_an_order_that_is_wrong_in_part(desk):
    order = np.r_[np.arange(160), 199:159:-1]
    sent = with_labels(BINARY, "y_true", order, (BINARY.y == "yes").astype(int))
    assert list(refusal(desk.read, desk.layout(BINARY), sent)) == ["wrong_row_order"]


def test_cleaned_labels_and_decisions_with_the_true_counts_refute_nothing(desk):
    layout, p = desk.layout(BINARY), BINARY.arrays(1)[0]
    cleaned = np.where(p > 0.95, "yes", BINARY.y)
    cleaned[np.flatnonzero(cleaned == "no")[:3]] = "yes"
    decided = np.where(p >= np.sort(p)[np.sum(BINARY.y == "no")], "yes", "no")
    for name, labels in (("y_true", cleaned), ("target", decided)):
        np.testing.assert_array_equal(
            desk.read(layout, with_labels(BINARY, name, slice(None), labels)).predictions.oof, p
        )


def test_labels_settle_whether_an_index_holds_ids_or_row_numbers(desk):
    ids, p = np.random.default_rng(0).permutation(200), BINARY.arrays(1)[0]
    layout = desk.dataset(pd.DataFrame({"id": ids, "target": BINARY.y})).layout
    for index in (ids, np.arange(200)):
        sent = pd.DataFrame({"p": p, "y": BINARY.y}, index)[::-1]
        assert "ambiguous_index" in refusal(desk.read, layout, sent[["p"]].to_csv())
        np.testing.assert_array_equal(desk.read(layout, sent.to_csv()).predictions.oof, p)


def test_every_kind_of_bad_cell_is_reported_at_once(desk):
    oof = BINARY.frames(*BINARY.arrays(1))[0].astype(str)
    oof.loc[:5, "prediction"] = ["oops", "True", "", "inf", "nan", "1.3"]
    problems = refusal(desk.read, desk.layout(BINARY), oof)
    assert {code: one.count for code, one in problems.items()} == {
        "not_numbers": 2,
        "not_finite": 3,
        "out_of_range": None,
    }
    oof = MULTI.frames(*MULTI.arrays(1))[0].astype(str)
    oof.loc[0, "a"], oof.loc[1, "b"], oof.loc[2, ["a", "b", "c"]] = "n.a", "", "0.1"
    assert list(refusal(desk.read, desk.layout(MULTI), oof)) == ["not_numbers", "not_finite", "row_sums"]


@pytest.mark.parametrize("with_probabilities", [True, False])
def test_three_leftover_columns_are_not_taken_for_three_classes(desk, with_probabilities):
    oof, p = MULTI.frames(*MULTI.arrays(1))[0], MULTI.arrays(1)[0]
    right = np.array(MULTI.classes)[p.argmax(axis=1)] == MULTI.y
    sent = (oof if with_probabilities else oof[["id"]]).assign(guess=p.argmax(axis=1), sure=p.max(axis=1), x=right)
    read = desk.read(desk.layout(MULTI, metric="accuracy"), sent).predictions.oof
    np.testing.assert_array_equal(read.argmax(axis=1), p.argmax(axis=1))


@pytest.mark.parametrize(
    ("labels", "prefix"), [(["False", "True"], ""), (["False", "True"], "class_"), (["false", "mixed", "true"], "")]
)
def test_column_of_a_class_called_true_is_a_prediction(desk, labels, prefix):
    random = np.random.default_rng(0)
    p = random.dirichlet(np.ones(len(labels)), 200)
    y = [random.choice(labels, p=row) for row in p]
    layout = desk.dataset(pd.DataFrame({"target": y}), "binary" if len(labels) == 2 else "multiclass").layout
    read = desk.read(layout, pd.DataFrame(p, columns=labels).add_prefix(prefix)).predictions.oof
    np.testing.assert_allclose(read, p[:, 1] if len(labels) == 2 else p)


@pytest.mark.parametrize(
    ("codes", "names"),
    [([0, 1], ["prediction_label", "prediction_score"]), (["LABEL_0", "LABEL_1"], ["label", "score"])],
)
def test_score_belongs_to_a_predicted_label_that_is_given_as_a_code(desk, codes, names):
    p = BINARY.arrays(1)[0]
    file = pd.DataFrame(dict(zip(names, [np.array(codes)[(p > 0.5) * 1], np.maximum(p, 1 - p)], strict=True)))
    np.testing.assert_allclose(desk.read(desk.layout(BINARY), file).predictions.oof, p)
