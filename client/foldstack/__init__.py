"""Foldstack: stack a team's models on shared folds.

Names are imported on first use, so that `import foldstack` and `foldstack --help` load no heavy library.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from foldstack.client import Client as Client
    from foldstack.competition import Competition as Competition
    from foldstack.data import Matrix as Matrix
    from foldstack.errors import FoldstackError as FoldstackError
    from foldstack.errors import HeldWarning as HeldWarning
    from foldstack.errors import NotAllowed as NotAllowed
    from foldstack.errors import NotFound as NotFound
    from foldstack.errors import QuotaExceeded as QuotaExceeded
    from foldstack.errors import Rejected as Rejected
    from foldstack.errors import ServerError as ServerError
    from foldstack.errors import StaleWarning as StaleWarning
    from foldstack.errors import StillRunning as StillRunning
    from foldstack.errors import Unreachable as Unreachable
    from foldstack.splitter import SharedFolds as SharedFolds
    from foldstack.stacking import stack as stack
    from foldstack.stacks import Prediction as Prediction
    from foldstack.stacks import Stack as Stack
    from foldstack.submissions import Batch as Batch
    from foldstack.submissions import DryRun as DryRun
    from foldstack.submissions import Submission as Submission
    from foldstack_stacking.model import FittedStack as FittedStack
    from foldstack_stacking.problems import Problem as Problem
    from foldstack_stacking.problems import Refusal as Refusal
    from foldstack_stacking.result import StackResult as StackResult

_HOMES = {
    "Client": "foldstack.client",
    "Competition": "foldstack.competition",
    "Matrix": "foldstack.data",
    "FoldstackError": "foldstack.errors",
    "HeldWarning": "foldstack.errors",
    "NotAllowed": "foldstack.errors",
    "NotFound": "foldstack.errors",
    "QuotaExceeded": "foldstack.errors",
    "Rejected": "foldstack.errors",
    "ServerError": "foldstack.errors",
    "StaleWarning": "foldstack.errors",
    "StillRunning": "foldstack.errors",
    "Unreachable": "foldstack.errors",
    "SharedFolds": "foldstack.splitter",
    "Prediction": "foldstack.stacks",
    "Stack": "foldstack.stacks",
    "Batch": "foldstack.submissions",
    "DryRun": "foldstack.submissions",
    "Submission": "foldstack.submissions",
    "stack": "foldstack.stacking",
    "FittedStack": "foldstack_stacking.model",
    "Problem": "foldstack_stacking.problems",
    "Refusal": "foldstack_stacking.problems",
    "StackResult": "foldstack_stacking.result",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
