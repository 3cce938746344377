"""A host's own files: train, test, solution, folds and the sample submission."""

import io

import numpy as np
import pandas as pd
import pytest

from foldstack_submissions import export
from foldstack_submissions.layout import Layout
from foldstack_submissions.preview import preview
from tests.support.files import refusal

ROWS = 30
FOLD = np.arange(ROWS) % 3
TRAIN = pd.DataFrame({"id": [f"{row:03d}" for row in range(ROWS)], "x": np.arange(ROWS) / 2, "target": [0, 1] * 15})
TEST = pd.DataFrame({"id": [f"t{row}" for row in range(ROWS)], "x": np.arange(ROWS) / 3})


def written(write, *arguments):
    file = io.BytesIO()
    write(*arguments, file)
    return file.getvalue().decode()


def test_labels_alone_are_enough_and_rows_are_numbered_where_there_is_no_id(desk):
    with_id = desk.dataset(TRAIN[["id", "target"]].rename(columns={"id": "image_id"}))
    assert (with_id.features, with_id.layout.id_columns("oof")) == (None, ["image_id"])
    numbered = desk.dataset(TRAIN[["x", "target"]], test=TEST[["x"]])
    assert numbered.layout.train_index.ids.to_pylist()[:3] == ["0", "1", "2"]
    assert written(numbered.test_csv).startswith("id,x\n0,0.0\n")


