"""Prediction files as people really save them give the clean file's arrays, or a message that names the cause."""

import gzip
import io
import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

from foldstack_stacking.scoring import score_oof
from foldstack_stacking.screen import screen_newcomer
from foldstack_stacking.truth import Predictions
from foldstack_submissions.bulk import split_upload
from foldstack_submissions.predictions import read_submission
from tests.support.files import refusal
from tests.support.problems import Toy

BINARY, MULTI, REGRESSION = (Toy(task, rows=600, features=True) for task in ("binary", "multiclass", "regression"))


def frames(toy, seed=1):
    return toy.frames(*toy.arrays(seed))


def mac_zip(entries):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as bundle:
        for name, content in entries.items():
            bundle.writestr(f"Archive/{name}", content if isinstance(content, str) else content.to_csv(index=False))
            bundle.writestr(f"__MACOSX/Archive/._{name}", b"\0\5\26\7")
        bundle.writestr("Archive/.DS_Store", b"\0")
    return archive.getvalue()


def text(frame, **style):
    return frame.sample(frac=1, random_state=1).to_csv(index=False, **style)


def whole_frame(frame):
    features = pd.DataFrame(BINARY.x[: BINARY.rows], columns=["x0", "x1", "x2", "x3"])
    return pd.concat([features, frame], axis=1).assign(target=BINARY.y, remark='two\nlines, "quoted"')


SAME = {
    "another order": lambda f: f[::-1],
    "index beside the id": lambda f: f[::-1].to_csv(),
    "R's row names": lambda f: f.set_axis(map(str, f.index + 1)).to_csv(quoting=2),
    "R's write.table": lambda f: f.set_axis(map(str, f.index + 1)).to_csv(sep=" ", quoting=2, index_label=False),
    "pandas index and unnamed column": lambda f: pd.DataFrame(f["prediction"].to_numpy()).to_csv(),
    "shuffled pandas index": lambda f: f[["prediction"]].sample(frac=1, random_state=0).to_csv(),
    "ids as the index": lambda f: f.set_index("id").rename_axis(None)[::-1].to_csv(),
    "one column": lambda f: f[["prediction"]],
    "headerless": lambda f: f["prediction"].to_csv(index=False, header=False),
    "headerless with ids": lambda f: text(f, header=False),
    "savetxt": lambda f: lambda file: np.savetxt(file, f["prediction"]),
    "npy (n,)": lambda f: f["prediction"].to_numpy(),
    "npy (n,1)": lambda f: f[["prediction"]].to_numpy(),
    "npy (n,2)": lambda f: np.column_stack([1 - f["prediction"], f["prediction"]]),
    "true label beside": lambda f: f.assign(target=BINARY.y)[["id", "target", "prediction"]],
    "encoded label beside": lambda f: f.assign(y=(BINARY.y == "no").astype(int)),
    "predicted label beside": lambda f: f.assign(label=np.where(f["prediction"] > 0.5, "yes", "no")),
    "named like the target": lambda f: f.rename(columns={"prediction": "target"}),
    "whole training frame": whole_frame,
    "two columns by class": lambda f: f.rename(columns={"prediction": "yes"}).assign(no=1 - f["prediction"]),
    "two numbered columns": lambda f: f[["id"]].assign(p0=1 - f["prediction"], p1=f["prediction"]),
    "parquet": lambda f: f[::-1].to_parquet,
    "feather": lambda f: f.to_feather,
    "npz": lambda f: lambda file: np.savez(file, id=f["id"].to_numpy(str)[::-1], oof=f["prediction"][::-1]),
    "gzip": lambda f: gzip.compress(text(f).encode()),
    "xlsx": lambda f: lambda file: f[::-1].to_excel(file, index=False, startrow=2),
    "zip from a Mac": lambda f: mac_zip({"oof.csv": f}),
    "semicolons and decimal commas": lambda f: text(f, sep=";", decimal=","),
    "tabs": lambda f: text(f, sep="\t"),
    "pipes": lambda f: text(f, sep="|"),
    "BOM": lambda f: text(f).encode("utf-8-sig"),
    "UTF-16": lambda f: text(f, sep="\t").encode("utf-16"),
    "CRLF": lambda f: text(f, lineterminator="\r\n"),
    "blank rows": lambda f: text(f).replace("\n", "\n\n,\n", 3) + ",\n\n",
    "title": lambda f: "Out-of-fold predictions, run 3\n\n" + text(f),
    "letter case and spaces": lambda f: text(f.set_axis([" ID ", "Prediction "], axis=1)),
}


