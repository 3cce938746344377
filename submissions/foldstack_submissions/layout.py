"""Everything that a contributor may know about a competition. It holds no hidden label."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pyarrow as pa

from foldstack_stacking.metrics import Metric, get_metric
from foldstack_stacking.problems import Refusal
from foldstack_stacking.truth import Array, Truth

from .formats.archives import unreadable_as_refusal
from .ids import IdIndex

VERSION = 1
Content = Literal["value", "label", "ranking", "classes"]

_TRUTH_SETTINGS = ("task", "metric", "n_classes", "ordered")
_TRUTH_ARRAYS = ("y", "folds", "groups", "times")
_SETTINGS = ("id_column", "target_column", "classes", "fold_scheme", "feature_columns", "text_columns")


@dataclass(frozen=True, eq=False)
class Sample:
    """The shape of a submission file. The values in the host's own sample are never kept."""

    header: list[str]
    id_column: str | None
    content: Content
    columns: list[str]  # the prediction column, or one for each class in the layout's order
    order: Array | None = None  # the test row on each line, where that is not the test file's order


@dataclass(frozen=True, eq=False)
class Layout:
    truth: Truth
    id_column: str
    target_column: str
    classes: list[str]  # in column order; the positive class of a binary task is last
    train_ids: pa.StringArray
    test_ids: pa.StringArray | None = None
    fold_scheme: str = "imported"
    sample: Sample | None = None
    feature_columns: list[str] = field(default_factory=list)  # of the training file
    text_columns: list[str] = field(default_factory=list)  # the features that are not numbers or times

    @property
    def n_train(self) -> int:
        return len(self.train_ids)

    @property
    def n_test(self) -> int:
        return 0 if self.test_ids is None else len(self.test_ids)

    @cached_property
    def metric(self) -> Metric:
        return get_metric(self.truth.metric)

    @cached_property
    def train_index(self) -> IdIndex:
        return IdIndex(self.train_ids)

    @cached_property
    def test_index(self) -> IdIndex | None:
        return None if self.test_ids is None else IdIndex(self.test_ids)

    def save(self, path: Path | str) -> None:
        """Write plain arrays and one JSON header, so that loading parses and unpickles nothing."""
        header = {
            "version": VERSION,
            "truth": {name: getattr(self.truth, name) for name in _TRUTH_SETTINGS},
            "layout": {name: getattr(self, name) for name in _SETTINGS},
            "sample": self.sample and {**vars(self.sample), "order": None},
        }
        arrays: dict[str, Any] = {name: getattr(self.truth, name) for name in _TRUTH_ARRAYS} | {
            "header": np.frombuffer(json.dumps(header).encode(), np.uint8),
            "train_ids": _pack(self.train_ids),
            "test_ids": None if self.test_ids is None else _pack(self.test_ids),
            "sample_order": self.sample and self.sample.order,
        }
        with Path(path).open("wb") as file:
            np.savez(file, allow_pickle=False, **{name: a for name, a in arrays.items() if a is not None})

    @classmethod
    def load(cls, path: Path | str) -> Self:
        with unreadable_as_refusal(Path(path).name), np.load(path, allow_pickle=False) as arrays:
            header = json.loads(arrays["header"].tobytes())
            if header["version"] > VERSION:
                message = "This competition was saved by a newer Foldstack. Upgrade, and try again."
                raise Refusal.of("newer_layout", message)
            sample = header["sample"]
            return cls(
                truth=Truth(**header["truth"], **{name: arrays.get(name) for name in _TRUTH_ARRAYS}),
                train_ids=_unpack(arrays["train_ids"]),
                test_ids=_unpack(arrays["test_ids"]) if "test_ids" in arrays else None,
                sample=sample and Sample(**sample | {"order": arrays.get("sample_order")}),
                **header["layout"],
            )


_ID_SCHEMA = pa.schema([("id", pa.string())])


def _pack(ids: pa.StringArray) -> Array:
    return np.frombuffer(pa.record_batch([ids], schema=_ID_SCHEMA).serialize(), np.uint8)


def _unpack(packed: Array) -> pa.StringArray:
    ids = pa.ipc.read_record_batch(pa.py_buffer(packed), _ID_SCHEMA).column(0)
    ids.validate(full=True)
    return ids
