"""Which of a scope's stacks is its default download."""

from foldstack_platform.stacks.models import Effort, Stack
from foldstack_platform.stacks.queries import current_stack, has_lapsed_member, stacks_of


def offer_as_default(stack: Stack) -> None:
    """Make a published stack the default if it should be. Call it under the competition's lock."""
    current = current_stack(stack.competition, stack.team)
    if current is None or _replaces(stack, current):
        stacks_of(stack.competition, stack.team).filter(current=True).update(current=False)
        stack.current = True
        stack.save(update_fields=["current"])


def _replaces(stack: Stack, current: Stack) -> bool:
    newer = stack.number > current.number
    if has_lapsed_member(current):
        return newer or not has_lapsed_member(stack)
    if has_lapsed_member(stack):
        return False
    if stack.effort == Effort.FULL and newer and not stack.is_custom:
        return True
    if stack.cv_score is None or current.cv_score is None:
        return newer
    return stack.competition.loss(stack.cv_score) < stack.competition.loss(current.cv_score)
