"""The tables that the teams work on: made up from a random signal, or drawn from real data."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from foldstack_stacking.truth import Array, Task

COLUMNS = 8
CLASSES = 4
REAL = {
    "regression": ("king_county", "diamonds", "bike_hourly"),
    "binary": ("adult", "magic_gamma", "credit_default"),
    "multiclass": ("satimage", "wine_quality"),
}


@dataclass(frozen=True)
class Source:
    """Draws features and labels for one task."""

    task: Task
    random: np.random.Generator
    folder: Path

    @property
    def width(self) -> int:
        return CLASSES if self.task == "multiclass" else 1

    def features(self, rows: int, columns: int = COLUMNS) -> Array:
        return self.random.normal(size=(rows, columns))

    def signal(self, x: Array, curved: float = 1.0) -> Array:
        """Slopes, waves and interactions, shaped (rows, width) and with unit variance."""
        slopes, waves, pairs = self.random.normal(size=(3, x.shape[1], self.width))
        bounded = np.tanh(x)
        signal = x @ slopes + curved * (np.sin(2 * x) @ waves + (bounded * np.roll(bounded, 1, axis=1)) @ pairs)
        return (signal - signal.mean(axis=0)) / signal.std(axis=0)

    def labels(self, signal: Array, noise: float | Array | None = None) -> Array:
        """`noise` is its standard deviation, for all rows or for each."""
        noise = self.random.choice([0.25, 0.5, 1.0]) if noise is None else noise
        return self.decide(signal + np.reshape(noise, (-1, 1)) * self.random.normal(size=signal.shape))

    def decide(self, scores: Array) -> Array:
        if self.task == "multiclass":
            return scores.argmax(axis=1)
        return scores[:, 0] if self.task == "regression" else (scores[:, 0] > 0).astype(int)

    def table(self, rows: int) -> tuple[Array, Array]:
        """Half of the time a real table, which may have fewer rows."""
        if self.random.random() < 0.5:
            x = self.features(rows)
            return x, self.labels(self.signal(x))
        x, y = read_table(self.folder, self.random.choice(REAL[self.task]))
        kept = self.random.permutation(len(y))[:rows]
        columns = np.sort(self.random.permutation(x.shape[1])[:14])  # more would only cost time
        logged = self.task == "regression" and self.random.random() < 0.5
        return x[np.ix_(kept, columns)], np.log1p(y[kept]) if logged else y[kept]


@cache
def read_table(folder: Path, name: str) -> tuple[Array, Array]:
    """Text columns become codes, in sorted order."""
    table = pd.read_csv(folder / "data" / f"{name}.csv.gz")
    target = table.pop("target")
    for column in table.select_dtypes(exclude="number"):
        table[column] = pd.factorize(table[column], sort=True)[0]
    y = target.to_numpy(float) if name in REAL["regression"] else pd.factorize(target, sort=True)[0]
    return table.fillna(0).to_numpy(float), y
