import io
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread

from foldstack_stacking.problems import Refusal
from foldstack_stacking.truth import Truth
from foldstack_submissions.models.boundary import STEPS, draw, make_grid
from foldstack_submissions.models.new_rows import read_new_rows
from foldstack_submissions.tables import Source

LIKE = pd.DataFrame(
    {
        "rooms": [1, 2, 9],
        "area": [10.5, np.nan, 30.0],
        "code": ["007", "A1", "A1"],
        "sold": pd.to_datetime(["2020-01-01", "2020-02-01", "2020-03-01"]),
        "garden": [True, False, False],
    }
)


def read(tmp_path, text, decimal=None):
    (tmp_path / "rows.csv").write_text(text)
    conventions = {"decimal": decimal, "day_first": {}, "percentages": []}
    new = read_new_rows(Source("rows.csv", tmp_path / "rows.csv"), LIKE, ["id"], conventions)
    return new.features


def test_new_rows_take_the_training_tables_order_and_types(tmp_path):
    rows = read(tmp_path, "garden,Sold,code,area,rooms,id\ntrue,2020-01-01,007,10.5,1,01\n0,2020-02-01,,,2,02\n")
    pd.testing.assert_frame_equal(rows, LIKE[:2].assign(code=["007", None]))


@pytest.mark.parametrize(
    ("decimal", "typed", "area"), [(",", "1.250", 1250), (".", "1.250", 1.25), (",", "1.25", 1.25)]
)
def test_number_that_reads_both_ways_follows_the_training_file(tmp_path, decimal, typed, area):
    assert read(tmp_path, f"rooms,area,code,sold,garden\n1,{typed},a,,true\n", decimal)["area"].item() == area


def test_whole_numbers_may_have_gaps(tmp_path):
    rows = read(tmp_path, "rooms,area,code,sold,garden\n,1,a,,true\n2.5,1,a,,true\n")
    np.testing.assert_array_equal(rows["rooms"], [np.nan, 2.5])


@pytest.mark.parametrize("style", ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%B %d %Y"])
def test_new_rows_may_spell_dates_and_accents_as_a_training_file_may(tmp_path, style):
    days = pd.to_datetime(["2020-05-01", "2020-02-21"])
    lines = (f"1,1,e\N{COMBINING ACUTE ACCENT},{day},true" for day in days.strftime(style))
    rows = read(tmp_path, "\n".join(["rooms,area,code,sold,garden", *lines]))
    assert (rows["sold"].tolist(), rows["code"].tolist()) == (days.tolist(), ["é", "é"])


def test_a_cell_that_reads_in_two_ways_is_not_guessed(tmp_path):
    with pytest.raises(Refusal) as refusal:
        read(tmp_path, 'rooms,area,code,sold,garden\n1,"1,234",a,01/02/2020,true\n')
    number, date = (problem.message for problem in refusal.value.problems)
    assert "'1,234' under 'area' could mark decimals or thousands" in number
    assert "day first and month first" in date


def test_every_column_of_the_wrong_type_is_named(tmp_path):
    with pytest.raises(Refusal, match="'many'") as refusal:
        read(tmp_path, "rooms,area,code,sold,garden\nmany,1,a,yesterday,perhaps\n")
    assert [problem.code for problem in refusal.value.problems] == ["wrong_feature_type"] * 3


def test_a_grid_varies_two_features_and_holds_the_rest_at_typical_values():
    features = pd.concat([LIKE] * 100, ignore_index=True).assign(age=np.arange(300.0))
    grid = make_grid(features, "rooms", "age")
    assert (list(grid.xs), len(grid.ys)) == ([1, 2, 9], STEPS)
    assert list(grid.rows["rooms"][:4]) == [1, 2, 9, 1]
    assert grid.rows.dtypes.equals(features.dtypes)
    held = grid.rows[["code", "sold", "garden"]].drop_duplicates()
    assert held.to_numpy().tolist() == [["A1", pd.Timestamp("2020-02-01"), False]]


@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_the_picture_shows_each_side_of_the_boundary_in_its_class_colour(task):
    features = pd.DataFrame(np.random.default_rng(0).uniform(100, 200, (300, 2)), columns=["a", "b $"])
    labels = (features["a"] > 150).to_numpy(int)
    grid = make_grid(features, "a", "b $")
    right = (grid.rows["a"] > 150).to_numpy(int)
    layout = SimpleNamespace(truth=Truth(task, "log_loss", labels, labels), classes=["low", "high", "$^"])
    picture = io.BytesIO()
    draw(grid, [("stack", right if task == "binary" else np.eye(3)[right])], features, layout, picture)

    pixels = imread(io.BytesIO(picture.getvalue()))
    redness = np.median((pixels[..., 0] - pixels[..., 2])[100:250], axis=0)
    assert redness[len(redness) // 4] < -0.2
    assert redness[len(redness) * 3 // 5] > 0.2