@pytest.mark.parametrize("labels", [["False", "True"], ["2", "7", "10"], ["01", "02", "10"], ["EU", "NA", "SA"]])
def test_labels_are_kept_as_typed_on_export(desk, labels):
    task = "binary" if len(labels) == 2 else "multiclass"
    train = TRAIN.assign(target=labels[::-1] * (ROWS // len(labels)))
    layout = desk.dataset(train, task, "accuracy", test=TEST).layout
    assert layout.classes == labels
    last_class = np.ones(ROWS) if task == "binary" else np.tile([0, 0, 1.0], (ROWS, 1))
    assert written(export.write_submission, layout, last_class).startswith(f"id,target\nt0,{labels[-1]}\n")


def test_host_may_name_the_positive_class(desk):
    layout = desk.dataset(TRAIN, positive_class="0").layout
    assert (layout.classes, layout.truth.y[0]) == (["1", "0"], 1)
    assert desk.read(layout, np.tile([0.8, 0.2], (ROWS, 1))).predictions.oof[0] == 0.8


@pytest.mark.parametrize(
    "folds",
    [
        TRAIN[["id"]].assign(fold=FOLD)[::-1],
        TRAIN[["id"]].assign(kfold=FOLD + 1),
        TRAIN[["id"]].assign(fold=FOLD.astype(float)),
        TRAIN[["id"]].assign(part=np.array(list("ABC"))[FOLD]),
        TRAIN[["id"]].assign(**{f"fold_{k}": (k == FOLD).astype(int) for k in range(4)}),
        TRAIN[["id"]].assign(**{f"fold_{k}": np.where(k == FOLD, "val", "train") for k in range(3)}),
        TRAIN[["id"]].assign(fold=np.array(["week2", "week9", "week10"])[FOLD]),
        TRAIN.assign(fold=FOLD),
        FOLD,
    ],
)
def test_folds_are_imported_however_they_are_written(desk, folds):
    np.testing.assert_array_equal(desk.dataset(TRAIN, folds=folds).layout.truth.folds, FOLD[:, None])


def test_several_fold_columns_are_repeats_unless_the_host_picks_one(desk):
    folds = TRAIN[["id"]].assign(fold=FOLD, fold_2=np.sort(FOLD))
    assert desk.dataset(TRAIN, folds=folds).layout.truth.folds.shape == (ROWS, 2)
    assert desk.dataset(TRAIN, folds=folds, fold_columns="fold_2").layout.truth.folds.T.tolist() == [sorted(FOLD)]


def test_fold_column_in_the_training_file_is_used_and_is_no_feature(desk):
    dataset = desk.dataset(TRAIN.assign(kfold=FOLD))
    assert (list(dataset.features), dataset.layout.truth.folds[:, 0].tolist()) == (["x"], FOLD.tolist())


def test_imported_folds_must_follow_time_where_there_is_a_time_column(desk):
    truth = desk.dataset(TRAIN, folds=np.sort(FOLD), time_column="x").layout.truth
    assert (truth.ordered, truth.folds[:, 0].tolist()) == (True, sorted(FOLD - 1))
    assert list(refusal(desk.dataset, TRAIN, folds=FOLD, time_column="x")) == ["folds_not_in_time_order"]


@pytest.mark.parametrize("style", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y %H:%M", "%b %d, %Y"])
def test_dates_order_the_folds_in_any_clear_spelling(desk, style):
    days = pd.date_range("2023-12-01", periods=ROWS, freq="5D")[::-1]
    dataset = desk.dataset(TRAIN.assign(day=days.strftime(style)), time_column="day")
    assert dataset.layout.truth.times.tolist() == list(range(ROWS))[::-1]
    assert dataset.features["day"].tolist() == days.tolist()


def test_test_dates_that_read_both_ways_follow_the_training_file(desk):
    days, later = pd.date_range("2023-05-01", periods=ROWS), pd.to_datetime(["2024-02-01", "2024-02-03"] * 15)
    for style in ("%d/%m/%Y", "%m/%d/%Y", "%d %b %Y"):
        dataset = desk.dataset(TRAIN.assign(day=days.strftime(style)), test=TEST.assign(day=later.strftime(style)))
        assert (dataset.features["day"].tolist(), dataset.test_features["day"].tolist()) == (list(days), list(later))


def test_host_is_told_of_a_stray_cell_that_changes_how_a_column_is_used(desk):
    stray = TRAIN.index == 3
    dataset = desk.dataset(TRAIN.assign(x=np.where(stray, "about 2", TRAIN["x"]), fold=np.where(stray, np.nan, FOLD)))
    assert {note.code: note.count for note in dataset.notes} == {"unscored_rows": 1, "read_as_text": 1}
    (note,) = desk.dataset(TRAIN, test=TEST.assign(x=np.where(stray, "about 2", TEST["x"]))).notes
    assert (note.code, note.examples) == ("read_as_text", ("x",))
    assert "bad_folds" in refusal(desk.dataset, TRAIN.assign(fold=np.where(stray, "oops", FOLD.astype(str))))


@pytest.mark.parametrize(
    ("changes", "code", "named"),
    [
        ({"train": TRAIN.assign(id=["000", *TRAIN["id"][:-1]])}, "repeated_ids", "000"),
        ({"train": TRAIN.assign(target=TRAIN["target"].where(TRAIN.index != 4))}, "empty_labels", "row 5"),
        ({"train": TRAIN.assign(target=FOLD)}, "wrong_class_count", "multiclass"),
        ({"train": TRAIN.assign(g=np.sort(FOLD)), "folds": FOLD, "group_column": "g"}, "group_split", "'g'"),
        ({"train": TRAIN.assign(d=["01/02/2024", "02/01/2024"] * 15), "time_column": "d"}, "ambiguous_dates", "'d'"),
        ({"test": TEST, "solution": TEST[["id"]].assign(target=FOLD)}, "unknown_labels", "'2'"),
        ({"test": TEST, "solution": TEST[["id"]].assign(target=1)[1:]}, "missing_ids", "t0"),
        ({"test": TEST, "solution": TEST[["id"]].assign(target=1), "metric": "auc"}, "unscorable_solution", "public"),
    ],
)
def test_fault_in_a_hosts_file_is_named(desk, changes, code, named):
    assert named in refusal(desk.dataset, **{"train": TRAIN, **changes})[code].message


def test_classes_that_differ_only_in_how_they_are_typed_are_named(desk):
    (note,) = desk.dataset(TRAIN.assign(target=["gold", "Gold", "free"] * 10), "multiclass").notes
    assert (note.code, note.examples) == ("similar_classes", ("Gold", "gold"))


def test_class_rarer_than_the_fold_count_is_named(desk):
    (note,) = desk.dataset(TRAIN.assign(target=["rare", *["a", "b"] * 14, "a"]), "multiclass").notes
    assert (note.code, note.examples) == ("rare_class", ("rare",))


def test_usage_is_honoured_and_otherwise_the_split_ignores_the_labels(desk):
    solution = TEST[["id"]].assign(target=TRAIN["target"])
    usage = np.array(["Public", "private", "Ignored"])[FOLD]
    dataset = desk.dataset(TRAIN, test=TEST, solution=solution.assign(Usage=usage)[::-1])
    assert dataset.public.rows.tolist() == list(range(0, ROWS, 3))
    assert dataset.private.y.tolist() == TRAIN["target"][1::3].tolist()

    splits = [desk.dataset(TRAIN, test=TEST, solution=solution.assign(target=y)).public.rows for y in (FOLD > 0, 1)]
    assert splits[0].tolist() == splits[1].tolist() and len(splits[0]) == 9


def test_host_is_told_of_a_solution_with_no_private_rows(desk):
    labels = np.random.default_rng(0).integers(2, size=ROWS)
    dataset = desk.dataset(TRAIN, test=TEST, solution=TEST[["id"]].assign(target=labels, Usage="Public"))
    assert [note.code for note in dataset.notes] == ["no_private_rows"]


def test_test_download_keeps_no_label_under_any_name(desk):
    dataset = desk.dataset(TRAIN, test=TEST.assign(Target=1, answer=1, Usage="Public"))
    assert written(dataset.test_csv).splitlines()[0] == "id,x"
    assert [note.code for note in dataset.notes] == ["target_in_test"]


def test_submission_follows_the_sample_without_serving_its_values(desk, tmp_path):
    sample = pd.DataFrame({"Id": TEST["id"], "p_c": 0.0, "p_a": 1.0, "p_b": 0.0})[::-1]
    desk.dataset(TRAIN.assign(target=list("abc") * 10), "multiclass", test=TEST, sample=sample).layout.save(
        tmp_path / "l"
    )
    layout = Layout.load(tmp_path / "l")
    handed_in = written(export.write_submission, layout, np.tile([0.1, 0.2, 0.7], (ROWS, 1)))
    assert handed_in.startswith("Id,p_c,p_a,p_b\nt29,0.7,0.1,0.2\n")
    assert pd.read_csv(io.BytesIO(b"".join(export.sample_csv(layout))))["p_a"].max() == pytest.approx(1 / 3)


def test_preview_proposes_the_settings(desk):
    train = TRAIN.rename(columns={"target": "Survived"})[["id", "Survived", "x"]]
    proposal = preview(desk.file(train), desk.file(TEST))["proposal"]
    assert list(proposal.values()) == ["id", "Survived", "binary", "log_loss", "stratified"]
    assert preview(desk.file(train))["proposal"]["task"] == "regression"


def test_key_with_no_telling_name_still_joins_the_solution(desk):
    train, test = (frame.drop(columns="id").assign(customer=np.arange(ROWS) + 100) for frame in (TRAIN, TEST))
    solution = test[["customer"]].assign(target=(FOLD > 0).astype(int), Usage="Public")[::-1]
    assert desk.dataset(train, test=test, solution=solution).public.y.tolist() == (FOLD > 0).tolist()


def test_repeats_in_the_training_file_are_no_features(desk):
    dataset = desk.dataset(TRAIN.assign(fold=FOLD, fold_2=np.sort(FOLD)))
    assert (list(dataset.features), dataset.layout.truth.folds.shape[1]) == (["x"], 2)
