"""What a refit returns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from .model import FittedStack
from .problems import Problem
from .truth import Array


@dataclass(eq=False)
class StackResult:
    model: FittedStack = field(repr=False)
    method: str
    explanation: str
    cv_score: float  # the metric of `oof_decisions`, pooled over the rows that have them
    weights: dict[str, float]
    contributions: dict[str, float]  # shares of the gain over the constant prediction
    replaced: dict[str, dict[str, int]]  # per member that had absurd values: how many "oof" and "test" ones
    oof_predictions: Array = field(repr=False)  # NaN on rows that were not validated
    oof_decisions: Array = field(repr=False)
    test_predictions: Array | None = field(repr=False)
    test_decisions: Array | None = field(repr=False)
    describe: Callable[[], dict[str, Any]] = field(repr=False)
    classes: list[Any] = field(default_factory=list)  # labels in column order, where the caller gave labels
    held: list[str] = field(default_factory=list)  # the names that the screen kept out
    held_because: dict[str, tuple[Problem, ...]] = field(default_factory=dict, repr=False)

    def summary(self) -> dict[str, Any]:
        """Scores, baselines, levels, members and correlations, as strict JSON."""
        return self.describe()
