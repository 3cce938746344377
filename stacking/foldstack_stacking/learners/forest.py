"""Extremely randomised trees on the linear stack's residuals."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..objectives import Objective
from ..panel import Panel
from ..space import evenly
from ..storage import Stored
from ..truth import Array
from .corrector import SMALLEST_SAMPLE, Corrector, newton_terms

GROWING_CELLS = 600_000  # rows x columns that shape the trees
FILLING_CELLS = 4_000_000  # rows x columns that set their leaves
MAX_GROWING_ROWS = 20_000
MAX_LEAF_VALUES = 25_000  # per tree
SHARE_OF_COLUMNS = 0.3
LEAF_RIDGE = 1.0


@dataclass(eq=False)
class Tree(Stored):
    """A tree as plain arrays. A leaf has feature -1, and its `children[0]` is its row in `values`."""

    features: Array
    thresholds: Array
    children: Array  # (nodes, 2)
    values: Array

    @classmethod
    def of(cls, grown: Any, table: Array, slope: Array, curvature: Array) -> Self:
        """Take a scikit-learn tree's splits, and give each leaf a damped Newton step on its rows."""
        leaf = grown.children_left < 0
        number = np.cumsum(leaf) - 1
        reached = number[grown.apply(table)]

        def sums(terms: Array) -> Array:
            columns = terms.reshape(len(terms), -1).T
            return np.column_stack([np.bincount(reached, column, leaf.sum()) for column in columns])

        thresholds = grown.threshold.astype(np.float32)
        # Rounding a threshold down keeps every float32 value on the side where it was.
        thresholds = np.where(thresholds > grown.threshold, np.nextafter(thresholds, -np.inf), thresholds)
        children = np.column_stack([np.where(leaf, number, grown.children_left), grown.children_right])
        values = (-sums(slope) / (sums(curvature) + LEAF_RIDGE)).astype(np.float32)
        return cls(np.where(leaf, -1, grown.feature).astype(np.int32), thresholds, children.astype(np.int32), values)

    def predict(self, table: Array) -> Array:
        flat, children = table.ravel(), self.children.ravel()
        final, rows = np.zeros(len(table), np.intp), np.arange(len(table))
        nodes = final.copy()
        while len(rows):
            features = self.features.take(nodes)
            inner = features >= 0
            if not inner.all():
                final[rows] = nodes
                rows, nodes, features = rows.compress(inner), nodes.compress(inner), features.compress(inner)
            nodes = children.take(
                2 * nodes + (flat.take(rows * table.shape[1] + features) > self.thresholds.take(nodes))
            )
        return self.values[self.children[final, 0]]


@dataclass(eq=False)
class ExtraTrees(Corrector):
    """Finds where, among features and disagreements, the stack errs in one direction."""

    name, label, uses_features = "extra_trees", "Extra trees", True
    # A neighbour's out-of-fold prediction was fitted on the validation row's own label, so its residual
    # leans against that row's. Cross-validation therefore underrates this learner, and new rows do not.
    prior_weight = 0.8

    trees: int = 48
    leaf_rows: int = 5

    def _table(self, piece: Panel, margin: Array) -> Array:
        table = self.table(piece, margin).clip(-1e30, 1e30)
        return np.where(np.isnan(table), self.fill_, table)

    def learn_correction(self, panel: Panel, objective: Objective) -> None:
        from sklearn import config_context
        from sklearn.ensemble import ExtraTreesRegressor

        columns = self.table_width(panel)
        sample, margin = self.sample(panel, FILLING_CELLS, max(columns, 40))
        # A gap lies just below its column's values, where a random cut can part it from them.
        known = np.ma.masked_invalid(self.table(sample, margin)).clip(-1e30, 1e30)
        self.fill_ = (known.min(axis=0) - np.ma.ptp(known, axis=0) / 4 - 1e-3).filled(0).astype(np.float32)
        table = self._table(sample, margin)
        slope, curvature = newton_terms(objective, margin, sample.target)
        affordable = self.budget * min(GROWING_CELLS / columns, MAX_GROWING_ROWS)
        rows = evenly(np.arange(len(sample)), max(SMALLEST_SAMPLE, int(affordable)))
        forest = ExtraTreesRegressor(
            self.trees,
            min_samples_leaf=max(self.leaf_rows, len(rows) * panel.width // MAX_LEAF_VALUES),
            max_features=int(np.clip(SHARE_OF_COLUMNS * columns, 1, 32)),
            random_state=self.seed,
        )
        with config_context(skip_parameter_validation=True):
            forest.fit(table[rows], slope[rows] / (slope.std() or 1))
        self.trees_ = [Tree.of(tree.tree_, table, slope, curvature) for tree in forest.estimators_]

    def correction(self, piece: Panel, margin: Array) -> Array:
        table, total = self._table(piece, margin), np.zeros(margin.shape)
        for tree in self.trees_:
            total += tree.predict(table).reshape(margin.shape)
        return total / len(self.trees_)
