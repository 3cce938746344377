"""Training and test rows each have their own id, of one column or several, or are numbered."""

import io
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foldstack_submissions import export
from foldstack_submissions.ids import IdIndex
from foldstack_submissions.layout import Layout
from foldstack_submissions.rows import ids_of_new_rows
from foldstack_submissions.tables import read_table
from tests.support.files import refusal

ROWS = 24
RANDOM = np.random.default_rng(0)
Y = RANDOM.normal(size=ROWS).round(3)
OOF = (Y + RANDOM.normal(size=ROWS)).round(3)
SHUFFLE = RANDOM.permutation(ROWS)
BARE = pd.DataFrame({"x": np.arange(ROWS) / 7, "target": Y})
DAYS = pd.date_range("2024-01-10", periods=8)
PANEL = BARE.assign(shop=np.tile(["007", "8", "9"], 8), day=DAYS.strftime("%d/%m/%Y").repeat(3))


def layout_of(desk, train, **more):
    return desk.dataset(train, "regression", **more).layout


def handed_in(layout):
    return pd.read_csv(io.BytesIO(b"".join(export.submission_csv(layout, np.arange(layout.n_test)))), dtype=str)


@pytest.mark.parametrize("name", ["ID", "PassengerId", "key", "Unnamed: 0"])
def test_test_rows_keep_their_own_ids_where_training_rows_have_none(desk, name):
    test = pd.DataFrame({name: [9003, 9001, 9002], "x": 0.5})
    submission = handed_in(layout_of(desk, BARE, test=test))
    assert submission.to_numpy().tolist() == [["9003", "0"], ["9001", "1"], ["9002", "2"]]
    assert submission.columns[0] == ("id" if name == "Unnamed: 0" else name)


def test_feature_that_happens_not_to_repeat_among_the_test_rows_is_no_id(desk):
    dataset = desk.dataset(
        BARE.assign(town=["Ayr", "Ely"] * 12)[["town", "target"]], "regression", test="town\nEly\nAyr\n"
    )
    assert dataset.layout.test_index.numbered and list(dataset.test_features) == ["town"]


@pytest.mark.parametrize(("ids", "rows"), [([1, 2, 3], "012"), ([3, 1, 2], "201"), (["c", "a", "b"], "012")])
def test_sample_gives_ids_to_a_test_file_that_has_none(desk, ids, rows):
    layout = layout_of(desk, BARE, test=BARE[["x"]][:3], sample=pd.DataFrame({"ImageId": ids, "Label": 0}))
    assert handed_in(layout).to_dict("list") == {"ImageId": list(map(str, ids)), "Label": list(rows)}


