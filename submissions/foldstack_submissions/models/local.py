"""Train your own estimator on the shared folds in this process, exactly as a worker would."""

from collections.abc import Callable, Iterator
from typing import Any

import pandas as pd
from sklearn.base import clone

from foldstack_stacking.folds import Split
from foldstack_stacking.truth import Array, Predictions, Truth
from foldstack_submissions.models.assembly import assemble, plan_fits, predicts_new_rows
from foldstack_submissions.models.fitting import FoldData, fit_fold


def fit_on_folds(
    estimator: Any,
    truth: Truth,
    features: pd.DataFrame,
    test_features: pd.DataFrame | None = None,
    *,
    test_from: str = "folds",
    progress: Callable[[int, int], object] = lambda done, total: None,
) -> Predictions:
    """Each fold fits a clone, so `estimator` is left as it was. Its own errors are raised as they are."""
    plan = plan_fits(truth, test_from)

    def fits() -> Iterator[tuple[Split, Array, Array | None]]:
        for done, split in enumerate(plan.values(), start=1):
            test = test_features if predicts_new_rows(split.fold, test_from) else None
            _, result = fit_fold(clone(estimator, safe=False), FoldData.of(truth, features, test, split))
            progress(done, len(plan))
            yield split, result.valid, result.test

    return assemble(truth, fits())
