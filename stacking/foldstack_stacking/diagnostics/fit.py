"""How predictions line up with the truth: calibration for classes, residuals for values."""

from typing import Any

import numpy as np

from ..formulas import are_probabilities
from ..truth import Array, Task
from .sample import quantile_bins

MAX_BINS = 15
ROWS_PER_BIN = 40
POINTS = 500


def describe_fit(task: Task, y: Array, predictions: Array) -> dict[str, Any]:
    """`kind` is `residuals`, `calibration`, or `scores` where the predictions are not probabilities."""
    count = int(np.clip(len(y) // ROWS_PER_BIN, 3, MAX_BINS))
    if task == "regression":
        return _residuals(y, predictions, count)
    top_class = predictions.ndim == 2
    stated = predictions.max(axis=1) if top_class else predictions
    happened = predictions.argmax(axis=1) == y if top_class else y == 1
    return {
        "kind": "calibration" if are_probabilities(predictions) else "scores",
        "rows": len(y),
        "top_class": top_class,
        "bins": [
            {"predicted": float(stated[part].mean()), "observed": float(happened[part].mean()), "rows": len(part)}
            for part in quantile_bins(stated, count)
        ],
    }


def _residuals(y: Array, predictions: Array, count: int) -> dict[str, Any]:
    residuals = y - predictions
    shown = np.random.default_rng(0).permutation(len(y))[:POINTS]
    return {
        "kind": "residuals",
        "rows": len(y),
        "points": {"predicted": predictions[shown].tolist(), "residual": residuals[shown].tolist()},
        "bins": [
            {"predicted": float(predictions[part].mean()), "residual": float(residuals[part].mean()), "rows": len(part)}
            for part in quantile_bins(predictions, count)
        ],
    }
