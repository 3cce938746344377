"""Competitions and submissions read straight from files, with no server."""

import numpy as np
import pandas as pd
import pytest

from foldstack_stacking.problems import Refusal
from foldstack_submissions.dataset import Setup, read_dataset
from foldstack_submissions.predictions import read_submission
from foldstack_submissions.tables import Source


class Desk:
    """Writes frames, arrays or bytes to files, and reads them as the server would."""

    def __init__(self, folder):
        self.folder, self.count = folder, 0

    def file(self, content, name="file.csv"):
        if content is None or isinstance(content, Source):
            return content
        self.count += 1
        path = self.folder / str(self.count)
        if isinstance(content, np.ndarray):
            with path.open("wb") as file:
                np.save(file, content)
        elif callable(content):
            with path.open("wb") as file:
                content(file)
        else:
            content = content.to_csv(index=False) if isinstance(content, pd.DataFrame) else content
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return Source(name, path)

    def dataset(self, train, task="binary", metric=None, **more):
        roles = ("test", "solution", "folds", "sample")
        files = {role: self.file(more.pop(role, None), f"{role}.csv") for role in roles}
        hosted = more.pop("hosted", False)
        setup = Setup(task, metric or ("rmse" if task == "regression" else "log_loss"), "target", **more)
        return read_dataset(setup, train=self.file(train, "train.csv"), secret_seed=7, hosted=hosted, **files)

    def layout(self, toy, **more):
        files = {role: content for role, (_, content) in toy.files().items()}
        return self.dataset(files["train"], toy.task, **{"test": files["test"], **more}).layout

    def read(self, layout, oof, test=None, **options):
        return read_submission(layout, self.file(oof, "first.csv"), self.file(test, "second.csv"), options)


def refusal(function, *arguments, **keywords):
    """The problems that the call is refused with, by code."""
    with pytest.raises(Refusal) as caught:
        function(*arguments, **keywords)
    return {problem.code: problem for problem in caught.value.problems}
