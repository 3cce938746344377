"""The shared folds, as a scikit-learn splitter."""

import inspect
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from foldstack.alignment import every_row, locate
from foldstack.errors import Rejected, rejecting
from foldstack_stacking.folds import splits
from foldstack_stacking.truth import Array
from foldstack_submissions.layout import Layout


@dataclass(frozen=True, repr=False)
class SharedFolds:
    """One repeat of the folds. A DataFrame's rows keep their own folds, whatever order they are in."""

    layout: Layout
    repeat: int = 0

    @property
    def repeats(self) -> list[Self]:
        """A splitter for each repeat. Submit the mean of their predictions."""
        return [replace(self, repeat=repeat) for repeat in range(self.layout.truth.folds.shape[1])]

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return int(np.count_nonzero(np.unique(self._folds_of(None)) >= 0))

    def split(self, X: Any = None, y: Any = None, groups: Any = None) -> Iterator[tuple[Array, Array]]:
        folds = self._folds_of(X)
        pairs = [(split.train, split.valid) for split in splits(folds, self.layout.truth.ordered)]
        # cross_val_predict insists on predicting every row, so it alone gets a split for the rows that are never
        # scored. The server ignores those predictions, whereas a search or a score would count the split as a fold.
        frame = inspect.currentframe()
        if (folds < 0).any() and frame and frame.f_back and frame.f_back.f_code.co_name == "cross_val_predict":
            pairs.append((np.flatnonzero(folds >= 0), np.flatnonzero(folds < 0)))
        return iter(pairs)

    def _folds_of(self, X: Any) -> Array:
        folds = self.layout.truth.folds[:, self.repeat]
        if X is None:
            return folds
        if (rows := np.shape(X)[0] if hasattr(X, "shape") else len(X)) != len(folds):
            message = f"X has {rows:,} rows, and the folds are for {len(folds):,}. Pass every training row."
            raise Rejected.of("wrong_row_count", message)
        if not isinstance(X, pd.DataFrame | pd.Series):
            return folds
        with rejecting():
            return locate(pd.DataFrame(X), every_row(self.layout, "oof"), "X").of_lines(folds)

    def __repr__(self) -> str:
        return f"SharedFolds(scheme={self.layout.fold_scheme!r}, n_splits={self.get_n_splits()}, repeat={self.repeat})"
