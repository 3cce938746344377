"""The libraries that a worker may have besides Foldstack's own. Each test skips where its package is absent."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.metrics import r2_score, roc_auc_score

from foldstack_submissions.models.fitting import FoldData, Goal
from foldstack_submissions.models.model import from_catalogue, from_file
from foldstack_submissions.models.training import Runner
from foldstack_submissions.tables import read_table
from tests.support.files import Desk
from tests.support.training import needs_sandbox

RANDOM = np.random.default_rng(0)
NUMBERS = pd.DataFrame(RANDOM.normal(size=(400, 2)), columns=["a", "b"])
RAW = NUMBERS.assign(**{"colour [<1]": RANDOM.choice(["red", "blue"], 400), "gaps": NUMBERS.b.mask(NUMBERS.a > 1)})
SIGNAL = (2 * NUMBERS.a + NUMBERS.b).to_numpy()
TRAIN = 300


def fit(model, goal, y, table):
    """The predictions for the later rows, which the kept model must give again in another process."""
    rows = table[TRAIN:].reset_index(drop=True)
    result = Runner().train_fold(model, FoldData(goal, table[:TRAIN], y[:TRAIN], rows, None))
    np.testing.assert_allclose(Runner().predict_rows(model, [result.kept], rows, goal), result.valid, atol=1e-6)
    return result.valid


@pytest.fixture(params=["xgboost", "catboost"])
def booster(request):
    return pytest.importorskip(request.param)


@pytest.mark.parametrize("metric", ["rmse", "mae"])
def test_a_built_in_booster_learns_a_number(booster, metric):
    model = from_catalogue(booster.__name__, {"n_estimators": 100, "learning_rate": 0.1})
    assert r2_score(SIGNAL[TRAIN:], fit(model, Goal("regression", metric, 0), SIGNAL, RAW)) > 0.85


@pytest.mark.parametrize(("task", "n_classes"), [("binary", 2), ("multiclass", 3)])
def test_a_built_in_booster_learns_classes_even_where_a_fold_lacks_one(booster, task, n_classes):
    y = (SIGNAL > 0) * (n_classes - 1)
    chances = fit(from_catalogue(booster.__name__, {"n_estimators": 40}), Goal(task, "log_loss", n_classes), y, RAW)
    assert roc_auc_score(y[TRAIN:], chances if task == "binary" else chances[:, 2]) > 0.95


@needs_sandbox
@pytest.mark.parametrize("suffix", ["py", "skops"])
def test_a_contributed_booster_predicts_in_the_sandbox_as_it_does_outside(booster, suffix, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # CatBoost writes its logs to the working folder
    name = {"xgboost": "XGBRegressor", "catboost": "CatBoostRegressor"}[booster.__name__]
    build = partial(getattr(booster, name), n_estimators=20)
    source = f"from {booster.__name__} import {name}\ndef build():\n    return {name}(n_estimators=20)"
    model = from_file(f"model.{suffix}", source.encode() if suffix == "py" else skops.io.dumps(build()))
    expected = build().fit(NUMBERS[:TRAIN], SIGNAL[:TRAIN]).predict(NUMBERS[TRAIN:])
    np.testing.assert_allclose(fit(model, Goal("regression", "rmse", 0), SIGNAL, NUMBERS), expected, atol=1e-5)


POLARS_MODEL = b"""
import polars as pl

class MeanByColour:
    def fit(self, X, y):
        rows = pl.from_pandas(X).with_columns(y=y)
        self.means = rows.lazy().group_by("colour").agg(pl.col("y").mean()).collect(engine="streaming")

    def predict(self, X):
        return pl.from_pandas(X).join(self.means, on="colour", maintain_order="left")["y"].to_numpy()

def build():
    return MeanByColour()
"""


@needs_sandbox
def test_a_model_can_use_polars_in_the_sandbox():
    pytest.importorskip("polars")
    table = pd.DataFrame({"colour": RAW["colour [<1]"]})
    expected = table.colour[TRAIN:].map(pd.Series(SIGNAL[:TRAIN]).groupby(table.colour[:TRAIN]).mean())
    predictions = fit(from_file("model.py", POLARS_MODEL), Goal("regression", "rmse", 0), SIGNAL, table)
    np.testing.assert_allclose(predictions, expected)


@pytest.mark.parametrize("writer", ["write_ipc", "write_ipc_stream", "write_parquet"])
def test_the_files_that_polars_writes_are_read(tmp_path, writer):
    pl = pytest.importorskip("polars")
    values = ["b", None, "a"]
    frame = pl.DataFrame([pl.Series(str(kind)[:4], values, kind) for kind in (pl.Categorical, pl.Enum(["a", "b"]))])
    table = read_table(Desk(tmp_path).file(getattr(frame, writer)))
    assert [column.to_pylist() for column in table.columns.values()] == [values, values]
