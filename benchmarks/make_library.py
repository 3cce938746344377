"""Builds a benchmark library from any table, with 20 models of the catalogue.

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
from foldstack_submissions.tables import Source, read_frame

MODELS = {
    "lightgbm": ("lightgbm", {"n_estimators": 300, "learning_rate": 0.03, "num_leaves": 15}),
    "lightgbm_shallow": ("lightgbm", {"n_estimators": 400, "learning_rate": 0.04, "max_depth": 3}),
    "lightgbm_deep": (
        "lightgbm",
        {"n_estimators": 200, "learning_rate": 0.03, "num_leaves": 127, "min_child_samples": 5},
    ),
    "lightgbm_extra": ("lightgbm", {"n_estimators": 300, "learning_rate": 0.05, "extra_trees": True}),
    "lightgbm_narrow": ("lightgbm", {"n_estimators": 200, "learning_rate": 0.04, "colsample_bytree": 0.3}),
    "lightgbm_stumps": ("lightgbm", {"n_estimators": 400, "learning_rate": 0.1, "max_depth": 1}),
    "adaboost": ("adaboost", {"n_estimators": 60}),
    "random_forest": ("random_forest", {"n_estimators": 100, "min_samples_leaf": 2}),
    "random_forest_pruned": ("random_forest", {"n_estimators": 100, "min_samples_leaf": 15}),
    "extra_trees": ("extra_trees", {"n_estimators": 100, "min_samples_leaf": 2}),
    "bagging": ("bagging", {"n_estimators": 30, "min_samples_leaf": 5}),
    "tree": ("decision_tree", {"min_samples_leaf": 20}),
    "knn_5": ("knn", {"n_neighbors": 5, "weights": "uniform"}),
    "knn_40": ("knn", {"n_neighbors": 40}),
    "linear": ("linear", {}),
    "linear_quantiles": ("linear", {"scaling": "quantile"}),
    "splines": ("linear", {"splines": 6, "scaling": "robust"}),
    "kernel": ("svm", {}),
    "mlp": ("neural_network", {"layers": 1, "width": 64}),
    "mlp_deep": ("neural_network", {"layers": 3, "width": 64}),
}
FLEXIBLE = ("lightgbm_deep", "random_forest", "extra_trees", "knn_5")  # their in-sample predictions are a real leak


def train(truth: Truth, features: pd.DataFrame, test: pd.DataFrame) -> tuple[dict[str, Predictions], ...]:
    """The honest members, and the extra cases for the screen, named KIND.WHAT.MODEL."""
    members, cases, fold = {}, {}, truth.folds[:, 0]
    both = pd.concat([features, test], ignore_index=True)
    for name, (model, parameters) in MODELS.items():
        print(f"Training {name}", flush=True)
        pipeline = build_pipeline(model, parameters, features, truth.y, truth.task, truth.metric)
        if name not in FLEXIBLE:
            members[name] = fit_on_folds(pipeline, truth, features, test)
            continue
        oof, everywhere = (fitted := fit_on_folds(pipeline, truth, features, both)).oof, fitted.test
        averaged, honest = np.split(everywhere, [len(features)])
        seen, unseen = np.split(predict(clone(pipeline).fit(features, truth.y), both, truth.task), [len(features)])
        members[name] = Predictions(oof, honest)
        cases |= {
            f"leak.in_sample.{name}": Predictions(seen, unseen),
            f"leak.all_fold_models_averaged.{name}": Predictions(averaged, honest),
            f"leak.one_fold_in_sample.{name}": Predictions(np.where(fold == 0, seen.T, oof.T).T, honest),
            f"honest.test_from_refit.{name}": Predictions(oof, unseen),
        }
    oof, honest = members["lightgbm"].oof, members["lightgbm"].test
    target = np.eye(truth.n_classes)[truth.y] if truth.task == "multiclass" else truth.y
    return members, cases | {
        "leak.tenth_of_target_mixed_in.lightgbm": Predictions(0.9 * oof + 0.1 * target, honest),
        "broken.rows_in_fold_order.lightgbm": Predictions(oof[fold.argsort(kind="stable")], honest),
        "broken.test_rows_shuffled.lightgbm": Predictions(oof, np.random.default_rng(0).permutation(honest)),
        "broken.test_summed_not_averaged.lightgbm": Predictions(oof, (fold.max() + 1) * honest),
    }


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
