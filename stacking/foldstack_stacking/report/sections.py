"""The parts of a stack's description that the pages and the offline report share, as HTML."""

from collections.abc import Mapping
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from . import words

environment = Environment(
    loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
)
environment.filters |= words.FILTERS
environment.globals |= {"meanings": words.MEANINGS, "baseline_labels": words.BASELINES}


def render_sections(summary: Mapping[str, Any], members: int, diagnostics: Mapping[str, Any]) -> dict[str, str]:
    """`baselines`, `levels` and `weaknesses`, with every user's text escaped."""
    context = {"summary": summary, "members": members, "weaknesses": diagnostics.get("weaknesses")}
    return {
        name: environment.get_template(f"{name}.html").render(context) for name in ("baselines", "levels", "weaknesses")
    }
