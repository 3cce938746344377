"""One HTML file that describes a stack, and opens with no server and no network."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from .. import charts
from ..diagnostics import diagnose_stack
from ..metrics import get_metric
from ..truth import Truth
from .sections import environment, render_sections
from .words import gain_sentence, replaced_sentence, score_sentence

if TYPE_CHECKING:
    import pandas as pd

    from ..result import StackResult


def render_report(
    result: "StackResult",
    truth: Truth,
    *,
    title: str,
    classes: Sequence[Any] = (),
    features: "pd.DataFrame | None" = None,
    notes: Iterable[str] = (),
) -> str:
    """`classes` are the labels in column order, and `notes` are sentences to show first."""
    summary, metric = result.summary(), get_metric(truth.metric)
    members = sorted(summary["members"], key=lambda member: -(member["share"] or 0))
    diagnostics = diagnose_stack(truth, result, list(classes) or result.classes, features)
    drawn = (
        charts.contribution_chart(members),
        charts.fit_chart(diagnostics["fit"]),
        charts.correlation_chart(summary["correlations"], members),
        charts.diversity_chart(metric, members),
    )
    return environment.get_template("report.html").render(
        title=title,
        notes=list(notes),
        metric=metric,
        summary=summary,
        score_of=score_sentence(summary),
        replaced=replaced_sentence(summary),
        gain=gain_sentence(summary),
        members=members,
        held=result.held_because,
        charts=[chart for chart in drawn if chart],
        sections=render_sections(summary, len(members), diagnostics),
        assets={
            "plotly": charts.plotly_bundle().read_text(encoding="utf-8"),
            "script": (charts.ASSETS / "charts.js").read_text(encoding="utf-8"),
            "style": (charts.ASSETS / "charts.css").read_text(encoding="utf-8"),
        },
    )
