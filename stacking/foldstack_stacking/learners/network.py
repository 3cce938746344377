"""A small neural network on the linear stack's residuals.

It is written out because scikit-learn's networks cannot start from a given margin.
"""

from dataclasses import dataclass

import numpy as np

from ..objectives import Objective
from ..panel import Panel
from ..truth import Array
from .corrector import Corrector, held_out

CELLS = 2_000_000
BATCH_ROWS = 256
LEARNING_RATE = 1e-3
DECAY = 1e-3
PATIENCE = 5
EXTREME = 4  # inputs are clipped at this many standard deviations


@dataclass(eq=False)
class NeuralNetwork(Corrector):
    """One hidden layer, trained by AdamW with early stopping. The output starts at zero."""

    name, label, uses_features = "neural_network", "Neural network", True
    prior_weight = 0.2

    hidden: int = 64
    max_epochs: int = 40

    def _inputs(self, table: Array) -> Array:
        scaled = np.nan_to_num((table - self.centres_) / self.scales_).clip(-EXTREME, EXTREME)
        return np.hstack([scaled, np.ones((len(table), 1))], dtype=np.float32)

    def learn_correction(self, panel: Panel, objective: Objective) -> None:
        sample, margin = self.sample(panel, CELLS, max(self.table_width(panel), self.hidden))
        table, target, late = self.table(sample, margin), sample.target, held_out(sample)
        known = np.ma.masked_invalid(table.astype(np.float64))
        self.centres_, self.scales_ = known.mean(axis=0).filled(0), known.std(axis=0).filled(0) + 1e-6
        self.unit_ = float((target - margin).std()) if self.task == "regression" else 1.0
        inputs, random = self._inputs(table), np.random.default_rng(self.seed)
        first = random.normal(size=(inputs.shape[1], self.hidden)) / np.sqrt(inputs.shape[1])
        optimiser = _Adam([first.astype(np.float32), np.zeros((self.hidden, panel.width), np.float32)])
        best_loss, stale = np.inf, 0
        for _ in range(self.max_epochs):
            correction = _forward(optimiser.layers, inputs[late])[1].reshape(margin[late].shape)
            loss = objective.evaluate(margin[late] + self.unit_ * correction, target[late])[0]
            stale += 1
            if loss < best_loss:
                best_loss, stale, self.layers_ = loss, 0, [layer.copy() for layer in optimiser.layers]
            if stale == PATIENCE:
                break
            order = random.permutation(np.flatnonzero(~late))
            for rows in np.array_split(order, 1 + len(order) // BATCH_ROWS):
                optimiser.step(self._gradients(optimiser.layers, objective, inputs[rows], margin[rows], target[rows]))

    def _gradients(
        self, layers: list[Array], objective: Objective, inputs: Array, margin: Array, target: Array
    ) -> list[Array]:
        hidden, output = _forward(layers, inputs)
        slope = objective.evaluate(margin + self.unit_ * output.reshape(margin.shape), target)[1]
        slope = slope.reshape(output.shape).astype(np.float32)
        return [inputs.T @ (slope @ layers[1].T * (hidden > 0)), hidden.T @ slope]

    def correction(self, piece: Panel, margin: Array) -> Array:
        return self.unit_ * _forward(self.layers_, self._inputs(self.table(piece, margin)))[1].reshape(margin.shape)


def _forward(layers: list[Array], inputs: Array) -> tuple[Array, Array]:
    hidden = np.maximum(inputs @ layers[0], 0)
    return hidden, hidden @ layers[1]


class _Adam:
    def __init__(self, layers: list[Array]) -> None:
        self.layers, self.steps = layers, 0
        self.means = [np.zeros_like(layer) for layer in layers]
        self.squares = [np.zeros_like(layer) for layer in layers]

    def step(self, gradients: list[Array]) -> None:
        self.steps += 1
        rate = LEARNING_RATE * (1 - 0.999**self.steps) ** 0.5 / (1 - 0.9**self.steps)
        for layer, mean, square, gradient in zip(self.layers, self.means, self.squares, gradients, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.001 * (gradient * gradient - square)
            layer -= rate * mean / (np.sqrt(square) + 1e-12) + DECAY * layer
