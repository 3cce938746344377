"""Fit a team's members, once: they are kept on disk."""

import warnings
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import joblib
import numpy as np
import pandas as pd

from benchmarks.honest.kinds import KINDS, Members
from benchmarks.honest.models import BOOSTING, FOREST, KNN, ORDINARY, Data, Model
from benchmarks.honest.tables import Source
from foldstack_stacking.screen.references import train_references
from foldstack_stacking.truth import Array, HiddenLabels, Predictions, Task, Truth

T = TypeVar("T")
ROWS = (600, 1_500, 1_500, 4_500)
FULL_CROWDS = 0.4  # the share of teams with every ordinary model; the rest have five


@dataclass(frozen=True, eq=False)
class Team:
    truth: Truth
    features: tuple[Array, Array]
    public: HiddenLabels
    unusual: Members
    ordinary: Members
    faulty: Members


def fit_team(folder: Path, kind: str, task: Task, seed: int) -> Team:
    random = np.random.default_rng([seed, zlib.crc32(f"{kind} {task}".encode())])
    data, unusual = KINDS[kind](Source(task, random, folder), int(random.choice(ROWS)))
    names = random.permutation(list(ORDINARY))[: None if random.random() < FULL_CROWDS else 5]
    ordinary = {str(name): data.cross(ORDINARY[name], refit=random.random() < 0.25) for name in names}
    rows = np.flatnonzero(random.random(len(data.y_test)) < 0.4)
    public = HiddenLabels(rows, data.y_test[rows])
    return Team(data.truth, data.features, public, unusual, ordinary, faulty_members(data, random))


def faulty_members(data: Data, random: np.random.Generator) -> Members:
    """Leaks and broken files on the same rows, to show what leniency costs."""
    truth, fold = data.truth, data.truth.folds[:, 0]

    def in_sample(model: Model) -> Predictions:
        predict = model.fit(truth, data.x, truth.y)
        return Predictions(predict(data.x), predict(data.x_test))

    honest, seen = data.cross(BOOSTING), in_sample(FOREST)
    target = np.eye(truth.n_classes)[truth.y] if truth.task == "multiclass" else truth.y
    return {
        "leak.in_sample_forest": seen,
        "leak.in_sample_boosting": in_sample(ORDINARY["boosting_deep"]),
        "leak.in_sample_knn": in_sample(KNN),
        "leak.one_fold": Predictions(np.where(fold == fold.max(), seen.oof.T, honest.oof.T).T, honest.test),
        "leak.target_mixed_in": Predictions(0.8 * honest.oof + 0.2 * target, honest.test),
        "broken.test_shuffled": Predictions(honest.oof, random.permutation(honest.test)),
        "broken.test_summed": Predictions(honest.oof, 5 * honest.test),
    }


def load_team(folder: Path, cache: Path, kind: str, task: Task, seed: int) -> tuple[Team, Members]:
    """The team and its reference models. Empty the cache after changing how either is fitted."""
    name = f"{kind}-{task}-{seed}"
    team = _cached(cache / name, lambda: fit_team(folder, kind, task, seed))
    frames = map(pd.DataFrame, team.features)
    return team, _cached(cache / f"{name}-references", lambda: train_references(team.truth, *frames))


def _cached(path: Path, make: Callable[[], T]) -> T:
    if not path.exists():
        with warnings.catch_warnings(action="ignore"):  # the models are stopped early on purpose
            joblib.dump(make(), partial := path.with_suffix(".part"))
        partial.rename(path)
    return joblib.load(path)
