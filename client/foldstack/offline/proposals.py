"""Filling in what a command was not told about a data set."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from foldstack.packing import source_of
from foldstack_submissions.host_files import HostFiles, read_files
from foldstack_submissions.targets import find_target, likely_task, propose_target


def read_data(paths: Mapping[str, Path], given: Mapping[str, Any]) -> HostFiles:
    """`paths` are keyed by role: train, test, solution, folds and sample."""
    sources = {role: source_of(path) for role, path in paths.items()}
    return read_files(**sources, names=[given.get("target_column"), given.get("id_column")])


def with_proposals(files: HostFiles, given: Mapping[str, Any]) -> dict[str, Any]:
    """The settings with a target and a task: those that the page for a new competition would propose."""
    target = find_target(files, given["target_column"]) if "target_column" in given else propose_target(files)
    return {"task": likely_task(files.train, target), **given, "target_column": target}
