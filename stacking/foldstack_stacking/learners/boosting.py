"""Gradient-boosted trees, started from the linear stack's margin."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..objectives import Objective, softmax
from ..openmp import import_lightgbm
from ..panel import Panel
from ..truth import Array
from .corrector import Corrector, held_out, newton_terms

CELLS = 1_500_000
PATIENCE = 30
SETTINGS = {
    "learning_rate": 0.04,
    "num_leaves": 12,
    "min_data_in_leaf": 40,
    "lambda_l2": 30,
    "feature_fraction": 0.5,
    "bagging_fraction": 0.7,
    "bagging_freq": 1,
    "max_bin": 127,
    "feature_pre_filter": False,
    "metric": "none",
    # One thread gives the same trees everywhere, and cannot stall beside other jobs.
    "num_threads": 1,
    "force_col_wise": True,
    "verbosity": -1,
}


@dataclass(eq=False)
class BoostedTrees(Corrector):
    """With several classes, one set of trees serves them all: each pair of a row and a class is a row."""

    name, label, uses_features = "boosted_trees", "Boosted trees", True
    prior_weight = 0.3

    max_rounds: int = 300

    def _table(self, piece: Panel, margin: Array) -> Array:
        if margin.ndim == 1:
            return self.table(piece, margin)
        chance, (rows, classes) = softmax(margin), margin.shape
        by_class = [chance.ravel(), np.tile(np.arange(classes), rows), np.repeat(chance.max(axis=1), classes)]
        gaps = self.disagreements(piece, margin).reshape(len(self.leaders_), -1)
        return np.hstack([np.transpose(by_class), gaps.T, np.repeat(piece.features, classes, axis=0)], dtype=np.float32)

    def row_cells(self, panel: Panel) -> int:
        return panel.width * (panel.n_members + panel.n_features)

    def learn_correction(self, panel: Panel, objective: Objective) -> None:
        lightgbm = import_lightgbm()
        sample, margin = self.sample(panel, CELLS, panel.width * (len(self.leaders_) + panel.n_features))
        table, target, late = self._table(sample, margin), sample.target, held_out(sample)
        self.corrects_ = bool((np.fmax.reduce(table) - np.fmin.reduce(table) > 1e-6).any())
        if not self.corrects_:
            return

        def settings(rows: Array | slice) -> dict[str, Any]:
            start, wanted = margin[rows], target[rows]

            def terms(raw: Array, _: Any) -> tuple[Array, ...]:
                return tuple(map(np.ravel, newton_terms(objective, start + raw.reshape(start.shape), wanted)))

            return SETTINGS | {"objective": terms, "seed": self.seed}

        def late_loss(raw: Array, _: Any) -> tuple[str, float, bool]:
            return "loss", objective.evaluate(margin[late] + raw.reshape(margin[late].shape), target[late])[0], False

        data, pairs = lightgbm.Dataset(table, params=SETTINGS | {"seed": self.seed}), np.repeat(late, panel.width)
        trial = lightgbm.train(
            settings(~late),
            data.subset(np.flatnonzero(~pairs).tolist()),
            self.max_rounds,
            valid_sets=[data.subset(np.flatnonzero(pairs).tolist())],
            feval=late_loss,
            callbacks=[lightgbm.early_stopping(PATIENCE, verbose=False)],
        )
        # A quarter more rows bear a few more rounds.
        booster = lightgbm.train(settings(slice(None)), data, 1 + trial.best_iteration * 6 // 5)
        self.booster_ = np.frombuffer(booster.model_to_string().encode(), np.uint8)

    def correction(self, piece: Panel, margin: Array) -> Array:
        lightgbm = import_lightgbm()
        booster = lightgbm.Booster(model_str=self.booster_.tobytes().decode())
        return np.reshape(booster.predict(self._table(piece, margin), raw_score=True, num_threads=1), margin.shape)
