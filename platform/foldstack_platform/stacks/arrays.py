"""A stack's predictions: storing them, giving them up when the stack is superseded, and getting them back.

Every upload is followed by a quick refit, whose arrays are as large as the upload's own. So an old quick stack keeps
only its scores, members and model. Its test predictions are made again from those when they are needed. Its
out-of-fold ones come back with the refit that follows an undo, should that make it the default again.
"""

from functools import partial
from typing import TYPE_CHECKING

from django.db import transaction

from foldstack_platform.competitions.models import Competition
from foldstack_platform.files.cache import load_array, local_copy, store_array
from foldstack_platform.files.storage import discard
from foldstack_platform.stacks.models import Effort, Stack
from foldstack_platform.stacks.queries import stacks_of
from foldstack_platform.teams.models import Team
from foldstack_stacking.truth import Array

if TYPE_CHECKING:
    from foldstack_stacking.model import FittedStack
    from foldstack_stacking.result import StackResult

ARRAYS = ("oof_array", "test_array", "oof_probabilities", "test_probabilities")
# The default and the one before it, so that undoing the last change needs no refit.
LAST_USED_KEPT = 2


def decides_labels(competition: Competition) -> bool:
    return competition.scorer.needs == "labels"


def store_arrays(competition: Competition, result: "StackResult") -> dict[str, str]:
    arrays = [result.oof_decisions, result.test_decisions]
    if decides_labels(competition):
        arrays += [result.oof_predictions, result.test_predictions]
    return dict(zip(ARRAYS, map(store_array, arrays), strict=False))


def drop_old_arrays(competition: Competition, team: Team | None) -> int:
    """Returns how many stacks gave theirs up. Call it under the competition's lock."""
    with_arrays = stacks_of(competition, team).exclude(oof_array="").defer("summary").order_by("-used_at", "-number")
    old = [stack for stack in with_arrays[LAST_USED_KEPT:] if _can_spare_arrays(stack)]
    for stack in old:
        fields = [field for field in ARRAYS if field != "test_array" or _can_remake_test(stack)]
        transaction.on_commit(partial(discard, *(getattr(stack, field).name for field in fields)), robust=True)
        Stack.objects.filter(pk=stack.pk).update(**dict.fromkeys(fields, ""))
    return len(old)


def _can_spare_arrays(stack: Stack) -> bool:
    """Only what takes seconds to fit again. The first release promised to keep what people asked for themselves."""
    promised = not stack.fitted_by and stack.trigger != Stack.Trigger.AUTOMATIC
    return stack.effort == Effort.QUICK and not (stack.current or stack.is_custom or promised)


def _can_remake_test(stack: Stack) -> bool:
    """The first release's entries are scored at the close on the very numbers that got their public score."""
    return bool(stack.fitted_by) or not (hasattr(stack, "entry") or stack.members.filter(submission=None).exists())


def decisions_for_test(stack: Stack) -> Array:
    """What is handed in, and scored on hidden rows."""
    if stack.test_array:
        return load_array(stack.test_array)
    model = load_model(stack)
    return model.decide(_predict_test(stack, model))


def probabilities_for_test(stack: Stack) -> Array:
    if not decides_labels(stack.competition):
        return decisions_for_test(stack)
    return load_array(stack.test_probabilities) if stack.test_probabilities else _predict_test(stack, load_model(stack))


def load_model(stack: Stack) -> "FittedStack":
    from foldstack_stacking.model import FittedStack  # on first use, which the web process seldom has

    return FittedStack.from_bytes(local_copy(stack.model_file).read_bytes())


def _predict_test(stack: Stack, model: "FittedStack") -> Array:
    from foldstack_platform.competitions.data import load_frame

    members = stack.members.select_related("submission").only("stack", "key", "submission__test_array")
    tests = {
        member.key: load_array(member.submission.test_array)
        for member in members
        if member.submission and member.key in model.members
    }
    return model.predict(tests, load_frame(stack.competition.test_features_file) if model.passthrough else None)