@pytest.mark.parametrize("variant", SAME)
def test_variant_reads_as_the_clean_file(desk, variant):
    oof, test = frames(BINARY)
    reading = desk.read(desk.layout(BINARY), SAME[variant](oof), test)
    np.testing.assert_allclose(reading.predictions.oof, BINARY.arrays(1)[0], rtol=1e-14)
    assert not reading.holds


def test_report_says_how_the_file_was_read(desk):
    layout, (oof, test) = desk.layout(BINARY), frames(BINARY)
    joined = desk.read(layout, oof.assign(target=BINARY.y), test).report
    assert (joined["by_position"], joined["oof"]["columns"], joined["folds"]) == (False, ["prediction"], "not declared")
    assert all(words in " ".join(joined["sentences"]) for words in ("joined by id", "true label", "'yes'"))
    for bare in (oof["prediction"].to_numpy(), oof[["prediction"]].to_csv()):
        assert desk.read(layout, bare, test).report["by_position"]


@pytest.mark.parametrize(
    ("ids", "respell"),
    [
        (["00417", "5813050e4", "006388_0", "NA", "417", "1+1"], str),
        (["7", "8", "9", "10", "11", "12"], float),
        (["007", "008", "009", "010", "011", "012"], int),
    ],
)
def test_ids_are_text_and_match_loosely_only_one_to_one(desk, ids, respell):
    layout = desk.dataset(pd.DataFrame({"id": ids, "target": range(6)}), "regression").layout
    oof = pd.DataFrame({"id": list(map(respell, ids)), "p": np.arange(6) + 0.5})[::-1]
    assert desk.read(layout, oof).predictions.oof.tolist() == [0.5, 1.5, 2.5, 3.5, 4.5, 5.5]
    assert layout.train_index.ids.to_pylist() == ids


@pytest.mark.parametrize(
    "names", [["pred_rep0", "pred_rep1", "pred_rep2"], ["fold_0", "fold_1"], ["1400", "1300", "1200"], ["p_0", "p_1"]]
)
def test_several_candidates_are_named_and_can_be_picked_or_averaged(desk, names):
    layout, models = desk.layout(BINARY), [BINARY.arrays(seed) for seed in range(len(names))]
    oof, test = (
        frame[["id"]].assign(**{name: model[side] for name, model in zip(names, models, strict=True)})
        for side, frame in enumerate(frames(BINARY))
    )
    problem = refusal(desk.read, layout, oof)["ambiguous_columns"]
    assert list(problem.examples) == names
    picked, averaged = (desk.read(layout, oof, test, columns=problem.choices[at].value) for at in (1, -1))
    np.testing.assert_array_equal(picked.predictions.test, models[1][1])
    np.testing.assert_allclose(averaged.predictions.oof, np.mean([model[0] for model in models], axis=0))


def test_columns_that_each_hold_one_fold_are_put_together(desk):
    layout, (oof, _) = desk.layout(BINARY), frames(BINARY)
    parts = {f"fold_{k}": oof["prediction"].where(layout.truth.folds[:, 0] == k) for k in range(5)}
    reading = desk.read(layout, oof[["id"]].assign(**parts), columns=",".join(parts))
    np.testing.assert_array_equal(reading.predictions.oof, oof["prediction"])


@pytest.mark.parametrize(
    "names",
    [
        ["a", "b", "c"],
        ["c0", "c1", "c2"],
        ["score_1", "score_2", "score_3"],
        ["proba_a", "proba_b", "proba_c"],
        ["c0_mymodel", "c1_mymodel", "c2_mymodel"],
        ["P(A)", "P(B)", "P(C)"],
        ["0", "1", "2"],
    ],
)
def test_class_columns_are_matched_by_name_in_any_order(desk, names):
    oof = frames(MULTI)[0].set_axis(["id", *names], axis=1).assign(target=MULTI.y)
    reading = desk.read(desk.layout(MULTI), oof[[names[2], "id", names[0], "target", names[1]]])
    np.testing.assert_array_equal(reading.predictions.oof, MULTI.arrays(1)[0])


@pytest.mark.parametrize("names", [["p1", "p2", "p7"], ["p0", "p1", "p2"], ["p1", "p2", "p3"]])
def test_numbered_columns_serve_integer_classes_with_gaps(desk, names):
    layout = desk.dataset(pd.DataFrame({"target": [7, 1, 2] * 5}), "multiclass").layout
    oof = pd.DataFrame(np.tile([0.2, 0.3, 0.5], (15, 1)), columns=names)
    assert desk.read(layout, oof[names[::-1]]).predictions.oof[0].tolist() == [0.2, 0.3, 0.5]


