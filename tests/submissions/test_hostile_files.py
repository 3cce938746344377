"""Whatever the bytes, reading ends in arrays or a refusal, and limits are met before the work."""

import contextlib
import gzip
import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from foldstack_stacking.problems import Refusal
from foldstack_submissions import export, limits
from foldstack_submissions.bulk import split_upload
from foldstack_submissions.preview import preview
from tests.submissions.test_prediction_files import mac_zip
from tests.support.files import Desk, refusal
from tests.support.problems import Toy

seeded = settings(
    max_examples=150, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
TOYS = [Toy(task, rows=12, seed=3, features=True) for task in ("binary", "multiclass", "regression")]
CELLS = ["", "id", "target", "fold", "a", "b", "c", "no", "yes", "0", "1", "-1", "0.5", "1,5", "1e999", "NA", '"', "é"]
grids = st.integers(1, 5).flatmap(
    lambda width: st.lists(st.lists(st.sampled_from(CELLS), min_size=width, max_size=width), min_size=12, max_size=13)
)


@pytest.fixture(scope="module")
def layouts(tmp_path_factory):
    desk = Desk(tmp_path_factory.mktemp("layouts"))
    return [desk.layout(toy, n_folds=2) for toy in TOYS]


def read_every_way(desk, layout, content):
    source = desk.file(content)
    with contextlib.suppress(Refusal):
        oof = desk.read(layout, source).predictions.oof
        assert np.isfinite(oof).all() and len(oof) == layout.n_train
    with contextlib.suppress(Refusal):
        assert split_upload(layout, source, None, desk.folder)
    with contextlib.suppress(Refusal):
        assert desk.dataset(source, layout.truth.task, n_folds=2).layout.n_train >= 2
    with contextlib.suppress(Refusal):
        assert preview(source)["n_rows"]
    train = pd.DataFrame({"target": TOYS[0].y})
    for role in ("test", "solution", "folds", "sample"):
        with contextlib.suppress(Refusal):
            assert desk.dataset(train, n_folds=2, **{role: source}).layout.n_train == 12


@seeded
@given(grid=grids, task=st.integers(0, 2), separator=st.sampled_from(",;\t"))
def test_any_table_gives_a_reading_or_a_refusal(desk, layouts, grid, task, separator):
    read_every_way(desk, layouts[task], "\n".join(separator.join(row) for row in grid))


@seeded
@given(
    task=st.integers(0, 2),
    kind=st.integers(0, 4),
    edits=st.lists(st.tuples(st.integers(0), st.binary(max_size=3)), max_size=3),
)
def test_damaged_file_gives_a_reading_or_a_refusal(desk, layouts, task, kind, edits):
    frame, array = TOYS[task].frames(*TOYS[task].arrays(1))[0], io.BytesIO()
    np.save(array, TOYS[task].arrays(1)[0])
    text = frame.to_csv(index=False).encode()
    content = bytearray(
        [text, gzip.compress(text, mtime=0), array.getvalue(), frame.to_parquet(), mac_zip({"m_oof.csv": frame})][kind]
    )
    for place, patch in edits:
        content[place % len(content) : place % len(content) + 1] = patch
    read_every_way(desk, layouts[task], bytes(content))


@seeded
@given(
    ids=st.lists(
        st.text('a0 ,;"é.', min_size=1, max_size=6).map(lambda text: f"k{text}k"), min_size=4, max_size=9, unique=True
    ),
    data=st.data(),
)
def test_what_is_exported_reads_back_bit_for_bit(desk, ids, data):
    layout = desk.dataset(pd.DataFrame({"id": ids, "target": 1e13}), "regression", n_folds=2).layout
    values = np.array(data.draw(st.lists(st.floats(-1e12, 1e12), min_size=len(ids), max_size=len(ids))))
    reading = desk.read(layout, lambda file: export.write_oof(layout, values, file))
    assert reading.predictions.oof.tolist() == values.tolist()


@pytest.mark.parametrize(
    ("limit", "value", "content", "code"),
    [
        ("MAX_FILE_BYTES", 1000, b"0.5\n" * 1000, "file_too_large"),
        ("MAX_FILE_BYTES", 1000, gzip.compress(b"0.5\n" * 1000), "unpacks_too_large"),
        ("MAX_ROWS", 100, b"0.5\n" * 1000, "too_many_rows"),
        ("MAX_COLUMNS", 100, b"0.5," * 1000 + b"\n", "too_many_columns"),
        ("MAX_CELLS", 100, np.zeros((20, 20)), "too_many_cells"),
        ("MAX_ARCHIVE_ENTRIES", 3, mac_zip({"a.csv": "1", "b.csv": "2"}), "too_many_entries"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_input_past_a_limit_is_refused(desk, layouts, monkeypatch, limit, value, content, code):
    monkeypatch.setattr(limits, limit, value)
    assert list(refusal(desk.read, layouts[0], content)) == [code]


def test_array_header_that_promises_terabytes_allocates_nothing(desk, layouts):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": (10**12,)})
    assert list(refusal(desk.read, layouts[0], header.getvalue())) == ["too_many_rows"]


def test_every_problem_code_of_the_reader_is_documented():
    root = Path(__file__).parents[2]
    source = "".join(
        path.read_text()
        for folder in ("", "formats")
        for path in (root / "submissions/foldstack_submissions" / folder).glob("*.py")
    )
    codes = set(re.findall(r'(?:Refusal\.of|Problem)\(\s*"(\w+)"', source))
    assert len(codes) > 40
    pages = "".join((root / "docs" / page).read_text() for page in ("files.md", "data.md"))
    assert {code for code in codes if f"`{code}`" not in pages} == set()
