"""Smaller reference models, for a run that someone is waiting on."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from foldstack_stacking.screen.references import train_references
from foldstack_stacking.screen.sample import pick_rows, sample_size
from foldstack_stacking.truth import Predictions, Truth


def with_quick_references(
    truth: Truth, members: Mapping[str, Predictions], features: pd.DataFrame, test_features: pd.DataFrame | None
) -> tuple[Truth, Mapping[str, Predictions], dict[str, Predictions]]:
    """The truth, the members and the references, on as many rows as the screen would look at anyway.

    A table that the screen sees whole gets the usual references.
    """
    size = sample_size(truth, len(members))
    if np.count_nonzero(truth.scored) <= size:
        return truth, members, train_references(truth, features, test_features)
    # Rows that are never scored are what the first of time-ordered folds trains on.
    rows = np.union1d(*(pick_rows(np.flatnonzero(mask), size) for mask in (truth.scored, ~truth.scored)))
    n_test = max((len(member.test) for member in members.values() if member.test is not None), default=0)
    test_rows = pick_rows(np.arange(n_test), size // 2)  # each is predicted by every fold's fit
    truth = replace(
        truth,
        y=truth.y[rows],
        folds=truth.folds[rows],
        groups=None if truth.groups is None else truth.groups[rows],
        times=None if truth.times is None else truth.times[rows],
    )
    members = {
        name: Predictions(member.oof[rows], None if member.test is None else member.test[test_rows])
        for name, member in members.items()
    }
    test_features = None if test_features is None or not n_test else test_features.iloc[test_rows]
    return truth, members, train_references(truth, features.iloc[rows], test_features, quick=True)
