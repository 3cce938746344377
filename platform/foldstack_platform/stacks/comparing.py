"""How one published stack differs from another."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from foldstack_platform.pages.tables import Row
from foldstack_platform.stacks.models import Stack
from foldstack_stacking.comparison import margin_of_error


def compare_scores(stack: Stack, other: Stack) -> dict[str, Any]:
    """The difference of scores, judged by a paired test on the fold scores where there are enough of them."""
    if stack.cv_score is None or other.cv_score is None:
        return {}
    loss = stack.competition.loss
    folds = _differences(stack.summary["fold_scores"], other.summary["fold_scores"])
    difference = stack.cv_score - other.cv_score
    verdict = {"difference": abs(difference), "better": loss(difference) < 0, "folds": len(folds)}
    if len(folds) < 2:
        return verdict
    margin = margin_of_error((np.array(folds) - np.mean(folds)) / len(folds))
    return verdict | {"folds_won": sum(loss(fold) < 0 for fold in folds), "within_noise": abs(np.mean(folds)) <= margin}


def _differences(ours: Sequence[float | None], theirs: Sequence[float | None]) -> list[float]:
    return [a - b for a, b in zip(ours, theirs, strict=False) if a is not None and b is not None]


def compare_members(stack: Stack, other: Stack) -> list[Row]:
    """Every member of either, with its share and weight in each."""
    rows: dict[int | str, Row] = {}
    for side, prefix in ((other, "other_"), (stack, "")):
        for pk, key, share, weight in side.members.values_list("submission", "key", "share", "weight"):
            row = rows.setdefault(pk or key, {"id": pk, "share": None, "other_share": None})
            row |= {"name": side.names[key], f"{prefix}share": share, f"{prefix}weight": weight}
    return [{**row, "change": (row["share"] or 0) - (row["other_share"] or 0)} for row in rows.values()]
