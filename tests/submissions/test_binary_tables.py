"""Arrow files and workbooks as their usual writers save them."""

import io
import uuid
from functools import partial

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from openpyxl.styles import Font

from foldstack_submissions import limits
from foldstack_submissions.formats import workbook
from foldstack_submissions.tables import read_table
from tests.support.files import Desk, refusal

LAST_ROW = 2**20


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)


def write_arrow(column, file, new=pa.ipc.new_file):
    table = pa.table({"x": column})
    with new(file, table.schema) as writer:
        writer.write_table(table)


def polars_categories(codes, names):
    return pa.DictionaryArray.from_arrays(pa.array(codes, pa.uint32()), pa.array(names, pa.string_view()))


@pytest.mark.parametrize("new", [pa.ipc.new_file, pa.ipc.new_stream])
@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (polars_categories([1, None, 0], ["red", "a rather long name"]), ["a rather long name", "", "red"]),
        (polars_categories([None], []), [""]),
        (pa.RunEndEncodedArray.from_arrays([2, 3], ["a", "b"]), ["a", "a", "b"]),
        (pa.array([uuid.UUID(int=5).bytes, None], pa.uuid()), [str(uuid.UUID(int=5)), ""]),
    ],
)
def test_packed_arrow_columns_read_as_their_values(desk, column, expected, new):
    assert read_table(desk.file(partial(write_arrow, column, new=new))).text("x").to_pylist() == expected


@pytest.mark.parametrize(
    "bins",
    [
        pd.cut([1, 9, 4], [0, 5, 10]),
        pd.cut([1.5, np.nan, 9], [0, 2.5, np.inf], right=False),
        pd.qcut([1.5, 2, 9], 2),
        pd.interval_range(0, 3),
    ],
)
def test_binned_columns_read_as_in_a_csv_file_and_leave_pandas_as_it_was(desk, bins):
    frame = pd.DataFrame({"id": [1, 2, 3], "x": bins})
    from_feather, from_csv = (read_table(desk.file(content)).text("x") for content in (frame.to_feather, frame))
    assert from_feather.to_pylist() == from_csv.to_pylist()
    intervals = pd.DataFrame({"x": pd.interval_range(0, 2)})
    pd.testing.assert_frame_equal(pd.read_parquet(io.BytesIO(intervals.to_parquet())), intervals)


def test_a_column_of_raw_bytes_is_named(desk):
    problems = refusal(read_table, desk.file(partial(write_arrow, pa.array([b"\xff\xd8"]))))
    assert "'x'" in problems["unknown_column_type"].message


def test_one_long_category_on_many_rows_counts_at_its_unpacked_size(desk, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 10**6)
    column = polars_categories([0] * 2000, ["x" * 1000])
    assert "unpacks_too_large" in refusal(read_table, desk.file(partial(write_arrow, column)))


def six_rows():
    book = openpyxl.Workbook()
    for row in [("id", "score"), *((number, number / 8) for number in range(6))]:
        book.active.append(row)
    return book


@pytest.mark.parametrize("block_bytes", [workbook.BLOCK_BYTES, 37])
def test_formats_on_empty_cells_do_not_count_towards_a_sheets_size(desk, monkeypatch, block_bytes):
    monkeypatch.setattr(workbook, "BLOCK_BYTES", block_bytes)
    book = six_rows()
    for column in [*range(1, 200), 16_384]:
        book.active.cell(LAST_ROW - 1, column).font = Font(bold=True)
    book.active.row_dimensions[LAST_ROW].height = 30
    assert read_table(desk.file(book.save)).numbers("score").values.tolist() == [number / 8 for number in range(6)]


def test_a_value_in_a_sheets_far_corner_is_still_refused_unread(desk):
    book = six_rows()
    book.active.cell(LAST_ROW, 16_384, "stray")
    assert "too_many_cells" in refusal(read_table, desk.file(book.save))
