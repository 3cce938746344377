"""Filling in what a command was not told about a data set."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from foldstack.packing import source_of
from foldstack_stacking.problems import Refusal
from foldstack_submissions.names import plain
from foldstack_submissions.preview import preview
from foldstack_submissions.wording import quoted


def with_proposals(train: Path, test: Path | None, given: Mapping[str, Any]) -> dict[str, Any]:
    """The settings with a target and a task: those that the page for a new competition would propose."""
    if "target_column" in given and "task" in given:
        return dict(given)
    seen = preview(source_of(train), source_of(test) if test else None)
    target = given.get("target_column", seen["proposal"]["target_column"])
    tasks = {column["name"]: column["task"] for column in seen["columns"]}
    task = tasks.get(target) or next((task for name, task in tasks.items() if plain(name) == plain(target)), None)
    if task is None:
        message = (
            f"{train.name} has no column {quoted([target])} to use as the target. Choose among {quoted([*tasks])}."
        )
        raise Refusal.of("column_not_found", message)
    return {"target_column": target, "task": task, **given}