PAIRED = BARE.assign(user_id=np.arange(ROWS) // 2, item_id=[5, 6] * 12)


@pytest.mark.parametrize("rows", [[0, 1, 2], [0, 2, 4], [0, 0, 1]], ids=["a pair", "one feature", "a repeated pair"])
def test_samples_own_id_outranks_features_that_tell_the_test_rows_apart(desk, rows):
    test, sample = PAIRED.drop(columns="target").iloc[rows], pd.DataFrame({"ID": [1, 2, 3], "target": 0})
    assert handed_in(layout_of(desk, PAIRED, test=test, sample=sample)).to_numpy().tolist() == [
        ["1", "0"],
        ["2", "1"],
        ["3", "2"],
    ]


def test_sample_picks_among_the_test_files_ids_by_name_or_by_value(desk):
    test = pd.DataFrame({"id": [70, 71], "row_id": ["b", "a"], "x": 0.5})
    for name, ids in {"row_id": ["a", "b"], "Key": ["71", "70"]}.items():
        layout = layout_of(desk, BARE.assign(id=SHUFFLE), test=test, sample=pd.DataFrame({name: ids, "target": 0}))
        assert handed_in(layout).to_dict("list") == {name: ids, "target": ["1", "0"]}


def test_pair_with_a_gap_is_not_taken_for_the_id(desk):
    assert layout_of(desk, PAIRED.assign(item_id=["", *PAIRED["item_id"][1:]])).train_index.numbered


def test_id_may_be_named_for_one_side_alone(desk):
    train, test = BARE.assign(code=np.arange(ROWS) + 50), pd.DataFrame({"x": [1.5, 2.5], "code": [7, 8]})
    only_test = layout_of(desk, BARE, test=test, id_column="code")
    assert (only_test.train_index.numbered, only_test.id_columns("test")) == (True, ["code"])
    only_train = desk.dataset(train, "regression", test=test[["x"]], id_column="code")
    assert (only_train.layout.id_columns("oof"), only_train.notes[0].code) == (["code"], "test_rows_numbered")
    assert "column_not_found" in refusal(layout_of, desk, train, test=test, id_column="nothing")


@pytest.mark.parametrize(
    "ids",
    [SHUFFLE, SHUFFLE + 1, [f"row_{row}" for row in SHUFFLE]],
    ids=["from 0", "from 1", "prefixed"],
)
def test_numbered_rows_are_placed_by_a_contributors_own_numbering(desk, ids):
    reading = desk.read(layout_of(desk, BARE), pd.DataFrame({"id": ids, "p": OOF[SHUFFLE]}))
    np.testing.assert_array_equal(reading.predictions.oof, OOF)


@pytest.mark.parametrize("ids", [SHUFFLE * 3 + 100, sorted(f"img{row}" for row in range(ROWS))])
def test_unrelated_ids_for_numbered_rows_get_an_offer_to_read_by_position(desk, ids):
    layout, oof = layout_of(desk, BARE), pd.DataFrame({"id": ids, "p": OOF})
    problem = refusal(desk.read, layout, oof)["unknown_ids"]
    assert "numbered from 0" in problem.message
    (choice,) = problem.choices
    np.testing.assert_array_equal(desk.read(layout, oof, **{choice.option: choice.value}).predictions.oof, OOF)


@pytest.mark.parametrize("name", ["rowIndex", ".row", "row_ids"])
def test_fault_in_a_tools_row_numbers_is_refused_and_never_read_by_position(desk, name):
    layout = layout_of(desk, BARE.assign(id=np.arange(ROWS) + 500))
    numbers = np.where(SHUFFLE == 3, 4, SHUFFLE) + 1
    assert {"missing_ids", "repeated_ids"} <= set(refusal(desk.read, layout, pd.DataFrame({name: numbers, "p": OOF})))


def test_row_numbers_are_not_taken_for_ids_that_look_like_them(desk):
    layout = layout_of(desk, BARE.assign(id=np.arange(ROWS, 0, -1)))
    oof = pd.DataFrame({"Unnamed: 0": np.arange(ROWS) + 1, "pred": OOF[SHUFFLE], "rowIndex": SHUFFLE + 1})
    np.testing.assert_array_equal(desk.read(layout, oof).predictions.oof, OOF)


def test_two_columns_join_rows_however_each_is_spelled(desk):
    dataset = desk.dataset(PANEL, "regression", id_column="shop,day")
    oof = pd.DataFrame({"Day": DAYS.repeat(3), "p": OOF, "shop": [7, 8, 9] * 8}).iloc[SHUFFLE]
    np.testing.assert_array_equal(desk.read(dataset.layout, oof).predictions.oof, OOF)
    assert list(dataset.features) == ["x", "shop", "day"]
    assert refusal(desk.read, dataset.layout, oof[oof.index != 0])["missing_ids"].examples == ("007 / 10/01/2024",)


def test_one_of_two_id_columns_can_refute_the_order(desk):
    layout, oof = layout_of(desk, PANEL, id_column="shop,day"), PANEL[["shop"]].assign(p=OOF)
    np.testing.assert_array_equal(desk.read(layout, oof).predictions.oof, OOF)
    assert "partial_ids" in refusal(desk.read, layout, oof.iloc[SHUFFLE])


def test_hosts_file_is_not_read_by_position_against_the_evidence_of_a_shared_column(desk):
    train, keys = PANEL.drop(columns="shop"), PANEL[["shop", "day"]]
    test = train.drop(columns="target")
    for role, file in {"folds": keys.assign(fold=SHUFFLE % 3), "solution": keys.assign(target=Y)}.items():
        layout_of(desk, train, test=test, **{role: file})
        assert "partial_ids" in refusal(layout_of, desk, train, test=test, **{role: file[::-1]})
    assert "partial_ids" in refusal(
        layout_of, desk, PANEL, test=test, id_column="shop,day", sample=keys[::-1].assign(target=0)
    )


def test_ids_match_however_their_accents_are_encoded(desk):
    layout = layout_of(desk, BARE.assign(id=[f"caf\u00e9{row}.jpg" for row in range(ROWS)]))
    oof = pd.DataFrame({"id": [f"cafe\u0301{row}.jpg" for row in SHUFFLE], "p": OOF[SHUFFLE]})
    np.testing.assert_array_equal(desk.read(layout, oof).predictions.oof, OOF)


def test_id_that_repeats_is_refused_unless_the_sample_shows_a_wider_one(desk):
    train = PANEL.rename(columns={"shop": "id"})
    assert "repeated_ids" in refusal(layout_of, desk, train)
    test = train.drop(columns="target")[:6]
    layout = layout_of(desk, train, test=test, sample=test[["day", "id"]].assign(target=0)[::-1])
    assert handed_in(layout).iloc[0].to_dict() == {"day": "11/01/2024", "id": "9", "target": "5"}


def test_new_rows_go_by_either_sides_id_or_by_number(desk):
    layout = layout_of(desk, PANEL, id_column="shop,day", test=pd.DataFrame({"ID": [5], "x": [0.5]}))
    for rows, expected in {
        "ID,x\n44,1\n": "ID,target\n44,2.5\n",
        "day,shop,x\nMonday,3,1\n": "shop,day,target\n3,Monday,2.5\n",
        "x,z\n1,2\n": "ID,target\n0,2.5\n",
    }.items():
        file = io.BytesIO()
        export.write_predictions(layout, ids_of_new_rows(read_table(desk.file(rows)), layout), [2.5], file)
        assert file.getvalue().decode() == expected


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(*[st.text("ab /,", min_size=1, max_size=3).map("x{}x".format)] * 2), min_size=1, unique=True),
    st.randoms(),
)
def test_any_two_column_key_finds_its_own_row(keys, random):
    index = IdIndex({name: pa.array(part) for name, part in zip("ab", zip(*keys, strict=True), strict=True)})
    order = random.sample(range(len(keys)), len(keys))
    lines = [*(keys[row] for row in order), ("unknown", keys[0][1])]
    assert index.locate([pa.chunked_array([part]) for part in zip(*lines, strict=True)])[0].tolist() == [*order, -1]


