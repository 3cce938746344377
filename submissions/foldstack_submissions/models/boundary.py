"""The decision-boundary picture: predictions over a grid of two features, the others held at typical values."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.colors import BoundaryNorm, ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from pandas.api import types

from foldstack_stacking.problems import Refusal
from foldstack_stacking.truth import Array, Task
from foldstack_submissions.layout import Layout

STEPS = 60
POINTS = 250
PANELS_ACROSS = 3
LEGEND_CLASSES = 20


@dataclass(frozen=True, eq=False)
class Grid:
    x: str
    y: str
    xs: Array
    ys: Array
    rows: pd.DataFrame  # x varies fastest


def make_grid(features: pd.DataFrame, x: str, y: str) -> Grid:
    xs, ys = _axis(features[x]), _axis(features[y])
    typical = pd.DataFrame({name: _typical(column) for name, column in features.items()})
    rows = typical.iloc[np.zeros(len(xs) * len(ys), int)].reset_index(drop=True)
    rows[x], rows[y] = np.tile(xs, len(ys)), np.repeat(ys, len(xs))
    return Grid(x, y, xs, ys, rows)


def _axis(column: pd.Series) -> Array:
    values = column[np.isfinite(column)].to_numpy()
    distinct = np.unique(values)
    if len(distinct) < 2:
        raise Refusal.of("constant_feature", f"{column.name} has one value only. Choose another feature.")
    if len(distinct) <= STEPS:
        return distinct
    low, high = np.quantile(values, [0.01, 0.99])  # outliers would squeeze the rest into a corner
    steps = np.linspace(low, high, STEPS) if low < high else np.linspace(distinct[0], distinct[-1], STEPS)
    return np.unique(steps.astype(values.dtype))


def _typical(column: pd.Series) -> pd.Series:
    """One value that the column really holds: its median, or its commonest."""
    filled = column.dropna()
    if filled.empty:
        chosen = column
    elif types.is_numeric_dtype(column) or types.is_datetime64_any_dtype(column):
        chosen = filled.sort_values().iloc[len(filled) // 2 :]
    else:
        chosen = filled.mode()
    return chosen.iloc[:1].reset_index(drop=True)


def draw(
    grid: Grid, panels: Sequence[tuple[str, Array]], features: pd.DataFrame, layout: Layout, file: IO[bytes]
) -> None:
    """A PNG with one panel for each model's predictions on the grid, under a sample of the training rows."""
    labels, task, classes = layout.truth.y, layout.truth.task, layout.classes
    across = min(PANELS_ACROSS, len(panels))
    down = -(-len(panels) // across)
    figure = Figure(figsize=(3.6 * across + 1, 3.1 * down + 0.4), dpi=110, layout="constrained")
    axes = figure.subplots(down, across, sharex=True, sharey=True, squeeze=False).ravel()
    colours = _colours(task, labels, len(classes))
    shown = np.random.default_rng(0).permutation(len(labels))[:POINTS]
    points = features.iloc[shown]
    for panel, (title, predictions) in zip(axes, panels, strict=False):
        surface = _surface(predictions, task).reshape(len(grid.ys), len(grid.xs))
        mesh = panel.pcolormesh(grid.xs, grid.ys, surface, shading="nearest", alpha=0.7, **colours)
        if task == "binary" and surface.min() < 0.5 < surface.max():
            panel.contour(grid.xs, grid.ys, surface, levels=[0.5], colors="black", linewidths=1.2)
        panel.set(xlim=panel.get_xlim(), ylim=panel.get_ylim())  # rows outside the grid must not widen it
        panel.scatter(points[grid.x], points[grid.y], 12, labels[shown], edgecolors="white", lw=0.4, **colours)
        panel.set_title(_plain(title), fontsize=11, fontweight="bold" if panel is axes[0] else "normal")
    for unused in axes[len(panels) :]:
        unused.set_axis_off()
    figure.supxlabel(_plain(grid.x))
    figure.supylabel(_plain(grid.y))
    if task == "multiclass":
        names = [_plain(name) for name in classes[:LEGEND_CLASSES]]
        dots = [Line2D([], [], ls="", marker="o", color=colours["cmap"](at)) for at in range(len(names))]
        figure.legend(dots, names, loc="outside right center")
    else:
        label = f"Probability of {_plain(classes[-1])}" if task == "binary" else "Prediction"
        figure.colorbar(mesh, ax=axes, label=label, shrink=0.7)
    figure.savefig(file, format="png")


def _surface(predictions: Array, task: Task) -> Array:
    if task == "multiclass":
        return predictions.argmax(axis=1)
    if task == "binary" and (predictions.min() < 0 or predictions.max() > 1):  # raw scores
        return (1 + np.tanh(predictions / 2)) / 2
    return predictions


def _colours(task: Task, labels: Array, n_classes: int) -> dict[str, Any]:
    if task == "multiclass":
        palette = colormaps["tab10" if n_classes <= 10 else "tab20"]
        cmap = ListedColormap([palette(at % palette.N) for at in range(n_classes)])
        return {"cmap": cmap, "norm": BoundaryNorm(np.arange(n_classes + 1) - 0.5, n_classes)}
    if task == "binary":
        return {"cmap": "coolwarm", "norm": Normalize(0, 1)}
    return {"cmap": "viridis", "norm": Normalize(*np.quantile(labels, [0.02, 0.98]))}


def _plain(text: str) -> str:
    """Matplotlib would read text between dollar signs as a formula."""
    return text[:40].replace("$", r"\$")
