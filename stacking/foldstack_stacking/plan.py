"""What a refit will do, planned from its settings and the data's shape and never from the clock."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Literal

from .learners.averages import BestSingle, Mean
from .learners.base import Learner
from .learners.registry import EFFORTS, SIMPLE, get_learner
from .model import Passthrough
from .problems import Refusal
from .schedule import Schedule
from .truth import Truth

if TYPE_CHECKING:
    import pandas as pd

Effort = Literal["quick", "full"]
Columns = bool | str | Sequence[str] | None

DEFAULT_LEVELS = 2
MAX_LEVELS = 4


def check_settings(effort: str, levels: int | None, budget: float) -> None:
    if effort not in EFFORTS:
        raise Refusal.of("unknown_effort", f"There is no effort called {effort!r}. Choose quick or full.")
    if levels is not None and levels not in range(1, MAX_LEVELS + 1):
        message = f"A stack has 1 to {MAX_LEVELS} levels, counting the members as the first, not {levels}."
        raise Refusal.of("bad_levels", message)
    if not budget > 0:
        raise Refusal.of("bad_budget", f"The budget is a positive number, 1 by default, not {budget}.")


def plan_levels(
    truth: Truth,
    schedule: Schedule,
    n_members: int,
    *,
    effort: str,
    learners: Sequence[str | Learner] | None,
    levels: int | None,
    budget: float,
    seed: int,
) -> list[list[Learner]]:
    """Unfitted learners for each level above the members."""
    settings = {"task": truth.task, "metric": truth.metric, "budget": budget, "seed": seed}
    chosen: list[Learner]
    if learners:
        named = [learners] if isinstance(learners, str) else learners
        chosen = [item if isinstance(item, Learner) else get_learner(item)() for item in named]
    elif n_members == 1:
        chosen = [BestSingle()]
    else:
        kinds = SIMPLE if levels == 1 else EFFORTS[effort]
        chosen = [kind() for kind in kinds if truth.task in kind.tasks]
    chosen = [replace(learner).set_params(**settings) for learner in chosen]
    for learner in chosen:
        learner.check_task()
    if not schedule.can_validate:
        return [[Mean().set_params(**settings)]]
    higher = [learner for learner in chosen if type(learner) not in SIMPLE]
    depth = (levels or DEFAULT_LEVELS) - DEFAULT_LEVELS if higher else 0
    return [chosen, *([replace(learner) for learner in higher] for _ in range(depth))]


def plan_passthrough(features: "pd.DataFrame | None", passthrough: Columns) -> Passthrough | None:
    """The encoder of all, some or none of the features."""
    if passthrough is False or (isinstance(passthrough, str) and passthrough == "none"):
        return None
    available = [] if features is None else list(features.columns)
    if passthrough is True or passthrough is None or (isinstance(passthrough, str) and passthrough == "all"):
        columns = available
    else:
        columns = [passthrough] if isinstance(passthrough, str) else [str(column) for column in passthrough]
    if unknown := [column for column in columns if column not in available]:
        message = f"The features have no column called {', '.join(unknown[:10])}. Pass all, none or column names."
        raise Refusal.of("unknown_feature", message)
    if features is None or not columns:
        return None
    from .encoding import TableEncoder

    return Passthrough(columns, TableEncoder().fit(features[columns]).to_dict())