def test_layout_keeps_both_ids(desk, tmp_path):
    layout_of(desk, PANEL, id_column="shop,day", test=BARE[["x"]]).save(tmp_path / "layout")
    layout = Layout.load(tmp_path / "layout")
    assert layout.train_index.columns["day"].to_pylist() == PANEL["day"].tolist()
    assert (layout.id_columns("test"), layout.test_index.numbered) == (["id"], True)


def test_layout_of_the_first_version_opens(tmp_path):
    def packed(*ids):
        return np.frombuffer(pa.record_batch({"id": pa.array(ids)}).serialize(), np.uint8)

    header = {
        "version": 1,
        "truth": {"task": "regression", "metric": "rmse", "n_classes": 0, "ordered": False},
        "layout": {"id_column": "key", "target_column": "y", "classes": [], "fold_scheme": "imported"},
        "sample": {"header": ["p", "Key"], "id_column": "Key", "content": "value", "columns": ["p"], "order": None},
    }
    arrays = {"y": [1.0, 2.0], "folds": [[0], [1]], "train_ids": packed("a", "b"), "test_ids": packed("c", "d")}
    header = np.frombuffer(json.dumps(header).encode(), np.uint8)
    np.savez(tmp_path / "old.npz", header=header, sample_order=[1, 0], **arrays)
    layout = Layout.load(tmp_path / "old.npz")
    assert handed_in(layout).to_dict("list") == {"p": ["1", "0"], "Key": ["d", "c"]}
    assert b"".join(export.folds_csv(layout)) == b"key,fold\na,0\nb,1\n"


def test_date_in_a_parquet_files_id_is_spelled_as_a_date(desk):
    days = pd.date_range("2020-01-01", periods=20)
    train = pd.DataFrame({"day": days, "target": [0, 1] * 10})
    layout = desk.dataset(train.to_parquet, id_column="day").layout
    assert layout.train_index.ids.to_pylist() == list(days.strftime("%Y-%m-%d"))


def test_predicted_ranks_are_not_taken_for_row_numbers(desk):
    labels, ranks = np.tile([0, 1], 50), np.random.default_rng(0).permutation(100)
    layout = desk.dataset(pd.DataFrame({"target": labels}), metric="roc_auc").layout
    read = desk.read(layout, pd.DataFrame({"target": labels, "pred": ranks}))
    np.testing.assert_array_equal(read.predictions.oof, ranks)
