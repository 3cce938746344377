"""The verdict that a pair of files would get on its own."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from foldstack.errors import NotFound, Unreachable
from foldstack.packing import source_of
from foldstack_stacking.problems import Problem, Refusal
from foldstack_stacking.scoring import score_oof
from foldstack_stacking.screen import screen_newcomer
from foldstack_submissions.layout import Layout
from foldstack_submissions.predictions import read_submission

PATIENCE_SECONDS = 5


@dataclass(frozen=True)
class Checked:
    """Shaped like the server's answer to a dry run."""

    state: Literal["accepted", "held", "rejected"]
    problems: tuple[Problem, ...] = ()
    cv_score: float | None = None
    cv_spread: float | None = None
    fold_scores: list[float | None] = field(default_factory=list)
    report: dict[str, Any] = field(default_factory=dict)

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)


def find_layout(slug: str, *, offline: bool = False) -> tuple[Layout, bool]:
    """The layout, and whether it has just come from the server."""
    # `blend` shares this module, and needs no HTTP library.
    from foldstack.connection import Connection
    from foldstack.layouts import fetch_layout, kept_layout
    from foldstack.login import find_url

    kept = kept_layout(find_url(), slug)
    if not offline:
        try:
            return Layout.load(fetch_layout(Connection(timeout=PATIENCE_SECONDS, retries=0), slug)), True
        except Unreachable:
            if not kept.exists():
                raise
    if not kept.exists():
        raise NotFound.of("not_downloaded", f"Run `foldstack download {slug}` once, while the server can be reached.")
    return Layout.load(kept), False


def check_files(layout: Layout, oof: Path, test: Path | None, options: Mapping[str, str]) -> Checked:
    """The server also compares a file with the team's others and its reference models, so it may hold more."""
    try:
        reading = read_submission(layout, source_of(oof), source_of(test) if test else None, options)
    except Refusal as refusal:
        return Checked("rejected", refusal.problems)
    scores = score_oof(layout.truth, reading.predictions.oof)
    by_position = bool(reading.report.get("by_position"))
    verdict = screen_newcomer(layout.truth, reading.predictions, {}, by_position=by_position, classes=layout.classes)
    problems = (*reading.holds, *verdict.problems)
    state: Literal["accepted", "held"] = "held" if problems else "accepted"
    return Checked(state, problems, scores.overall, scores.spread, scores.per_fold, reading.report)
