"""Builds a benchmark library from any table, with the catalogue's starter set.

    python -m benchmarks.make_library TABLE FOLDER --target COLUMN --task binary

Half the rows are trained on, in five folds, and the other half is the test set. The quality, screen and
main-path benchmarks then take FOLDER.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import clone

from foldstack_stacking.folds import make_folds
from foldstack_stacking.metrics import DEFAULT_METRIC
from foldstack_stacking.truth import TASKS, Array, Predictions, Task, Truth
from foldstack_submissions.models.local import fit_on_folds
from foldstack_submissions.models.pipeline import build_pipeline
from foldstack_submissions.models.starters import starter_set
from foldstack_submissions.tables import Source, read_frame

FLEXIBLE = ("lightgbm", "random_forest", "extra_trees")  # those whose in-sample predictions are a real leak


def train(truth: Truth, features: pd.DataFrame, test: pd.DataFrame) -> tuple[dict[str, Predictions], ...]:
    """The honest members, and the extra cases for the screen, named KIND.WHAT.MODEL."""
    members, cases = {}, {}
    for name, model, parameters in starter_set(truth, features):
        print(f"Training {name}", flush=True)
        pipeline = build_pipeline(model, parameters, features, truth.y, truth.task, truth.metric)
        members[name] = honest = fit_on_folds(pipeline, truth, features, test)
        if model in FLEXIBLE:
            both = pd.concat([features, test], ignore_index=True)
            seen, unseen = np.split(predict(clone(pipeline).fit(features, truth.y), both, truth.task), [len(features)])
            first_fold = (truth.folds[:, 0] == 0).reshape(-1, *[1] * (seen.ndim - 1))
            cases |= {
                f"leak.in_sample.{name}": Predictions(seen, unseen),
                f"leak.one_fold_in_sample.{name}": Predictions(np.where(first_fold, seen, honest.oof), honest.test),
                f"broken.rows_in_fold_order.{name}": Predictions(honest.oof[truth.folds[:, 0].argsort()], honest.test),
                f"broken.test_rows_shuffled.{name}": Predictions(honest.oof, np.roll(unseen, 1, axis=0)),
                f"honest.test_from_refit.{name}": Predictions(honest.oof, unseen),
            }
    return members, cases


def predict(fitted, rows: pd.DataFrame, task: Task) -> Array:
    if task == "regression":
        return fitted.predict(rows)
    return fitted.predict_proba(rows)[:, 1 if task == "binary" else slice(None)]


def packed(models: dict[str, Predictions], prefix: str) -> dict[str, Array]:
    sides = {
        side: np.array([getattr(model, side) for model in models.values()], np.float32) for side in ("oof", "test")
    }
    arrays = {prefix + side: values.reshape(*values.shape[:2], -1) for side, values in sides.items()}
    return {f"{prefix}names": np.array(list(models)), **arrays}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("table", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--target", required=True)
    parser.add_argument("--task", required=True, choices=TASKS)
    options = parser.parse_args()
    task, name = options.task, options.table.name.split(".")[0]

    table = read_frame(Source(options.table.name, options.table))
    labels = table.pop(options.target).to_numpy()
    classes, y = (
        (np.array([]), labels.astype(float)) if task == "regression" else np.unique(labels, return_inverse=True)
    )
    scheme = "shuffled" if task == "regression" else "stratified"
    half = make_folds(y, task, scheme=scheme, n_folds=2)[:, 0]
    train_rows, test_rows = (np.random.default_rng(0).permutation(np.flatnonzero(half == side)) for side in (0, 1))
    truth = Truth(
        task, DEFAULT_METRIC[task], y[train_rows], make_folds(y[train_rows], task, scheme=scheme), len(classes)
    )
    members, cases = train(truth, *(table.iloc[rows].reset_index(drop=True) for rows in (train_rows, test_rows)))

    for part in ("data", "libraries"):
        (options.folder / part).mkdir(parents=True, exist_ok=True)
    table.assign(target=labels).to_csv(options.folder / "data" / f"{name}.csv.gz", index=False)
    np.savez_compressed(
        options.folder / "libraries" / f"{name}.npz",
        task=task,
        classes=classes.astype(str),
        y=truth.y,
        y_test=y[test_rows],
        folds=truth.folds[:, 0],
        train_rows=train_rows,
        test_rows=test_rows,
        **packed(members, ""),
        **packed(cases, "case_"),
    )


if __name__ == "__main__":
    main()
