"""What a competition hands out is safe to open in a spreadsheet, and is made in bounded memory."""

import io
import tracemalloc

import numpy as np
import pandas as pd
import pytest

from foldstack_submissions import export, limits
from tests.support.files import refusal

ROWS = 20
TRAIN = pd.DataFrame({"id": [f"r{row}" for row in range(ROWS)], "x": np.arange(ROWS) / 2, "target": ["a", "b"] * 10})
FORMULAS = [
    *("=1+1", "=A1", ' =HYPERLINK("http://example.org","x")', "=cmd|' /C calc'!A0", "\uff1d1+1", "a;=1+1"),
    *("@SUM(A1:A9)", "+SUM (1)", "-2+3", "-2+3+cmd|' /C calc'!A0", "+A1", "-$B$2*2", "-(1)", "+Sheet1!A1"),
]
ORDINARY = [
    *("-1", "+", "-", "=", "<=50K", ">50K", "=>50K", "+1", "-1.5e-3", "-0,5", "-5%", "A+", "+/-", "--", "-ve", "@ada"),
    *("-9e1ONYQuAa-CB_Rrw7Tw", "(-1, 0]", "-1 (bad)", "a=b", "+44 20 7946 0000", "-10 to -5"),
]


def with_first(column, text, frame=TRAIN):
    return frame.assign(**{column: [text, *frame[column][1:]]})


@pytest.mark.parametrize("text", FORMULAS)
def test_formula_is_refused_as_an_id_or_a_label(desk, text):
    assert "formula_in_cell" in refusal(desk.dataset, with_first("id", text))
    assert "formula_in_cell" in refusal(desk.dataset, with_first("target", text), "multiclass")


def test_formula_is_refused_as_a_test_id_a_second_id_or_a_column_name(desk):
    test = TRAIN[["id", "x"]]
    for arguments in (
        {"train": TRAIN, "test": with_first("id", "=1+1", test)},
        {"train": with_first("x", "=1+1"), "id_column": "id,x"},
        {"train": TRAIN.rename(columns={"id": "=1+1"}), "id_column": "=1+1"},
        {"train": TRAIN, "test": test, "sample": test[["id"]].assign(**{"=1+1": 0})},
    ):
        assert refusal(desk.dataset, **arguments)["formula_in_cell"].examples == ("=1+1",)


def test_ordinary_ids_and_labels_stay_as_typed(desk):
    labels = ["-1", "+", "<=50K"]
    layout = desk.dataset(
        pd.DataFrame({"id": ORDINARY, "target": np.resize(labels, len(ORDINARY))}), "multiclass"
    ).layout
    assert pd.read_csv(io.BytesIO(b"".join(export.folds_csv(layout))), dtype=str)["id"].tolist() == ORDINARY
    assert sorted(layout.classes) == sorted(labels)


def many_classes(desk, test_rows):
    train = pd.DataFrame({"id": range(2000), "x": 0.5, "target": np.arange(2000) % 200})
    test = pd.DataFrame({"id": np.arange(test_rows) + 2000, "x": 0.5})
    solution = test[["id"]].assign(target=np.random.default_rng(0).integers(200, size=test_rows))
    return desk.dataset(train, "multiclass", test=test, solution=solution)


def test_neither_creation_nor_the_sample_holds_a_value_for_every_row_and_class(desk):
    tracemalloc.start()
    try:
        next(chunks := export.sample_csv(many_classes(desk, 100_000).layout))
        next(chunks)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 100_000 * 200 * 8 / 3


def test_blocks_join_up_in_the_samples_order(desk, monkeypatch):
    monkeypatch.setattr(export, "CSV_BLOCK_CELLS", 7)
    monkeypatch.setattr(export, "PARQUET_BLOCK_CELLS", 7)
    test = with_first("id", 'a, "b"', TRAIN[["id", "x"]])
    layout = desk.dataset(TRAIN, test=test, sample=test[["id"]].assign(p=0)[::-1]).layout
    values = np.arange(ROWS) / 32
    chunks = list(export.submission_csv(layout, values))
    assert len(chunks) > 5
    assert pd.read_csv(io.BytesIO(b"".join(chunks))).to_dict("list") == test[["id"]].assign(p=values)[::-1].to_dict(
        "list"
    )
    export.write_matrix(layout, {"m": values}, "test", matrix := io.BytesIO())
    assert pd.read_parquet(matrix).to_dict("list") == test[["id"]].assign(m=values).to_dict("list")


def test_competition_too_large_for_memory_is_refused_or_does_without_references(desk, monkeypatch):
    values = 3000 * 200
    monkeypatch.setattr(limits, "memory_limit", lambda: 30 * values)
    dataset = many_classes(desk, 1000)
    assert not dataset.has_references and "no_reference_models" in [note.code for note in dataset.notes]
    monkeypatch.setattr(limits, "memory_limit", lambda: 20 * values)
    assert "memory" in refusal(many_classes, desk, 1000)["too_large_for_memory"].message
