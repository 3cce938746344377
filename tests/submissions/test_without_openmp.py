"""The real LightGBM, on a machine where the OpenMP library that it links to cannot be found."""

import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from foldstack_stacking.openmp import lacks_openmp
from foldstack_submissions.models.fitting import FoldData, Goal
from foldstack_submissions.models.model import from_catalogue
from foldstack_submissions.models.training import Runner
from tests.support.files import refusal

PROGRAM = """
import numpy as np, pandas as pd
from foldstack_stacking.engine import fit_stack
from foldstack_stacking.problems import Refusal
from foldstack_stacking.screen.references import train_references
from foldstack_stacking.truth import Predictions, Truth

x = np.random.default_rng(0).normal(size=(3000, 3))
truth = Truth("regression", "rmse", x.sum(axis=1), np.arange(3000)[:, None] % 3)
members, features = {name: Predictions(x[:, at]) for at, name in enumerate("ab")}, pd.DataFrame(x, columns=[*"abc"])
fit_stack(truth, members, effort="quick")
for work in (lambda: fit_stack(truth, members, features=features), lambda: train_references(truth, features, None)):
    try:
        work()
    except Refusal as refusal:
        print(refusal.problems[0].code)
"""


@pytest.fixture
def no_openmp(tmp_path, monkeypatch):
    """New processes find a copy of LightGBM that asks for a version of the library which does not exist."""
    copy = shutil.copytree(Path(find_spec("lightgbm").origin).parent, tmp_path / "lightgbm")
    library = copy / "lib" / "lib_lightgbm.so"
    if not library.exists() or b"libgomp.so.1" not in library.read_bytes():
        pytest.skip("this LightGBM does not link to the system's libgomp")
    library.write_bytes(library.read_bytes().replace(b"libgomp.so.1", b"libgomp.so.9"))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)


def test_a_quick_stack_works_and_whatever_needs_lightgbm_says_what_to_install(no_openmp):
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True, check=False)
    assert done.stdout.split() == ["openmp_missing"] * 2, done.stderr


def test_the_built_in_model_says_what_to_install(no_openmp):
    frame = pd.DataFrame({"x": np.arange(50.0)})
    data = FoldData(Goal("regression", "rmse", 0), frame, np.arange(50.0), frame, None)
    assert "libgomp1" in refusal(Runner().train_fold, from_catalogue("lightgbm"), data)["openmp_missing"].message


@pytest.mark.parametrize(
    ("said", "expected"),
    [
        ("dlopen(lib_lightgbm.dylib, 0x0006): Library not loaded: @rpath/libomp.dylib", True),
        ("Error loading shared library libgomp.so.1: No such file or directory", True),
        ("libstdc++.so.6: cannot open shared object file: No such file or directory", False),
    ],
)
def test_other_systems_loaders_are_understood_too(said, expected):
    assert lacks_openmp(OSError(said)) == expected
