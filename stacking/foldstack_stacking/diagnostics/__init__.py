"""What a page says about predictions beyond their score. It is worked out once, on a bounded sample, as JSON."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ..truth import Array, Truth
from .fit import describe_fit
from .sample import sample_rows
from .weakness import find_weaknesses

if TYPE_CHECKING:
    import pandas as pd

    from ..result import StackResult

MEMBER_ROWS = 30_000
STACK_ROWS = 100_000


def diagnose_member(truth: Truth, oof: Array) -> dict[str, Any]:
    """`fit`: a calibration curve, or residuals."""
    rows = sample_rows(truth, oof, MEMBER_ROWS)
    return {"fit": describe_fit(truth.task, truth.y[rows], oof[rows])}


def diagnose_stack(
    truth: Truth, result: "StackResult", classes: Sequence[Any] = (), features: "pd.DataFrame | None" = None
) -> dict[str, Any]:
    """`fit`, and `weaknesses`: the classes, target ranges and feature slices that carry the most loss."""
    rows = sample_rows(truth, result.oof_predictions, STACK_ROWS)
    weaknesses = find_weaknesses(
        truth,
        rows,
        result.oof_predictions[rows],
        result.oof_decisions[rows],
        [str(label) for label in classes or range(max(2, truth.n_classes))],
        features,
    )
    return diagnose_member(truth, result.oof_predictions) | {"weaknesses": weaknesses}
