"""The starter set: models that err in different ways, sized so that the table's shape keeps them quick."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from foldstack_stacking.truth import Truth
from foldstack_submissions.models.parameters import Value

if TYPE_CHECKING:
    import pandas as pd

# Kernels cost the square of the rows to fit, and neighbours to predict.
MAX_KERNEL_ROWS = 15_000
MAX_NEIGHBOUR_ROWS = 100_000
MAX_FOREST_ROWS = 500_000
MAX_SPLINE_CELLS = 10_000_000
MAX_CHARACTER_ROWS = 100_000
MAX_DISTANCE_COLUMNS = 50


class Starter(NamedTuple):
    name: str
    model: str
    parameters: dict[str, Value]


def starter_set(truth: Truth, sample: pd.DataFrame) -> list[Starter]:
    """Quickest first, so that a stack appears early. `sample` is some or all rows of the features."""
    from foldstack_stacking.encoding import TableEncoder, Text  # it loads pandas, which slows the web's start

    rows, columns = len(truth.y), sample.shape[1]
    has_text = any(isinstance(column, Text) for column in TableEncoder().fit(sample).columns_)
    log: dict[str, Value] = {"target": "log"} if _is_skewed(truth) else {}
    linear = _text_models(rows) if has_text else _linear_models(rows, columns, log)
    return [*linear, *_tree_models(rows, columns, has_text, log), *_smooth_models(rows, columns, log)]


def _is_skewed(truth: Truth) -> bool:
    """Prices and counts: some members then fit the logarithm, and err differently for it."""
    if truth.task != "regression" or truth.y.min() < 0:
        return False
    deviations = truth.y - truth.y.mean()
    return bool(np.mean(deviations**3) > truth.y.std() ** 3)


def _linear_models(rows: int, columns: int, log: dict[str, Value]) -> list[Starter]:
    starters = [Starter("linear", "linear", {})]
    if rows * columns <= MAX_SPLINE_CELLS:
        starters.append(Starter("splines", "linear", {"splines": 8, "scaling": "robust", **log}))
    return starters


def _text_models(rows: int) -> list[Starter]:
    starters = [Starter("linear-words", "linear", {"ngrams": 2, "alpha": 0.05, "scaling": "minmax"})]
    if rows <= MAX_CHARACTER_ROWS:
        characters: dict[str, Value] = {"text_unit": "characters", "ngrams": 5, "scaling": "minmax"}
        starters.append(Starter("svm-characters", "svm", {"kernel": "linear", **characters}))
    return starters


def _tree_models(rows: int, columns: int, has_text: bool, log: dict[str, Value]) -> list[Starter]:
    # More rows bear more and larger trees.
    rounds = int(np.clip(4 * rows**0.5, 100, 600))
    boosting: dict[str, Value] = {
        "n_estimators": rounds,
        "learning_rate": 0.04 if rows < 100_000 else 0.1,
        "min_child_samples": int(np.clip(rows // 50, 2, 20)),
    }
    leaves = int(np.clip(rows**0.5 / 3, 4, 127))
    starters = [
        Starter("lightgbm", "lightgbm", {**boosting, "num_leaves": leaves}),
        Starter("lightgbm-shallow", "lightgbm", {**boosting, "n_estimators": 2 * rounds, "max_depth": 4, **log}),
    ]
    if rows <= MAX_FOREST_ROWS:
        forest: dict[str, Value] = {
            "n_estimators": 100,
            "min_samples_leaf": max(2, rows // 10_000),
            "max_features": 0.03 if has_text else round(float(np.clip(2 / columns**0.5, 0.02, 0.5)), 2),
        }
        starters += [
            Starter("extra-trees", "extra_trees", forest),
            Starter("random-forest", "random_forest", forest),
        ]
    return starters


def _smooth_models(rows: int, columns: int, log: dict[str, Value]) -> list[Starter]:
    narrow: dict[str, Value] = {"components": MAX_DISTANCE_COLUMNS} if columns > MAX_DISTANCE_COLUMNS else {}
    starters = []
    if rows <= MAX_NEIGHBOUR_ROWS:
        starters.append(Starter("neighbours", "knn", narrow))
    if rows <= MAX_KERNEL_ROWS:
        starters.append(Starter("svm", "svm", {"C": 2.0, "text": "lsa", **narrow, **log}))
    epochs = int(np.clip(1_000_000 // rows, 3, 200))
    return [*starters, Starter("neural-network", "neural_network", {"epochs": epochs})]
