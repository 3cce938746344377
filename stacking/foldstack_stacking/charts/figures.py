"""What every chart is made of."""

import html
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..metrics import Metric

Figure = dict[str, Any]
MAIN, SECOND, QUIET, SURFACE = "--chart-1", "--chart-2", "--chart-quiet", "--chart-surface"


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    figure: Figure


def plain(text: object, width: int = 80) -> str:
    """A user's text as a label. Plotly reads tags and links in labels, so they are escaped."""
    text = str(text)
    if len(text) > width:
        # Names often differ only at the end, as in a seed or a version.
        tail = width // 3
        text = f"{text[: width - tail - 1]}…{text[-tail:]}"
    return html.escape(text, quote=False)


def figure(*traces: dict[str, Any], height: int = 300, **layout: Any) -> Figure:
    return {"data": list(traces), "layout": {"height": height, **layout}}


def axis(title: str, **settings: Any) -> dict[str, Any]:
    return {"title": {"text": title}, **settings}


def score_axis(metric: Metric) -> dict[str, Any]:
    return axis(f"{metric.label} ({'higher' if metric.greater_is_better else 'lower'} is better)")


def named_axis(names: Sequence[object], width: int, **settings: Any) -> dict[str, Any]:
    """Names at positions 0, 1, 2..., so that none is taken for a number or a date, or merged with its like."""
    ticks = {"tickvals": list(range(len(names))), "ticktext": [plain(name, width) for name in names]}
    return {**ticks, "showgrid": False, "zeroline": False, **settings}


def hover(text: str) -> dict[str, str]:
    return {"hovertemplate": f"{text}<extra></extra>"}
