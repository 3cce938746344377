"""Charts of a stack and its members. A member is a row of the engine's summary."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

import numpy as np

from ..metrics import Metric
from ..truth import Array
from .figures import MAIN, QUIET, SECOND, SURFACE, Chart, axis, figure, hover, named_axis, plain, score_axis

Member = Mapping[str, Any]
BARS = 10
HEAT_MAP_MEMBERS = 24
LABELLED_MEMBERS = 10  # more labels than this overlap on a phone
LABELLED_DOTS = 4
DATE_TICKS = 4


def history_chart(metric: Metric, stacks: Sequence[tuple[int, datetime, float | None, float | None]]) -> Chart | None:
    """Each stack's number, time, score and best single member's score, oldest first."""
    if not stacks:
        return None
    numbers, times, scores, singles = map(list, zip(*stacks, strict=True))
    shared = {
        "x": numbers,
        "customdata": [f"{time:%d %b %Y, %H:%M %Z}" for time in times],
        "mode": "lines+markers" if len(stacks) <= 40 else "lines",
        "marker": {"size": 8},
    }
    lines = (
        {"name": name, "y": values, "line": {"color": color, "dash": dash, "width": 2.5}, **shared}
        | hover(f"{name}: %{{y:.5~g}}<br>Stack %{{x}}, %{{customdata}}")
        for name, values, color, dash in (
            ("The stack", scores, MAIN, "solid"),
            ("Best single model", singles, SECOND, "dot"),
        )
    )
    marked = np.unique(np.linspace(0, len(stacks) - 1, DATE_TICKS).round().astype(int))
    ticks = {
        "tickvals": [numbers[index] for index in marked],
        "ticktext": [f"Stack {numbers[index]}<br>{times[index]:%d %b}" for index in marked],
    }
    caption = "The cross-validated score of each refit, beside its best single model: the gap is what stacking earns."
    zoom = _zoom_on_later_half(np.array([scores, singles], dtype=float))
    return Chart(
        "Score over time",
        caption + (" The first refits are off the scale." if zoom else ""),
        figure(*lines, xaxis={**ticks, "showgrid": False, "tickangle": 0}, yaxis=score_axis(metric) | zoom),
    )


def _zoom_on_later_half(scores: Array) -> dict[str, Any]:
    """A weak first model would otherwise squeeze both lines into one."""
    later = scores[:, scores.shape[1] // 2 :]
    span = np.ptp(later)
    if later.shape[1] < 3 or not 0 < 10 * span < np.ptp(scores):
        return {}
    shown = scores[np.abs(scores - later.mean()) < 3 * span]
    return {"range": [float(shown.min() - span / 4), float(shown.max() + span / 4)]}


def contribution_chart(members: Sequence[Member]) -> Chart:
    return _share_bars(
        "Contribution by submission",
        "Each model's share of the stack's gain over a constant guess. One that the stack does not use earns nothing.",
        [(member["name"], member["share"] or 0.0) for member in members],
    )


def people_chart(shares: Sequence[tuple[str, float]]) -> Chart:
    return _share_bars(
        "Contribution by person",
        "The shares of each person's submissions, added up. Copies and seeds of one model add nothing to it.",
        shares,
    )


def _share_bars(title: str, caption: str, shares: Sequence[tuple[str, float]]) -> Chart:
    shown = sorted(shares, key=lambda pair: -pair[1])
    shown, rest = (shown[:BARS], shown[BARS:]) if len(shown) > BARS + 1 else (shown, [])
    names, values = [name for name, _ in shown], [share for _, share in shown]
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": values,
        "y": list(range(len(shown))),
        "customdata": [plain(name) for name in names],
        "marker": {"color": MAIN, "cornerradius": 3},
        "texttemplate": "%{x:.1%}",
        "textposition": "outside",
        "cliponaxis": False,
        **hover("%{customdata}: %{x:.2%}"),
    }
    if rest:
        caption += f" {len(rest):,} more share the other {sum(share for _, share in rest):.1%}."
    xaxis = {"visible": False, "range": [min(0, *values), 1.3 * max(*values, 0.01)]}
    yaxis = named_axis(names, 22, autorange="reversed")
    return Chart(title, caption, figure(bars, height=20 + 30 * len(shown), xaxis=xaxis, yaxis=yaxis))


def correlation_chart(correlations: Mapping[str, Any], members: Sequence[Member]) -> Chart | None:
    if len(correlations["names"]) < 2:
        return None
    share = {member["name"]: member["share"] or 0.0 for member in members}
    leading = np.argsort([-share[name] for name in correlations["names"]], kind="stable")[:HEAT_MAP_MEMBERS]
    matrix = np.nan_to_num(np.array(correlations["matrix"], dtype=float))[np.ix_(leading, leading)]
    order = _chain(matrix)
    names = [correlations["names"][index] for index in leading[order]]
    labels = [plain(name, 40) for name in names]
    cells = {
        "type": "heatmap",
        "z": matrix[np.ix_(order, order)].round(3).tolist(),
        "text": [[f"{row}<br>{column}" for column in labels] for row in labels],
        "colorscale": [[0, "--chart-faint"], [1, MAIN]],
        "showscale": False,  # plotly styles its colour bar in a way that the content security policy forbids
        "xgap": 1,
        "ygap": 1,
        **({"texttemplate": "%{z:.2f}"} if len(names) <= LABELLED_MEMBERS else {}),
        **hover("%{text}<br>Correlation %{z:.3f}"),
    }
    which = f"the {len(names)} leading" if len(names) < len(members) else "the"
    small = {"tickfont": {"size": 11}, "ticks": ""}
    across = (
        named_axis(names, 16, **small)
        if len(names) <= LABELLED_MEMBERS
        else axis("The same models, in the same order", showticklabels=False, showgrid=False, **small)
    )
    return Chart(
        "Whose errors are alike",
        f"The correlation of {which} models' errors, from {matrix.min():.2f} (faint) to 1: "
        "a strong block is one idea many times over, and a faint row is a new one.",
        figure(
            cells,
            height=_height(len(names)),
            xaxis=across,
            yaxis=named_axis(names, 16, autorange="reversed", **small),
        ),
    )


def _height(members: int) -> int:
    return max(340, 50 + 16 * min(members, HEAT_MAP_MEMBERS))


def _chain(matrix: Array) -> list[int]:
    """From the oddest member always on to the most similar, so that families form blocks."""
    order = [int(matrix.sum(axis=1).argmin())]
    while left := [index for index in range(len(matrix)) if index not in order]:
        order.append(left[matrix[order[-1], left].argmax()])
    return order


def diversity_chart(metric: Metric, members: Sequence[Member]) -> Chart | None:
    placed = [member for member in members if None not in (member["diversity"], member["cv_score"])]
    if len(placed) < 2:
        return None
    shares = np.array([member["share"] or 0.0 for member in placed]).clip(0, None)
    largest = 24 if len(placed) <= 40 else 13
    dots: dict[str, Any] = {
        "x": [round(member["diversity"], 5) for member in placed],
        "y": [member["cv_score"] for member in placed],
        "text": [plain(member["name"], 30) for member in placed],
        "customdata": shares.round(5).tolist(),
        "mode": "markers",
        "marker": {
            "size": (6 + (largest - 6) * np.sqrt(shares / (shares.max() or 1))).round(1).tolist(),
            "color": [QUIET if member["copy_of"] else MAIN for member in placed],
            "opacity": 0.75,
            "line": {"color": SURFACE, "width": 1},
        },
        **hover("%{text}<br>Score %{y:.5~g}, diversity %{x:.3f}<br>Contribution %{customdata:.1%}"),
    }
    if len(placed) <= LABELLED_DOTS:
        inwards = np.where(np.array(dots["x"]) > np.mean(dots["x"]), "middle left", "middle right")
        dots |= {"mode": "markers+text", "textposition": inwards.tolist()}
    return Chart(
        "Score against diversity",
        "Aim for the top right: a good model whose errors differ from the others'. Larger dots contribute more.",
        figure(
            dots,
            height=_height(len(members)),
            xaxis=axis("Diversity (1 minus mean correlation)"),
            yaxis=_better_upwards(metric, [member["cv_score"] for member in placed]),
        ),
    )


def _better_upwards(metric: Metric, scores: Sequence[float]) -> dict[str, Any]:
    if metric.greater_is_better:
        return score_axis(metric)
    # On an even scale, one very poor model would squeeze all the others into a line.
    spread_out = 0 < 4 * min(scores) < max(scores)
    return (
        score_axis(metric)
        | {"autorange": "reversed"}
        | ({"type": "log", "minorloglabels": "complete"} if spread_out else {})
    )
