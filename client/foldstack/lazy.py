"""Modules that are imported when they are first used.

pandas, NumPy and Arrow take half a second to load, and most commands only exchange JSON and files with a server.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = ["alignment", "folders", "frames", "np", "pd"]


class _LazyModule:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        return getattr(import_module(self._name), attribute)


if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

    from foldstack import alignment, folders, frames
else:
    np, pd = _LazyModule("numpy"), _LazyModule("pandas")
    alignment, folders, frames = (_LazyModule(f"foldstack.{name}") for name in ("alignment", "folders", "frames"))
