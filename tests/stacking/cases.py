"""Small made-up stacking problems with a known truth."""

from dataclasses import dataclass

import numpy as np
from sklearn.base import clone

from foldstack_stacking.engine import stack
from foldstack_stacking.folds import splits
from foldstack_stacking.metrics import DEFAULT_METRIC, get_metric
from foldstack_stacking.objectives import sigmoid, softmax
from foldstack_stacking.truth import Predictions

TASKS = ["regression", "binary", "multiclass"]


@dataclass
class Case:
    task: str
    oof: dict
    test: dict
    y: np.ndarray
    y_test: np.ndarray
    folds: np.ndarray

    def stack(self, **settings):
        settings = {"test": self.test, "effort": "quick", "screen": False} | settings
        return stack(self.oof, self.y, self.folds, task=self.task, **settings)

    def add(self, name, make):
        """A new member, made alike from the out-of-fold and the test predictions."""
        self.oof[name], self.test[name] = make(self.oof), make(self.test)

    def loss(self, predictions, metric=None):
        return get_metric(metric or DEFAULT_METRIC[self.task]).loss(self.y_test, predictions)

    def best_single_loss(self, metric=None):
        return min(self.loss(values, metric) for values in self.test.values())


def make_case(task, rows=600, members=4, classes=3, noise=1.0, seed=0):
    """Members that see one signal through independent noise, so that stacking them pays."""
    random = np.random.default_rng(seed)
    shape = (2 * rows, classes) if task == "multiclass" else (2 * rows,)
    signal = 2 * random.normal(size=shape)
    link = {"regression": lambda margin: margin + 20, "binary": sigmoid, "multiclass": softmax}[task]
    both = {f"m{index}": link(signal + noise * random.normal(size=shape)) for index in range(members)}
    if task == "regression":
        y = link(signal) + 0.5 * random.normal(size=shape)
    elif task == "binary":
        y = (signal + random.logistic(size=shape) > 0).astype(int)
    else:
        y = (signal + random.gumbel(size=shape)).argmax(axis=1)
    oof, test = ({name: values[half] for name, values in both.items()} for half in (slice(rows), slice(rows, None)))
    return Case(task, oof, test, y[:rows], y[rows:], np.arange(rows) % 5)


def crossed(model, truth, x, x_test):
    oof, tests = np.empty(len(x)), []
    for split in splits(truth.folds):
        fitted = clone(model).fit(x[split.train], truth.y[split.train])
        oof[split.valid] = fitted.predict(x[split.valid])
        tests.append(fitted.predict(x_test))
    return Predictions(oof, np.mean(tests, axis=0))
