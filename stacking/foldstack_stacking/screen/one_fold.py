"""Find a leak that is confined to one fold.

Folds also differ for honest reasons: one period is calmer, one group easier, one fold holds the only wrong label.
Those change the labels, for every model alike. A leak changes one member's predictions.
"""

import math
from dataclasses import dataclass

import numpy as np

from foldstack_stacking.screen import estimates
from foldstack_stacking.screen.estimates import TINY, Estimate, row_products
from foldstack_stacking.screen.evidence import MIN_ROWS, Evidence
from foldstack_stacking.screen.sample import Sample
from foldstack_stacking.truth import Array

DIP = 0.8  # the member's error in the fold, as a share of its usual error, must be below this
MIN_ECHO = 0.1  # a smaller share of the labels' noise is within what honest fold models differ by


@dataclass(frozen=True)
class FoldLeak:
    """The share of the crowd's squared error that the member removes, in that fold and in a typical one."""

    there: float
    elsewhere: float


def find_fold_leak(evidence: Evidence) -> FoldLeak | None:
    sample = evidence.sample
    numbers = np.array([at for at, fold in enumerate(sample.folds) if fold.stop - fold.start >= MIN_ROWS])
    if len(numbers) < 2:
        return None
    folds = [sample.folds[at] for at in numbers]
    parts = [evidence.residuals[:, fold] - evidence.residuals[:, fold].mean(axis=1)[:, None] for fold in folds]
    groups = [None if sample.groups is None else sample.groups[fold] for fold in folds]
    insights = [estimates.correlation(part[0], part[1], group) for part, group in zip(parts, groups, strict=True)]
    *rest, best = np.argsort([insight.value for insight in insights])
    middle = insights[rest[len(rest) // 2]]
    typical = Estimate(middle.value, middle.error / len(rest) ** 0.25)

    errors = sample.fold_errors[:, numbers]
    dips = errors[:, best] / (np.median(errors[:, rest], axis=1) + TINY)
    if not _stands_out(sample, insights[best], typical, dips[evidence.member]):
        return None
    if len(evidence.panel) and dips[evidence.member] > DIP * np.median(dips[evidence.panel]):
        return None
    # One period may suit one model, as when it alone has learnt a trend. It then does as well as it has elsewhere.
    if sample.folds_differ and errors[evidence.member, best] > DIP * errors[evidence.member, rest].min():
        return None

    def rise(terms: list[Array]) -> Estimate:
        others = None if sample.groups is None else np.concatenate([sample.groups[folds[at]] for at in rest])
        usual = estimates.mean(np.concatenate([terms[at] for at in rest]), others)
        return estimates.mean(terms[best], groups[best]) - usual

    # Less noise raises a correlation too. Only predictions that follow the noise raise the covariance.
    echo = rise([row_products(novelty, error) for novelty, error in parts])
    if echo.low(2.5) < 0 or echo.value < MIN_ECHO * evidence.moments[1, 1]:
        return None
    # Cleaner classes do raise it. With no other model to show them, the predictions themselves must be surer.
    unwitnessed = sample.truth.task != "regression" and not len(evidence.panel)
    if unwitnessed and rise([row_products(novelty, novelty) for novelty, _ in parts]).low(2.5) < 0:
        return None
    return FoldLeak(math.tanh(insights[best].value) ** 2, math.tanh(max(typical.value, 0)) ** 2)


def _stands_out(sample: Sample, best: Estimate, typical: Estimate, dip: float) -> bool:
    """Whether the member knows far more in its best fold, because it does well there and not the crowd badly."""
    # Models of different periods or groups differ more than models of shuffled folds.
    margin = 0.8 if sample.folds_differ else 0.3
    errors = 3 if dip < 0.5 else 4  # where few rows are missed, no insight can be measured well
    gap = best - typical
    return dip <= DIP and gap.value >= margin and gap.low(errors) >= 0 and best.low(errors) >= 0
