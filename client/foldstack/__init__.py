"""Foldstack: stack a team's models on shared folds.

Names are imported on first use, so that `import foldstack` and `foldstack --help` load no heavy library.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from foldstack_stacking.engine import stack as stack
    from foldstack_stacking.model import FittedStack as FittedStack
    from foldstack_stacking.result import StackResult as StackResult

_HOMES = {
    "FittedStack": "foldstack_stacking.model",
    "StackResult": "foldstack_stacking.result",
    "stack": "foldstack_stacking.engine",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
