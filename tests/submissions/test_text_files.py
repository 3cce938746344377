"""Free text, encodings and dates: test rows and new rows are read with what the training file settled."""

import csv
import io

import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from foldstack_submissions.conventions import conventions_of
from foldstack_submissions.features import to_frame, typed_columns
from foldstack_submissions.models.new_rows import read_new_rows
from foldstack_submissions.tables import Hints, read_table
from tests.support.files import Desk, refusal

MESSAGES = "message,target\nhello there,0\nwin a prize,1\n"
ONE_COLUMN = Hints(["message"], training_columns=["message", "target"])
TEXT = st.text(st.characters(exclude_categories=["Cc", "Cs"]) | st.sampled_from(' ,;|"#8€£é'), min_size=1)
quick = settings(max_examples=60, derandomize=True, deadline=None, database=None)


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    return Desk(tmp_path_factory.mktemp("text"))


def new_rows(desk, train, rows):
    table = read_table(desk.file(train))
    like = to_frame({name: typed_columns([(table, name)])[0] for name in table.columns if name != "target"})
    return read_new_rows(desk.file(rows, "rows.csv"), like, ["id"], conventions_of(table)).features


@quick
@given(st.lists(TEXT, min_size=1, max_size=5))
@example(["5€"])
@example(["Â£1.50 Ã© â€™"])
def test_valid_utf8_is_always_read_as_utf8(desk, texts):
    frame = pd.DataFrame({"id": range(len(texts)), "message": texts})
    table = read_table(desk.file(frame), Hints(["id", "message"]))
    assert (table.columns["message"].to_pylist(), table.remarks) == (texts, [])


@pytest.mark.parametrize(
    ("codec", "name"), [("cp1252", "Windows-1252"), ("utf-16", "UTF-16"), ("utf-32", "UTF-32"), ("utf-8-sig", None)]
)
def test_another_encoding_is_read_and_named(desk, codec, name):
    table = read_table(desk.file("id,message\n1,café for 5€\n".encode(codec)))
    assert table.columns["id"].to_pylist() + table.columns["message"].to_pylist() == ["1", "café for 5€"]
    assert table.remarks == ([f"Read file.csv as {name}, since it is not UTF-8."] if name else [])


@pytest.mark.parametrize("content", [b"", "".encode("utf-8-sig"), "".encode("utf-16"), b"\r\n"])
def test_a_file_with_no_text_is_called_empty(desk, content):
    assert "empty_file" in refusal(read_table, desk.file(content))


def test_text_in_no_known_encoding_is_refused_rather_than_garbled(desk):
    problems = refusal(read_table, desk.file("id,message\n1,こんにちは、世界。\n".encode("shift_jis")))
    assert "UTF-8" in problems["unknown_format"].message


@pytest.mark.parametrize(
    "lines",
    [
        ["Win a 500 voucher today, ring 0800 000 000 now; thanks"],
        ["See you at 8 by the gate", "Running late sorry", "Bring 2 chairs and the blue lamp please", "ok"],
        ["Room 12", "Flat 3"],
        ["Hi, there", "Yes, ok"],
        ["a|b", "c\td", "#1 fan", "message"],
        ['"Never" she said', '"and then', 'a 5" nail'],
    ],
)
@pytest.mark.parametrize("above", ["", "Inbox, exported on Monday\r\n\r\n"])
def test_each_line_of_a_one_column_file_is_one_whole_text(desk, lines, above):
    rows = new_rows(desk, MESSAGES, above + "\r\n".join(["Message", *lines]))
    assert rows["message"].tolist() == lines


@quick
@given(
    st.lists(TEXT | st.just("two\nlines"), min_size=1, max_size=5), st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
)
def test_one_column_written_as_csv_comes_back_as_it_was(desk, texts, quoting):
    texts = [*texts, "the end"]
    file = io.StringIO()
    csv.writer(file, quoting=quoting).writerows([text] for text in ["message", *texts])
    assert read_table(desk.file(file.getvalue()), ONE_COLUMN).columns["message"].to_pylist() == texts


@pytest.mark.parametrize(
    "text",
    [
        ",message\n0,hi; you\n1,bye\n",
        '"message"\n"1" "hi; you"\n"2" "bye"\n',
        "message,\nhi; you,\nbye,\n",
        "Message\nid,message\n7,hi; you\n8,bye\n",
    ],
    ids=["pandas index", "R row names", "trailing commas", "a title that is a column's name"],
)
def test_a_file_that_only_starts_like_one_column_is_still_a_table(desk, text):
    assert new_rows(desk, MESSAGES, text)["message"].tolist() == ["hi; you", "bye"]


@pytest.mark.parametrize("year", ["2024", "24"])
@pytest.mark.parametrize(("trained_on", "expected"), [("25/03", "2024-02-01"), ("03/25", "2024-01-02")])
def test_a_date_that_reads_both_ways_follows_the_training_file(desk, trained_on, expected, year):
    train = f"sold,target\n04/03/{year},0\n{trained_on}/{year},1\n"
    assert new_rows(desk, train, f"sold\n01/02/{year}\n")["sold"].tolist() == [pd.Timestamp(expected)]
    places = [(read_table(desk.file(text)), "sold") for text in (train, f"sold\n01.02.{year}\n")]
    assert typed_columns(places)[1].to_pylist() == [pd.Timestamp(expected)]


@pytest.mark.parametrize("rows", ["01/02/2024\n12/31/2024", "2024-01-02\n2024-12-31", "2 Jan 2024\n31 Dec 2024"])
def test_new_rows_that_prove_their_own_date_order_keep_it(desk, rows):
    dates = new_rows(desk, "sold,target\n25/03/2024,1\n", f"sold\n{rows}\n")["sold"]
    assert dates.tolist() == [pd.Timestamp("2024-01-02"), pd.Timestamp("2024-12-31")]


@pytest.mark.parametrize("rows", ["01/02/2024", "13/01/24\n01/13/24"])
def test_dates_that_nothing_settles_are_refused(desk, rows):
    problems = refusal(new_rows, desk, "sold,target\n2024-03-25,1\n", f"sold\n{rows}\n")
    assert "2024-01-31" in problems["wrong_feature_type"].message


@pytest.mark.parametrize("cell", ["True", "12%"])
@pytest.mark.parametrize("others", ["", "250\n300\n"])
def test_a_flag_or_a_percentage_is_no_price(desk, cell, others):
    train, rows = "price,target\n100,0\n250,1\n", f"price\n{others}{cell}\n"
    assert f"'{cell}'" in refusal(new_rows, desk, train, rows)["wrong_feature_type"].message
    places = [(read_table(desk.file(text)), "price") for text in (train, rows)]
    assert typed_columns(places)[1].to_pylist()[-1] == cell


def test_flags_and_percentages_are_read_where_the_training_file_has_such_values(desk):
    train = "growth,rate,member,target\n150%,0.5,1,0\n20%,0.25,0,1\n"
    assert new_rows(desk, train, "growth,rate,member\n12%,50%,True\n").iloc[0].tolist() == [0.12, 0.5, 1]
