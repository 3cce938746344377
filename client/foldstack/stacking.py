"""`foldstack.stack`: the engine, behind the rules by which `submit` matches rows."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from foldstack.alignment import BEYOND_CHANCE, agreement, is_default, locate, refuse_stale_index
from foldstack.errors import HeldWarning
from foldstack_stacking import engine, inputs
from foldstack_stacking.problems import Refusal
from foldstack_stacking.result import StackResult
from foldstack_stacking.truth import Task, Truth
from foldstack_submissions.ids import IdIndex
from foldstack_submissions.rows import Alignment, Wanted

PANDAS = (pd.Series, pd.DataFrame)


def stack(
    oof: Mapping[str, Any] | pd.DataFrame,
    y: Any,
    folds: Any,
    *,
    task: Task,
    metric: str | None = None,
    test: Mapping[str, Any] | pd.DataFrame | None = None,
    features: Any = None,
    test_features: Any = None,
    ordered: bool = False,
    groups: Any = None,
    times: Any = None,
    **settings: Any,
) -> StackResult:
    """Screen the members for leaks, and stack those that pass. Each one that is held raises a `HeldWarning`.

    `oof` and `test` map each member's name to predictions shaped (rows,) or (rows, classes), with classes
    in sorted order. `folds` is (rows,) or (rows, repeats), and -1 marks a row that is never scored.
    With `ordered`, each fold is fitted on earlier ones only. Arrays go by position, and pandas objects by index.
    `settings` are `effort`, `screen`, `parents`, `learners`, `levels`, `passthrough`, `budget` and `seed`.
    Raises `Refusal`, a `ValueError`, on bad input.
    """
    members, count = inputs.by_name(oof, "oof"), len(np.atleast_1d(y))
    rows = _Rows(_training_index([y, folds, features, groups, times], members, count), count, "training row")
    given = {"folds": folds, "features": features, "groups": groups, "times": times}
    folds, features, groups, times = (rows.arrange(data, name) for name, data in given.items())
    tests = None if test is None else inputs.by_name(test, "test")
    if any(isinstance(member, PANDAS) for member in [*members.values(), *(tests or {}).values()]):
        truth, classes = inputs.read_truth(y, folds, task, metric, ordered, groups, times)
        members = {name: rows.arrange(_by_class(data, classes), repr(name), truth) for name, data in members.items()}
        tests = tests and _arrange_test({name: _by_class(data, classes) for name, data in tests.items()}, test_features)
    result = engine.stack(
        members,
        y,
        folds,
        task=task,
        metric=metric,
        test=tests,
        features=features,
        test_features=test_features,
        ordered=ordered,
        groups=groups,
        times=times,
        **settings,
    )
    for name, problems in result.held_because.items():
        message = f"{name!r} is held out of the stack. {Refusal(problems)} Pass screen=False if you are sure of it."
        warnings.warn(message, HeldWarning, stacklevel=2)
    return result


class _Rows:
    """The training or the test rows, which are known by `index`, or else by their numbers."""

    def __init__(self, index: pd.Index | None, count: int, noun: str) -> None:
        self.index, self.noun = pd.RangeIndex(count) if index is None else index, noun

    def arrange(self, data: Any, name: str, truth: Truth | None = None) -> Any:
        """`data` in these rows' order. Out-of-fold predictions come with the `truth` that they should fit."""
        if not isinstance(data, PANDAS) or data.index.equals(self.index):
            return data
        frame = pd.DataFrame(data)
        if is_default(frame.index) and len(frame) == len(self.index):
            return data if truth is None else self._by_index_if_it_fits(data, truth)
        alignment = self._locate(frame, name, truth)
        if truth is None:
            return data if alignment.rows is None else data.iloc[np.argsort(alignment.rows)]
        refuse_stale_index(frame, alignment, truth)
        return alignment.arrange(inputs.as_numbers(data, name))

    def _locate(self, frame: pd.DataFrame, name: str, truth: Truth | None) -> Alignment:
        if not self.index.is_unique:
            message = (
                f"The index of {name} differs from that of the {self.noun}s, which repeats labels and so cannot be "
                "matched. Give all the same index, or pass arrays in one order."
            )
            raise Refusal.of("repeated_ids", message)
        ids = IdIndex({"id": pa.array(list(map(str, self.index)), pa.string())}, numbered=is_default(self.index))
        wanted = Wanted(ids, self.noun, None if truth is None else truth.scored)
        keys = pd.DataFrame(index=frame.index.to_flat_index().rename(None))
        return locate(keys, wanted, name, prefer="position" if ids.numbered else "id")

    def _by_index_if_it_fits(self, data: Any, truth: Truth) -> Any:
        """Beside shuffled row numbers, an index of 0, 1, 2... may be no index, or those rows sorted. Labels tell."""
        if not _holds_row_numbers(self.index):
            return data
        frame, by_index = pd.DataFrame(data), data.loc[self.index]
        lead = agreement(pd.DataFrame(by_index), truth, None) - agreement(frame, truth, None)
        return by_index if lead > BEYOND_CHANCE / np.sqrt(len(frame)) else data


def _holds_row_numbers(index: pd.Index) -> bool:
    return pd.api.types.is_integer_dtype(index) and is_default(index.sort_values())


def _own_indexes(items: Sequence[Any]) -> list[pd.Index]:
    """The indexes that say more than a row's position."""
    return [item.index for item in items if isinstance(item, PANDAS) and not is_default(item.index)]


def _training_index(known: Sequence[Any], members: Mapping[str, Any], count: int) -> pd.Index | None:
    """That of the labels, or of whatever else describes their rows, or the one on which the members agree."""
    if isinstance(known[0], PANDAS):
        return known[0].index
    if described := _own_indexes(known):
        return described[0]
    indexes = [index for index in _own_indexes(list(members.values())) if len(index) == count]
    if not indexes or all(map(_holds_row_numbers, indexes)):
        return None
    if not all(index.equals(indexes[0]) for index in indexes):
        message = "The members' indexes differ, and y has none to match them with. Pass y as a Series with its index."
        raise Refusal.of("unknown_index", message)
    return indexes[0]


def _arrange_test(members: Mapping[str, Any], features: Any) -> dict[str, Any]:
    """In the order of the test features, or else of the first member."""
    first = next(iter(members.values()))
    index = next((item.index for item in (features, first) if isinstance(item, PANDAS)), None)
    others = _own_indexes(list(members.values()))
    if others and (index is None or is_default(index)) and not _holds_row_numbers(others[0]):
        index = others[0]
    rows = _Rows(index, len(first), "test row")
    return {name: rows.arrange(data, f"the test predictions of {name!r}") for name, data in members.items()}


def _by_class(data: Any, classes: Sequence[Any]) -> Any:
    """Columns that are named for the classes, put in their order."""
    if not isinstance(data, pd.DataFrame) or sorted(map(str, data.columns)) != sorted(map(str, classes)):
        return data
    return data.rename(columns=str)[list(map(str, classes))]
