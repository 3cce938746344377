"""How results look in a notebook. Every piece of users' text is escaped."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any

from foldstack.lazy import pd
from foldstack.wording import format_value
from foldstack_stacking.problems import Problem


def as_frame(rows: Iterable[Mapping[str, Any]], columns: Sequence[str] = ()) -> pd.DataFrame:
    """`columns` come first, and are there even with no rows."""
    frame = pd.DataFrame(list(rows))
    return frame.reindex(columns=[*columns, *frame.columns.difference(columns, sort=False)])


def card(title: str, url: str, facts: Mapping[str, object], problems: Iterable[Problem] = ()) -> str:
    cell = 'style="text-align:left"'
    rows = "".join(
        f"<tr><th {cell}>{escape(name)}</th><td {cell}>{escape(format_value(value))}</td></tr>"
        for name, value in facts.items()
        if value is not None
    )
    items = "".join(f"<li>{escape(problem.message)} <code>{escape(problem.code)}</code></li>" for problem in problems)
    heading = f'<a href="{escape(url)}" target="_blank" rel="noopener"><strong>{escape(title)}</strong></a>'
    # These classes keep a notebook from typesetting what stands between dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{heading}<table>{rows}</table><ul>{items}</ul></div>'