def test_exact_zeros_and_float32_rounding_give_a_finite_loss(desk):
    layout, oof = desk.layout(MULTI), MULTI.arrays(1)[0].astype(np.float32)
    oof[:5] = [1, 0, 0]
    reading = desk.read(layout, oof)
    np.testing.assert_array_equal(reading.predictions.oof, oof)
    assert np.isfinite(score_oof(layout.truth, reading.predictions.oof).overall)


def test_inflated_rows_buy_no_better_loss(desk):
    oof = MULTI.arrays(1)[0] * 0.9 + 0.1 / 3
    np.testing.assert_allclose(desk.read(desk.layout(MULTI), oof * 1.04).predictions.oof, oof)


@pytest.mark.parametrize(
    ("toy", "spoil", "code"),
    [
        (MULTI, lambda p: p / 2, "row_sums"),
        (MULTI, lambda p: p[:, :2], "class_columns"),
        (MULTI, np.log, "logits"),
        (MULTI, lambda p: np.array(MULTI.classes)[p.argmax(axis=1)], "hard_labels"),
        (BINARY, logit, "logits"),
        (BINARY, lambda p: 100 * p, "percentages"),
        (BINARY, np.round, "hard_labels"),
        (BINARY, lambda p: np.where(p > 0.5, "yes", "no"), "hard_labels"),
        (BINARY, lambda p: np.where(p > 0.9, np.inf, p), "not_finite"),
        (BINARY, lambda p: p[:-1], "wrong_row_count"),
        (BINARY, lambda p: (BINARY.y == "yes").astype(float), "labels_as_predictions"),
        (REGRESSION, lambda p: REGRESSION.y.astype(np.float32), "labels_as_predictions"),
    ],
)
def test_wrong_kind_of_value_is_rejected_with_its_cause(desk, toy, spoil, code):
    assert list(refusal(desk.read, desk.layout(toy), spoil(toy.arrays(1)[0]))) == [code]


def test_each_metric_takes_what_it_can_score(desk):
    p, classes = BINARY.arrays(1)[0], np.array(MULTI.classes)
    assert desk.read(desk.layout(BINARY, metric="roc_auc"), logit(p)).predictions.oof.min() < 0
    labels = desk.read(desk.layout(BINARY, metric="f1"), np.where(p > 0.5, "yes", "no"))
    np.testing.assert_array_equal(labels.predictions.oof, p > 0.5)
    order = np.argsort(-MULTI.arrays(1)[0], axis=1)
    ranked = frames(MULTI)[0][["id"]].assign(target=[" ".join(classes[row]) for row in order])
    scores = desk.read(desk.layout(MULTI, metric="map@3"), ranked).predictions.oof
    np.testing.assert_array_equal(np.argsort(-scores, axis=1), order)


def test_every_fault_is_reported_at_once_with_counts_and_ids(desk):
    oof, test = frames(BINARY)
    oof = pd.concat([oof[3:], oof[10:12], oof[:1].assign(id="stranger")])
    oof.iloc[0, 1] = np.nan
    problems = refusal(desk.read, desk.layout(BINARY), oof, test.assign(prediction=test["prediction"] * 5))
    counts = {code: problem.count for code, problem in problems.items()}
    assert counts == {"missing_ids": 3, "repeated_ids": 2, "unknown_ids": 1, "not_finite": 1, "summed_over_folds": None}
    assert problems["missing_ids"].examples == ("r0000000", "r0000001", "r0000002")
    assert problems["not_finite"].examples == ("r0000003",)


def test_empty_and_swapped_files_are_rejected(desk):
    layout, (oof, test) = desk.layout(BINARY), frames(BINARY)
    assert list(refusal(desk.read, layout, oof[:0])) == ["no_rows"]
    assert next(iter(refusal(desk.read, layout, test, oof))) == "files_swapped"


@pytest.mark.parametrize("first_block", ["absent", "NaN", "filled"])
def test_first_block_of_ordered_folds_may_be_left_out_and_no_other(desk, first_block):
    layout, (oof, _) = desk.layout(REGRESSION, time_column="x0"), frames(REGRESSION)
    scored = layout.truth.scored
    blanked = oof.assign(prediction=oof["prediction"].where(scored))
    sent = {"absent": oof[scored], "NaN": blanked, "filled": oof}[first_block]
    np.testing.assert_array_equal(desk.read(layout, sent).predictions.oof, blanked["prediction"])
    assert refusal(desk.read, layout, oof[scored][1:])["missing_ids"].count == 1


