"""A cell is a number only where it is of its column's kind."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foldstack_submissions.cells import parse_numbers, text_column


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["True", "false", "", "TRUE"], [1, 0, np.nan, 1]),
        (["True", "0", "1"], [1, 0, 1]),
        (["12%", "7.5 %", "150%", "0"], [0.12, 0.075, 1.5, 0]),
        (["0.3", "12%", "0.9"], [0.3, 0.12, 0.9]),
        (["$1,200.50", "13"], [1200.5, 13]),
    ],
)
def test_column_of_one_kind_is_read(cells, values):
    numbers = parse_numbers(text_column(cells))
    np.testing.assert_allclose(numbers.values, values)
    assert not len(numbers.wrong)


@pytest.mark.parametrize(
    ("cells", "wrong"),
    [
        (["120", "True", "99.5", "12%", "1"], [1, 3]),
        (["0.3", "True", "0.9"], [1]),
        (["$0.50", "12%", "$0.75"], [1]),
        (["12%", "15", "40%"], [1]),
        (["True", "False", "7"], [2]),
    ],
)
def test_cell_of_another_kind_is_no_number(cells, wrong):
    numbers = parse_numbers(text_column(cells))
    assert numbers.wrong.tolist() == np.flatnonzero(np.isnan(numbers.values)).tolist() == wrong


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.lists(st.floats(1.5, 1e9), min_size=2, max_size=8), st.sampled_from(["True", "FALSE", "12%", "250 %"]))
def test_stray_cell_changes_no_price(prices, stray):
    numbers = parse_numbers(text_column([stray, *map(repr, prices)]))
    assert (numbers.wrong.tolist(), numbers.values[1:].tolist()) == ([0], prices)
