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
from .names import Side

VERSION = 2
Content = Literal["value", "label", "ranking", "classes"]

_TRUTH_SETTINGS = ("task", "metric", "n_classes", "ordered")
_TRUTH_ARRAYS = ("y", "folds", "groups", "times")
_SETTINGS = ("target_column", "classes", "fold_scheme", "feature_columns", "text_columns", "conventions")


@dataclass(frozen=True, eq=False)
class Sample:
    """The shape of a submission file. The values in the host's own sample are never kept."""

    header: list[str]
    id_columns: list[str]  # its names for the test rows' id columns, or none
    content: Content
    columns: list[str]  # the prediction column, or one for each class in the layout's order
    order: Array | None = None  # the test row on each line, where that is not the test file's order


@dataclass(frozen=True, eq=False)
class Layout:
    truth: Truth
    target_column: str
    classes: list[str]  # in column order; the positive class of a binary task is last
    train_index: IdIndex
    test_index: IdIndex | None = None
    fold_scheme: str = "imported"
    sample: Sample | None = None
    feature_columns: list[str] = field(default_factory=list)  # of the training file
    text_columns: list[str] = field(default_factory=list)  # the features that are not numbers or times
    conventions: dict[str, Any] = field(default_factory=dict)  # how the host's files wrote dates and numbers

    @property
    def n_train(self) -> int:
        return len(self.train_index)

    @property
    def n_test(self) -> int:
        return 0 if self.test_index is None else len(self.test_index)

    @cached_property
    def metric(self) -> Metric:
        return get_metric(self.truth.metric)

    def id_columns(self, side: Side) -> list[str]:
        """Where there are no test rows, new rows are named as the training rows are."""
        return (self.train_index if side == "oof" or self.test_index is None else self.test_index).names

    def save(self, path: Path | str) -> None:
        """Write plain arrays and one JSON header, so that loading parses and unpickles nothing."""
        indexes = {"train_ids": self.train_index, "test_ids": self.test_index}
        indexes_kept = {key: index for key, index in indexes.items() if index is not None}
        header = {
            "version": VERSION,
            "truth": {name: getattr(self.truth, name) for name in _TRUTH_SETTINGS},
            "layout": {name: getattr(self, name) for name in _SETTINGS},
            "ids": {key: {"names": index.names, "numbered": index.numbered} for key, index in indexes_kept.items()},
            "sample": self.sample and {**vars(self.sample), "order": None},
        }
        arrays: dict[str, Any] = {
            **{name: getattr(self.truth, name) for name in _TRUTH_ARRAYS},
            **{key: _pack(index) for key, index in indexes_kept.items()},
            "header": np.frombuffer(json.dumps(header).encode(), np.uint8),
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
            if header["version"] == 1:
                _upgrade_first_version(header)
            indexes = {key: _unpack(arrays[key], **ids) for key, ids in header["ids"].items() if key in arrays}
            sample = header["sample"]
            return cls(
                truth=Truth(**header["truth"], **{name: arrays.get(name) for name in _TRUTH_ARRAYS}),
                train_index=indexes["train_ids"],
                test_index=indexes.get("test_ids"),
                sample=sample and Sample(**sample | {"order": arrays.get("sample_order")}),
                **header["layout"],
            )


def _upgrade_first_version(header: dict[str, Any]) -> None:
    """In version 1, the training and the test rows share one id column."""
    ids = {"names": [header["layout"].pop("id_column")], "numbered": False}
    header["ids"] = {"train_ids": ids, "test_ids": ids}
    if sample := header["sample"]:
        name = sample.pop("id_column")
        sample["id_columns"] = [] if name is None else [name]


def _pack(index: IdIndex) -> Array:
    return np.frombuffer(pa.record_batch(index.columns).serialize(), np.uint8)


def _unpack(packed: Array, names: list[str], numbered: bool) -> IdIndex:
    batch = pa.ipc.read_record_batch(pa.py_buffer(packed), pa.schema([(name, pa.string()) for name in names]))
    batch.validate(full=True)
    return IdIndex(dict(zip(names, batch.columns, strict=True)), numbered)
