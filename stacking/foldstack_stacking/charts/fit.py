"""Charts of one set of predictions: fold by fold, and against the truth."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from ..metrics import Metric
from .figures import MAIN, QUIET, SECOND, Chart, axis, figure, hover, named_axis, plain, score_axis

Scores = Sequence[float | None]
GUIDE = {"color": QUIET, "dash": "dot", "width": 1.5}


def fold_chart(metric: Metric, own: tuple[str, Scores], other: tuple[str, Scores] = ("", ())) -> Chart | None:
    """Named fold scores. `other` is left out if it has other folds, as a stack of time-ordered folds has."""
    scores = own[1]
    if len(scores) < 2:
        return None
    traces = (
        {"name": plain(name), "y": list(values), "mode": "markers"}
        | {"marker": {"color": color, "size": 11, "symbol": symbol}}
        | hover("%{fullData.name}: %{y:.5~g}")
        for (name, values), color, symbol in ((own, MAIN, "circle"), (other, SECOND, "diamond"))
        if len(values) == len(scores)
    )
    folds = named_axis(range(len(scores)), 10) if len(scores) <= 20 else {}
    return Chart(
        "Score by fold",
        "Each dot is the score on one fold's held-out rows; one far from the rest is worth a look.",
        figure(*traces, xaxis=axis("Fold", **folds), yaxis=score_axis(metric)),
    )


def fit_chart(fit: Mapping[str, Any] | None) -> Chart | None:
    """Draws what `diagnostics.fit.describe_fit` found."""
    if not fit or not fit["bins"]:
        return None
    columns = {key: [part[key] for part in fit["bins"]] for key in fit["bins"][0]}
    return _residuals(fit, columns) if fit["kind"] == "residuals" else _calibration(fit, columns)


def _calibration(fit: Mapping[str, Any], bins: Mapping[str, list[float]]) -> Chart:
    event = "the top class was right" if fit["top_class"] else "the class was positive"
    margins = [1.96 * math.sqrt(p * (1 - p) / n) for p, n in zip(bins["observed"], bins["rows"], strict=True)]
    curve = {
        "x": bins["predicted"],
        "y": bins["observed"],
        "customdata": bins["rows"],
        "mode": "lines+markers",
        "line": {"color": MAIN},
        "error_y": {"array": margins, "color": MAIN, "thickness": 1, "width": 0},
        **hover("Predicted %{x:.3~g}, observed %{y:.1%}<br>%{customdata:,} rows"),
    }
    observed = axis(f"How often {event}", tickformat=".0%")
    if fit["kind"] == "scores":
        caption = f"Rows are grouped by score: the more steeply the line climbs, the better it tells where {event}."
        return Chart("Outcome by score", caption, figure(curve, xaxis=axis("Score"), yaxis=observed))
    span = [min(bins["predicted"] + bins["observed"]), max(bins["predicted"] + bins["observed"])]
    diagonal = {"x": span, "y": span, "mode": "lines", "line": GUIDE, "hoverinfo": "skip"}
    return Chart(
        "Calibration",
        f"Rows are grouped by predicted probability: on the dotted line, {event} just as often as predicted.",
        figure(
            diagonal, curve, xaxis=axis("Predicted probability", tickformat=".0%"), yaxis=observed, showlegend=False
        ),
    )


def _residuals(fit: Mapping[str, Any], bins: Mapping[str, list[float]]) -> Chart:
    points = {
        "name": "Sampled rows",
        "x": fit["points"]["predicted"],
        "y": fit["points"]["residual"],
        "mode": "markers",
        "marker": {"color": MAIN, "size": 5, "opacity": 0.4},
        **hover("Predicted %{x:.4~g}, off by %{y:.4~g}"),
    }
    mean = {
        "name": "Mean",
        "x": bins["predicted"],
        "y": bins["residual"],
        "mode": "lines+markers",
        "line": {"color": SECOND, "width": 2.5},
        **hover("Around %{x:.4~g}, off by %{y:.4~g} on average"),
    }
    return Chart(
        "Residuals",
        "Where the line leaves zero, the predictions are too low (above it) or too high (below it) on average.",
        figure(points, mean, xaxis=axis("Prediction"), yaxis=axis("Truth minus prediction", zeroline=True)),
    )
