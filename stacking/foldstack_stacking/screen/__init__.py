"""The leak screen: keeps predictions that are not out of fold, or not aligned, out of a stack."""

from foldstack_stacking.screen.screening import screen_members, screen_newcomer
from foldstack_stacking.screen.verdict import Verdict

__all__ = ["Verdict", "screen_members", "screen_newcomer"]
