"""Turning what a contributor has in hand into files to upload. A path goes as it is, and the rest as Parquet."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from foldstack.lazy import frames
from foldstack_stacking.problems import Refusal
from foldstack_submissions import limits
from foldstack_submissions.names import Side

if TYPE_CHECKING:
    from foldstack_submissions.layout import Layout
    from foldstack_submissions.tables import Source

Data = Any  # a path, an array, a list, a Series or a DataFrame


def is_path(data: Data) -> bool:
    return isinstance(data, str | os.PathLike)


def existing_file(data: str | os.PathLike[str]) -> Path:
    path = Path(data).expanduser()
    if not path.is_file():
        raise Refusal.of("no_such_file", f"There is no file at {path}. Check the path.")
    limits.check_file_size(path.name, path.stat().st_size)
    return path


def source_of(path: Path) -> Source:
    from foldstack_submissions.tables import Source

    return Source(path.name, path)


def pack_table(data: Data, name: str, folder: Path, order_of: Data = None) -> Path:
    """A table of data, whose rows follow those of `order_of` where the two share a pandas index."""
    return (
        existing_file(data) if is_path(data) else frames.write_table(frames.ordered_like(data, order_of), name, folder)
    )


def pack_predictions(
    layout: Callable[[], Layout], oof: Data, test: Data, options: Mapping[str, str], folder: Path
) -> dict[str, Path]:
    """The files of a submission. Paths do not need the layout."""
    given: dict[Side, Data] = {"oof": oof} if test is None else {"oof": oof, "test": test}
    return {
        side: existing_file(data) if is_path(data) else frames.write_predictions(layout(), data, side, options, folder)
        for side, data in given.items()
    }
