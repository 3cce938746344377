"""Loads libraries of real base-model predictions: FOLDER/libraries/NAME.npz and FOLDER/data/NAME.csv.gz."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from foldstack_stacking.metrics import DEFAULT_METRIC
from foldstack_stacking.truth import Array, Predictions, Task, Truth


@dataclass(frozen=True, eq=False)
class Library:
    name: str
    task: Task
    classes: list[str]
    y: Array
    y_test: Array
    folds: Array  # (rows,)
    members: dict[str, Predictions]
    cases: dict[str, Predictions]  # extra submissions named KIND.WHAT.MODEL
    features: pd.DataFrame
    test_features: pd.DataFrame

    @property
    def metric(self) -> str:
        return DEFAULT_METRIC[self.task]

    @property
    def oof(self) -> dict[str, Array]:
        return {name: member.oof for name, member in self.members.items()}

    @property
    def test(self) -> dict[str, Array]:
        return {name: member.test for name, member in self.members.items() if member.test is not None}

    def truth(self, metric: str | None = None) -> Truth:
        return Truth(self.task, metric or self.metric, self.y, self.folds[:, None], len(self.classes))


def library_names(folder: Path) -> list[str]:
    return sorted(path.stem for path in (Path(folder) / "libraries").glob("*.npz"))


def load_library(folder: Path, name: str) -> Library:
    table = pd.read_csv(Path(folder) / "data" / f"{name}.csv.gz").drop(columns="target")
    with np.load(Path(folder) / "libraries" / f"{name}.npz") as stored:
        task = stored["task"].item()
        return Library(
            name=name,
            task=task,
            classes=[] if task == "regression" else [str(label) for label in stored["classes"]],
            y=stored["y"],
            y_test=stored["y_test"],
            folds=stored["folds"].astype(np.int32),
            members=_members(stored["names"], stored["oof"], stored["test"]),
            cases=_members(stored["case_names"], stored["case_oof"], stored["case_test"]),
            features=table.iloc[stored["train_rows"]].reset_index(drop=True),
            test_features=table.iloc[stored["test_rows"]].reset_index(drop=True),
        )


def load_libraries(folder: Path, names: list[str] | None = None) -> list[Library]:
    return [load_library(folder, name) for name in names or library_names(folder)]


def _members(names: Array, oof: Array, test: Array) -> dict[str, Predictions]:
    if oof.shape[2] == 1:
        oof, test = oof[..., 0], test[..., 0]
    pairs = zip(names, oof.astype(np.float64), test.astype(np.float64), strict=True)
    return {str(name): Predictions(own_oof, own_test) for name, own_oof, own_test in pairs}