def test_fold_column_is_checked_as_a_partition(desk):
    layout, (oof, test) = desk.layout(BINARY), frames(BINARY)
    renumbered = desk.read(layout, oof.assign(kfold=(layout.truth.folds[:, 0] + 2) % 5 + 1)[::-1], test)
    assert (renumbered.report["folds"], renumbered.holds) == ("checked", ())
    other = desk.read(layout, oof.assign(fold=np.arange(BINARY.rows) % 5), test)
    assert [problem.code for problem in other.holds] == ["different_folds"]
    assert [problem.code for problem in desk.read(layout, oof).holds] == ["no_test_file"]


@pytest.mark.parametrize("content", [pickle.dumps([0.5]), np.array([{}, {}], dtype=object)])
def test_pickle_is_refused_unread_with_the_line_that_converts_it(desk, content):
    assert "Convert it" in refusal(desk.read, desk.layout(BINARY), content)["pickle_refused"].message


def screened(desk, toy, oof, test, **options):
    layout = desk.layout(toy)
    reading = desk.read(layout, oof, test, **options)
    others = {str(seed): Predictions(*toy.arrays(seed)) for seed in range(2, 7)}
    by_position = reading.report["by_position"]
    return screen_newcomer(layout.truth, reading.predictions, others, by_position=by_position, classes=layout.classes)


@pytest.mark.parametrize(
    ("toy", "spoil"),
    [
        (BINARY, lambda oof, test: (oof[::-1], test)),
        (BINARY, lambda oof, test: (1 - oof, 1 - test)),
        (BINARY, lambda oof, test: (oof, test[::-1])),
        (REGRESSION, lambda oof, test: (oof, test * 5)),
    ],
)
def test_file_that_only_statistics_can_fault_is_held(desk, toy, spoil):
    assert not screened(desk, toy, *toy.arrays(1)).held
    assert screened(desk, toy, *spoil(*toy.arrays(1))).held


def test_unnamed_class_columns_in_another_order_are_held_with_the_choice_that_mends_them(desk):
    oof, test = (values[:, [1, 2, 0]] for values in MULTI.arrays(1))
    (problem,) = screened(desk, MULTI, oof, test).problems
    assert (problem.code, problem.examples) == ("class_order", ("b", "c", "a"))
    (choice,) = problem.choices
    mended = desk.read(desk.layout(MULTI), oof, test, **{choice.option: choice.value})
    np.testing.assert_array_equal(mended.predictions.test, MULTI.arrays(1)[1])


def read_parts(desk, toy, oof, test=None, name="models.zip"):
    layout = desk.layout(toy)
    parts = split_upload(layout, desk.file(oof, name), desk.file(test, name), desk.folder)
    return {
        part.name: part.problems[0].code if part.problems else read_submission(layout, part.oof, part.test).predictions
        for part in parts
    }


@pytest.mark.parametrize(
    "paths",
    [
        ("{}_oof.csv", "{}_test.csv"),
        ("oof_{}.csv", "sub_{}.csv"),
        ("oof/{}.csv", "test/{}.csv"),
        ("oof_{}.csv", "pred_{}.csv"),
        ("{}/oof.csv", "{}/test_preds.csv"),
        ("{}.csv", "{}.test.csv"),
    ],
)
def test_zip_is_paired_by_name(desk, paths):
    names = ["lgbm_v1", "lgbm_v2"]
    entries = {
        path.format(name): frame
        for seed, name in enumerate(names)
        for path, frame in zip(paths, frames(BINARY, seed), strict=True)
    }
    entries |= {"orphan_test.csv": frames(BINARY)[1], "README.md": "notes"}
    parts = read_parts(desk, BINARY, mac_zip(entries))
    assert parts.pop("orphan") == "unpaired_file"
    assert list(parts) == names
    for seed, name in enumerate(names):
        np.testing.assert_array_equal(parts[name].test, BINARY.arrays(seed)[1])


def test_wide_pair_gives_one_submission_per_model(desk):
    def wide(side, suffix):
        models = [frames(MULTI, seed)[side].set_index("id").add_prefix(f"m{seed}_{suffix}_") for seed in range(3)]
        return pd.concat(models[:: 1 - 2 * side], axis=1).to_csv(sep=";", decimal=",")

    parts = read_parts(desk, MULTI, wide(0, "oof"), wide(1, "test"), "wide.csv")
    assert list(parts) == ["m0", "m1", "m2"]
    for seed, predictions in enumerate(parts.values()):
        np.testing.assert_array_equal(predictions.oof, MULTI.arrays(seed)[0])
        np.testing.assert_array_equal(predictions.test, MULTI.arrays(seed)[1])


