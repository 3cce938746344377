"""Models that the screen trains itself, so that it knows what honest skill looks like on these features."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.impute import SimpleImputer
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, RobustScaler

from foldstack_stacking.encoding import TableEncoder
from foldstack_stacking.folds import splits
from foldstack_stacking.openmp import import_lightgbm
from foldstack_stacking.threads import fit_in_threads
from foldstack_stacking.truth import Array, Predictions, Truth

# Training rows x (columns + outputs), over all folds: beyond it each fold is fitted on a sample.
TRAINING_CELLS = 6_000_000
# Test rows x outputs x fold models: beyond it fewer fold models predict the test rows.
TEST_CELLS = 400_000
MIN_TRAINING_ROWS = 20
# Beside three other members, references fitted on this many rows catch about as many leaks as full ones.
QUICK_TRAINING_ROWS = 3_000
MAX_BOOSTED_CLASSES = 12
BATCH_ROWS = 20_000

Predict = Callable[[Array], Array]


@dataclass(frozen=True, eq=False)
class Training:
    """One fold's training rows, in random order."""

    truth: Truth
    x: Array
    y: Array
    categorical: list[int]

    @property
    def target(self) -> Array:
        """Shaped like a member's predictions, for regressors to fit."""
        if self.truth.task == "multiclass":
            return (self.y[:, None] == np.arange(self.truth.n_classes)).astype(np.float64)
        return self.y.astype(np.float64)


def fit_boosting(data: Training) -> Predict:
    lightgbm = import_lightgbm()
    objective = {"objective": data.truth.task, "num_class": _outputs(data.truth)}
    settings = {"learning_rate": 0.08, "colsample_bynode": 0.6, "lambda_l2": 1.0, "min_data_in_leaf": 10}
    # One thread gives the same trees everywhere, and cannot stall beside other jobs.
    running = {"num_threads": 1, "force_col_wise": True, "verbosity": -1}
    stop = len(data.y) // 8
    fitted = lightgbm.Dataset(data.x[stop:], data.y[stop:], categorical_feature=data.categorical)
    booster = lightgbm.train(
        objective | settings | running,
        fitted,
        num_boost_round=max(100, 400 // _outputs(data.truth)),
        valid_sets=[fitted.create_valid(data.x[:stop], data.y[:stop])],
        callbacks=[lightgbm.early_stopping(20, verbose=False)],
    )
    return lambda x: np.asarray(booster.predict(x, num_threads=1))


def fit_forest(data: Training) -> Predict:
    # Every node stores a value for each class, so leaves grow with the classes to bound memory.
    leaf = max(2, len(data.y) * _outputs(data.truth) // 200_000)
    share = min(0.5, 2 / np.sqrt(data.x.shape[1]))
    forest = ExtraTreesRegressor(32, min_samples_leaf=leaf, max_features=share, random_state=0)
    return make_pipeline(_imputer(), forest).fit(data.x, data.target).predict


def fit_kernel(data: Training) -> Predict:
    """A linear model with a smooth correction, for the signals that trees approximate badly."""
    tame = FunctionTransformer(np.clip, kw_args={"min": -4, "max": 4})
    smooth = Nystroem(n_components=min(250, len(data.y)), gamma=0.5 / data.x.shape[1], random_state=0)
    basis = make_union(FunctionTransformer(), smooth)
    ridge = Ridge(alpha=0.2 + 50 / len(data.y))
    scale = RobustScaler(quantile_range=(10, 90), unit_variance=True)
    model = make_pipeline(_imputer(), scale, tame, basis, ridge).fit(data.x.astype(np.float64), data.target)
    if data.truth.task == "regression":
        return lambda x: model.predict(x.astype(np.float64))
    return lambda x: _as_probabilities(model.predict(x.astype(np.float64)))


MODELS = {"boosting": fit_boosting, "forest": fit_forest, "kernel": fit_kernel}


def train_references(
    truth: Truth, features: pd.DataFrame | None, test_features: pd.DataFrame | None, *, quick: bool = False
) -> dict[str, Predictions]:
    """Fit the reference models on the first repeat of the folds. Empty where there is nothing to learn from.

    `quick` ones train on fewer rows.
    """
    fits = splits(truth.folds[:, :1], truth.ordered)
    if features is None or features.empty or min(len(fit.train) for fit in fits) < MIN_TRAINING_ROWS:
        return {}
    encoder = TableEncoder().fit(features)
    x = encoder.transform(features)
    x_test = None if test_features is None else encoder.transform(test_features)
    outputs = _outputs(truth)
    shape = (outputs,) if truth.task == "multiclass" else ()
    names = [name for name in MODELS if name != "boosting" or outputs <= MAX_BOOSTED_CLASSES]
    oof = {name: np.full((len(x), *shape), np.nan) for name in names}
    test = {} if x_test is None else {name: np.zeros((len(x_test), *shape)) for name in names}
    # The last folds test, because under ordered folds they have seen the most.
    n_testing = 0 if x_test is None else np.clip(TEST_CELLS // max(1, len(x_test) * outputs), 1, len(fits))
    # Trees cost much the same on any narrow table, hence the constant beside the columns.
    n_rows = max(500, TRAINING_CELLS // (len(fits) * (x.shape[1] + outputs + 20)))
    if quick:
        n_rows = min(n_rows, QUICK_TRAINING_ROWS)

    def train(task: tuple[str, int]) -> Array | None:
        name, fit = task[0], fits[task[1]]
        rows = np.random.default_rng(fit.fold).permutation(fit.train)[:n_rows]
        predict = MODELS[name](Training(truth, x[rows], truth.y[rows], encoder.categorical_))
        oof[name][fit.valid] = _in_batches(predict, x[fit.valid])
        if x_test is None or not len(x_test) or task[1] < len(fits) - n_testing:
            return None
        return _in_batches(predict, x_test)

    tasks = list(product(names, range(len(fits))))
    for (name, _), predicted in zip(tasks, fit_in_threads(train, tasks), strict=True):
        if predicted is not None:
            test[name] += predicted / n_testing
    return {name: Predictions(oof[name], test.get(name)) for name in names}


def _outputs(truth: Truth) -> int:
    return truth.n_classes if truth.task == "multiclass" else 1


def _imputer() -> SimpleImputer:
    return SimpleImputer(keep_empty_features=True)


def _in_batches(predict: Predict, x: Array) -> Array:
    return np.concatenate([predict(x[start : start + BATCH_ROWS]) for start in range(0, len(x), BATCH_ROWS)])


def _as_probabilities(values: Array) -> Array:
    clipped = values.clip(1e-6, 1 - 1e-6)
    return clipped if values.ndim == 1 else clipped / clipped.sum(axis=1, keepdims=True)
