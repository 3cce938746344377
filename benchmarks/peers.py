"""Runs one peer on one job. It runs in the peers' interpreter (requirements-peers.txt); see `peers_call.py`."""

import contextlib
import io
import json
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

Job = dict[str, Any]

AUTOGLUON_METRICS = {"rmse": "root_mean_squared_error", "mae": "mean_absolute_error"}


def _ensemble_weights(job: Job, oof: Any, y: Any) -> Any:
    from autogluon.core.metrics import get_metric
    from autogluon.core.models.greedy_ensemble.ensemble_selection import EnsembleSelection

    metric = get_metric(AUTOGLUON_METRICS.get(job["metric"], job["metric"]), job["task"])
    return EnsembleSelection(job.get("rounds", 25), job["task"], metric).fit(list(oof), y).weights_


def weighted(job: Job) -> Any:
    return np.tensordot(_ensemble_weights(job, job["oof"], job["y"]), job["test"], 1)


def weighted_cross_validated(job: Job) -> Any:
    """One fit for each fold and a final one. Returns the seconds spent inside the fits."""
    _ensemble_weights(job, job["oof"][:2, :500], job["y"][:500])
    seconds = 0.0
    for fold in [*np.unique(job["folds"]), -1]:
        train = job["folds"] != fold
        oof, y = job["oof"].compress(train, axis=1), job["y"][train]
        start = time.perf_counter()
        _ensemble_weights(job, oof, y)
        seconds += time.perf_counter() - start
    return np.array(seconds)


def _side_by_side(members: Any) -> Any:
    return np.moveaxis(members, 0, 1).reshape(members.shape[1], -1)


def scikit_learn(job: Job) -> Any:
    from sklearn.linear_model import LogisticRegression, RidgeCV

    oof, test = _side_by_side(job["oof"]), _side_by_side(job["test"])
    if job["task"] == "regression":
        return RidgeCV().fit(oof, job["y"]).predict(test)
    probabilities = LogisticRegression(max_iter=1000).fit(oof, job["y"]).predict_proba(test)
    return probabilities[:, 1] if job["task"] == "binary" else probabilities


def ramp(job: Job) -> Any:
    import rampwf
    from rampwf.utils.combine import blend_on_fold

    oof, y = job["oof"], job["y"]
    if job["task"] == "regression":
        kind, score = rampwf.prediction_types.make_regression(), rampwf.score_types.RMSE()
    else:
        kind = rampwf.prediction_types.make_multiclass(label_names=np.unique(y).tolist())
        score = rampwf.score_types.NegativeLogLikelihood()
        oof = np.stack([1 - oof, oof], axis=-1) if job["task"] == "binary" else oof
    weights = np.zeros(len(oof))
    for fold in np.unique(job["folds"]):
        rows = job["folds"] == fold
        with contextlib.redirect_stdout(io.StringIO()):
            chosen = blend_on_fold([kind(y_pred=member[rows]) for member in oof], kind(y_true=y[rows]), score)
        weights += np.bincount(chosen, minlength=len(oof)) / len(chosen)
    return np.tensordot(weights / weights.sum(), job["test"], 1)


def two_levels(job: Job) -> Any:
    """Tree models on the features and all predictions, bagged on the same folds, then a blend of both levels."""
    from autogluon.tabular import TabularPredictor

    train, test = (
        pd.read_csv(job["folder"] / f"{part}.csv").join(pd.DataFrame(_side_by_side(job[key])).add_prefix("member_"))
        for part, key in (("features", "oof"), ("test_features", "test"))
    )
    forest = {"n_estimators": 100}
    predictor = TabularPredictor(
        "label_",
        problem_type=job["task"],
        eval_metric=AUTOGLUON_METRICS.get(job["metric"], job["metric"]),
        groups="fold_",
        path=str(job["folder"] / "autogluon"),
        verbosity=0,
    ).fit(
        train.assign(label_=job["y"], fold_=job["folds"]),
        hyperparameters={"GBM": [{}, {"extra_trees": True}], "CAT": {}, "XGB": {}, "RF": forest, "XT": forest},
        time_limit=job["time_limit"],
        fit_weighted_ensemble=False,
        ag_args_ensemble={"fold_fitting_strategy": "sequential_local"},
    )
    names = predictor.model_names()
    if job["task"] == "regression":
        oof = [predictor.predict_oof(name) for name in names]
        tests = [predictor.predict(test, name) for name in names]
    else:
        oof = [predictor.predict_proba_oof(name, as_multiclass=False) for name in names]
        tests = [predictor.predict_proba(test, name, as_multiclass=False) for name in names]
    both = {"oof": np.concatenate([job["oof"], np.array(oof)]), "test": np.concatenate([job["test"], np.array(tests)])}
    return weighted(job | both)


PEERS = {peer.__name__: peer for peer in (weighted, weighted_cross_validated, scikit_learn, ramp, two_levels)}


def main(folder: Path) -> None:
    """Answer each request in the folder with the peer's output and its time, imports aside."""
    import autogluon.tabular  # noqa: F401

    shared = {"folder": folder, **np.load(folder / "arrays.npz")}
    for number, request in enumerate(json.loads((folder / "requests.json").read_text())):
        start = time.perf_counter()
        output = PEERS[request["peer"]](shared | request)
        np.savez(folder / f"answer_{number}.npz", output=output, seconds=time.perf_counter() - start)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