def with_features(desk, *names, metric=None):
    train = pd.DataFrame({"id": BINARY.ids[: BINARY.rows], "target": BINARY.y}).assign(**dict.fromkeys(names, 1.5))
    return desk.dataset(train, metric=metric).layout


def test_prediction_named_like_a_feature_is_not_passed_over(desk):
    ids, p = frames(BINARY)[0][["id"]], BINARY.arrays(1)[0]
    for features, sent in ((["X1"], ids.assign(X0=1 - p, X1=p)), (["1", "2"], np.column_stack([1 - p, p]))):
        np.testing.assert_array_equal(desk.read(with_features(desk, *features), sent).predictions.oof, p)
    layout = with_features(desk, "Score", "age", "size")
    assert "ambiguous_columns" in refusal(desk.read, layout, ids.assign(score=p, std=p / 7))


def test_labels_beside_unrelated_numbers_are_not_passed_over(desk):
    ids, p = frames(BINARY)[0][["id"]], BINARY.arrays(1)[0]
    sent = ids.assign(prediction=np.where(p > 0.5, "yes", "no"), other=BINARY.arrays(2)[0])
    assert "ambiguous_columns" in refusal(desk.read, with_features(desk, metric="accuracy"), sent)


def test_sample_placeholder_in_the_test_file_is_not_read(desk):
    oof, test = frames(BINARY)
    for name in ("lgb", "target"):
        reading = desk.read(desk.layout(BINARY), oof.rename(columns={"prediction": name}), test.assign(target=0.5))
        np.testing.assert_array_equal(reading.predictions.test, test["prediction"])


def test_two_class_columns_must_sum_to_one_unless_scores_will_do(desk):
    ids, p = frames(BINARY)[0][["id"]], BINARY.arrays(1)[0]
    for names in (("no", "yes"), ("proba_0", "proba_1")):
        halved = ids.assign(**dict(zip(names, ((1 - p) / 2, p / 2), strict=True)))
        assert list(refusal(desk.read, desk.layout(BINARY), halved)) == ["row_sums"]
    logits = ids.assign(no=BINARY.x[: BINARY.rows, 0], yes=BINARY.x[: BINARY.rows, 0] + logit(p))
    np.testing.assert_allclose(desk.read(desk.layout(BINARY, metric="auc"), logits).predictions.oof, logit(p))


def test_class_order_option_leaves_a_test_file_with_named_classes_alone(desk):
    oof, test = MULTI.arrays(1)
    reading = desk.read(desk.layout(MULTI), oof[:, [0, 2, 1]], frames(MULTI)[1], classes="a,c,b")
    np.testing.assert_array_equal([reading.predictions.oof, reading.predictions.test], [oof, test])


def test_picked_model_is_not_paired_with_anothers_test_column(desk):
    oof, test = (frame.rename(columns={"prediction": "xgb"}) for frame in frames(BINARY))
    wide = oof.assign(lgb=BINARY.arrays(2)[0])
    assert "xgb" in refusal(desk.read, desk.layout(BINARY), wide, test, columns="lgb")["column_not_found"].message


def test_square_grid_of_classes_and_seeds_is_grouped_by_what_sums_to_one(desk):
    columns = {f"c{k}_seed{seed}": MULTI.arrays(seed)[0][:, k] for k in range(3) for seed in range(3)}
    parts = read_parts(desk, MULTI, frames(MULTI)[0][["id"]].assign(**columns), name="wide.csv")
    np.testing.assert_array_equal([part.oof for part in parts.values()], [MULTI.arrays(seed)[0] for seed in range(3)])


def test_every_column_of_a_wide_file_gets_a_verdict(desk):
    wide = frames(BINARY)[0].assign(svm=BINARY.arrays(2)[0].round(), crashed=np.nan)
    parts = split_upload(desk.layout(BINARY), desk.file(wide), None, desk.folder)
    assert [part.name for part in parts] == ["prediction", "svm", "crashed"]


def test_zip_pairs_numbered_files(desk):
    oof, test = frames(BINARY)
    parts = read_parts(desk, BINARY, mac_zip({"oof1.csv": oof, "sub1.csv": test, "oof2.csv": oof, "sub2.csv": test}))
    assert [part.test is not None for part in parts.values()] == [True, True]
