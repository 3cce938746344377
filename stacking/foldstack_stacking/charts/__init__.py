"""Plotly figures as plain dicts, each with its title and a sentence, for the pages and the offline report.

`assets/charts.js` draws them, and turns a colour written as `--chart-NAME` into that of the reader's theme.
"""

from importlib.util import find_spec
from pathlib import Path

from .figures import Chart, Figure, figure, plain
from .fit import fit_chart, fold_chart
from .members import contribution_chart, correlation_chart, diversity_chart, history_chart, people_chart

ASSETS = Path(__file__).parent / "assets"

__all__ = [
    "ASSETS",
    "Chart",
    "Figure",
    "contribution_chart",
    "correlation_chart",
    "diversity_chart",
    "figure",
    "fit_chart",
    "fold_chart",
    "history_chart",
    "people_chart",
    "plain",
    "plotly_bundle",
]


def plotly_bundle() -> Path:
    """plotly.js, found without importing the Python package that ships it."""
    package = find_spec("plotly")
    assert package and package.origin
    return Path(package.origin).parent / "package_data" / "plotly.min.js"
