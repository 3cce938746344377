"""Raw scores as probabilities, so that a classifier's scale is not mistaken for knowledge."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from foldstack_stacking.formulas import are_probabilities
from foldstack_stacking.objectives import sigmoid
from foldstack_stacking.screen.sample import TARGET, Sample, Side
from foldstack_stacking.truth import Array

FITTED_CELLS = 5_000
NEWTON_STEPS = 7


def calibrate(sample: Sample) -> Sample:
    """Map each raw-score member through a logistic curve. The given sample's arrays are taken over."""
    if sample.truth.task == "regression":
        return sample
    raw = [j for j in np.flatnonzero(sample.informative).tolist() if not are_probabilities(sample.oof.raw(j))]
    if not raw:
        return sample
    curves = {j: _logistic_curve(sample.oof.raw(j), sample.oof.raw(TARGET)) for j in raw}

    def mapped(side: Side) -> Side:
        for j, curve in curves.items():
            probabilities = curve(side.raw(j))
            side.means[j] = probabilities.mean(axis=0)
            side.values[j] = probabilities - side.means[j]
        return Side(side.values, side.means)

    return replace(
        sample,
        oof=mapped(sample.oof),
        test=sample.test and mapped(sample.test),
        public=sample.public and mapped(sample.public),
    )


def _logistic_curve(scores: Array, target: Array) -> Callable[[Array], Array]:
    centre, spread = scores.mean(), scores.std()
    step = scores.size // FITTED_CELLS + 1
    y = target[::step].ravel()
    design = np.stack([np.ones(len(y)), (scores[::step].ravel() - centre) / spread])
    weights = np.zeros(2)
    # The small penalty keeps the curve finite where the classes are separable.
    penalty = 0.01
    for _ in range(NEWTON_STEPS):
        fitted = sigmoid(weights @ design)
        hessian = (design * fitted * (1 - fitted)) @ design.T + penalty * np.eye(2)
        weights += np.linalg.solve(hessian, design @ (y - fitted) - penalty * weights)
    return lambda values: sigmoid(weights[0] + weights[1] * (values - centre) / spread)
