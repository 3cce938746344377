"""Which fits a model needs, and how their predictions become one member."""

from collections.abc import Iterable

import numpy as np

from foldstack_stacking.folds import Split, splits
from foldstack_stacking.problems import Refusal
from foldstack_stacking.truth import Array, Predictions, Truth
from foldstack_submissions.models.fitting import Goal

TEST_FROM = ("folds", "refit")
REFIT = -1  # the repeat and fold number of the fit on all rows


def plan_fits(truth: Truth, test_from: str = "folds") -> dict[tuple[int, int], Split]:
    """Each fit's rows, by repeat and fold."""
    if test_from not in TEST_FROM:
        raise Refusal.of("bad_parameter", f"test_from must be folds or refit, not {test_from!r}.")
    fits = splits(truth.folds, truth.ordered)
    if test_from == "refit":
        fits.append(Split(REFIT, REFIT, np.arange(len(truth.y)), np.arange(0)))
    return {(fit.repeat, fit.fold): fit for fit in fits}


def predicts_new_rows(fold: int, test_from: str) -> bool:
    """Whether this fit is one of those whose mean predicts test rows and new ones."""
    return (fold == REFIT) == (test_from == "refit")


def assemble(truth: Truth, fits: Iterable[tuple[Split, Array, Array | None]]) -> Predictions:
    """Average each fit's (split, validation predictions, test predictions), holding one fit at a time."""
    oof = np.zeros(Goal.of(truth).shape(len(truth.y)))
    visits = np.zeros(len(truth.y))
    test_sum, test_count = None, 0
    for split, valid, test in fits:
        oof[split.valid] += valid
        visits[split.valid] += 1
        if test is not None:
            test_sum = test if test_sum is None else test_sum + test
            test_count += 1
    visits[visits == 0] = np.nan
    return Predictions((oof.T / visits).T.copy(), None if test_sum is None else test_sum / test_count)
