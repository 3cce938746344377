import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foldstack_stacking.encoding import MAX_LEVELS, TableEncoder
from foldstack_stacking.problems import Refusal


@pytest.fixture
def table():
    return pd.DataFrame(
        {
            "size": [1.5, np.nan, np.inf, 4.0],
            "sold": [True, False, True, False],
            "colour": ["red", "blue", None, "red"],
            "day": ["1970-01-02", "2024-02-29 13:00", None, "1970-01-01"],
            "note": ["Win a prize now", "see you at 10", "win win a car", None],
        }
    )


def encoded(encoder, frame):
    return pd.DataFrame(encoder.transform(frame), columns=encoder.names_)


def test_each_kind_of_column_becomes_numbers_with_nan_for_gaps(table):
    encoder = TableEncoder().fit(table)
    matrix = encoded(encoder, table)
    assert set(matrix.dtypes) == {np.dtype("float32")}
    np.testing.assert_array_equal(matrix["size"], [1.5, np.nan, np.nan, 4])
    np.testing.assert_array_equal(matrix["sold"], [1, 0, 1, 0])
    np.testing.assert_array_equal(matrix["colour"], [1, 0, np.nan, 1])
    np.testing.assert_array_equal(matrix["day"][[0, 3]], [1, 0])
    np.testing.assert_array_equal(matrix["day:hour"], [0, 13, np.nan, 0])
    np.testing.assert_array_equal(matrix["note=win"], [1, 0, 1, 0])
    np.testing.assert_array_equal(matrix["note:digits"], [0, 2, 0, np.nan])
    assert [encoder.names_[i] for i in encoder.categorical_] == ["colour"]


def test_new_rows_are_matched_by_column_name_and_unseen_levels_share_a_code(table):
    new = table.iloc[:2, ::-1].assign(colour=["green", "blue"], size=["7", "?"], extra=1)
    matrix = encoded(TableEncoder().fit(table), new)
    np.testing.assert_array_equal(matrix["colour"], [2, 0])
    np.testing.assert_array_equal(matrix["size"], [7, np.nan])


def test_many_levels_fit_in_one_byte_and_keep_their_counts():
    frame = pd.DataFrame({"shop": [f"s{i % 600}" for i in range(1_300)]})
    matrix = encoded(TableEncoder().fit(frame), frame)
    assert matrix["shop"].max() == MAX_LEVELS
    assert matrix["shop:count"][[0, 599]].tolist() == [3, 2]


def test_missing_and_repeated_columns_are_refused_by_name(table):
    with pytest.raises(Refusal, match="colour"):
        TableEncoder().fit(table).transform(table.drop(columns="colour"))
    with pytest.raises(Refusal, match="size"):
        TableEncoder().fit(table[["size", "size"]])


CELLS = [st.floats(), st.integers(-9, 9), st.booleans(), st.dates(), st.text("ab 1-é", max_size=12)]
COLUMNS = st.one_of(st.lists(cell | st.none(), min_size=6, max_size=6) for cell in CELLS)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(COLUMNS, min_size=1, max_size=3))
def test_an_encoder_restored_from_json_encodes_each_row_as_before(columns):
    frame = pd.DataFrame(dict(enumerate(columns)))
    encoder = TableEncoder().fit(frame)
    restored = TableEncoder.from_dict(json.loads(json.dumps(encoder.to_dict(), allow_nan=False)))
    matrix = encoder.transform(frame)
    assert not np.isinf(matrix).any()
    np.testing.assert_array_equal(restored.transform(frame.iloc[3:]), matrix[3:])
