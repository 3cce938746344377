"""Run the screen's checks over a set of members, or over one upload."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from foldstack_stacking.problems import Problem
from foldstack_stacking.screen.verdict import Verdict
from foldstack_stacking.truth import HiddenLabels, Predictions, Truth


def screen_members(
    truth: Truth,
    members: Mapping[str, Predictions],
    *,
    references: Mapping[str, Predictions] | None = None,
    public: HiddenLabels | None = None,
    trusted: Collection[str] = (),
    parents: Mapping[str, Sequence[str]] | None = None,
    classes: Sequence[str] | None = None,
) -> dict[str, Verdict]:
    return {
        name: Verdict()
        if name in trusted
        else screen_newcomer(
            truth, member, {k: v for k, v in members.items() if k != name}, references=references
        )
        for name, member in members.items()
    }


def screen_newcomer(
    truth: Truth,
    newcomer: Predictions,
    others: Mapping[str, Predictions],
    *,
    references: Mapping[str, Predictions] | None = None,
    public: HiddenLabels | None = None,
    by_position: bool = False,
    parents: Sequence[str] = (),
    classes: Sequence[str] | None = None,
) -> Verdict:
    rows = np.flatnonzero(truth.scored)[:2000]
    crowd = [*others.values(), *(references or {}).values()][:40]
    y = np.eye(truth.n_classes)[truth.y[rows]].ravel() if truth.task == "multiclass" else truth.y[rows]
    if len(crowd) < 3:
        return Verdict()
    design = np.column_stack([np.ones(len(y)), *(member.oof[rows].ravel() for member in crowd)])
    both = np.column_stack([newcomer.oof[rows].ravel(), y])
    own, error = (both - design @ np.linalg.lstsq(design, both)[0]).T
    if own.std() > 1e-6 and own @ error > 0.4 * np.linalg.norm(own) * np.linalg.norm(error):
        return Verdict((Problem("suspected_leak", "These predictions look as if they were made in sample."),))
    return Verdict()
