"""A contributed model that trains in a moment, and the calls that submit it."""

import pytest

from foldstack_submissions.sandbox.selftest import sandbox_fault
from tests.support.people import run_jobs

needs_sandbox = pytest.mark.skipif(sandbox_fault() is not None, reason=str(sandbox_fault()))

SUBMISSIONS = "/competitions/toy/submissions"
COLUMNS = ["x0", "x1", "x2", "x3"]


def least_squares(columns=COLUMNS, first="pass"):
    source = f"""
import os, time
import numpy as np

class LeastSquares:
    def fit(self, X, y):
        {first}
        self.weights = np.linalg.lstsq(X[{columns}], y)[0]

    def predict(self, X):
        return X[{columns}].to_numpy() @ self.weights

def build():
    return LeastSquares()
"""
    return {"model": ("model.py", source.encode())}


def queue(person, files=None, name="model", **form):
    return person.call("POST", SUBMISSIONS, form={"name": name, **form}, files=files)["id"]


def train(person, files=None, **form):
    submission = queue(person, files, **form)
    run_jobs("train", "score")
    return person.get(f"/submissions/{submission}")
