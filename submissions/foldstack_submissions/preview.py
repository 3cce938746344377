"""A first look at a training file, and the settings that it suggests."""

from typing import Any

import numpy as np
import pyarrow.compute as pc

from foldstack_stacking.metrics import DEFAULT_METRIC
from foldstack_stacking.truth import Task

from . import cells
from .dataset import Setup, default_scheme, find_id
from .names import is_fold_name, is_index_name, plain
from .tables import Source, Table, read_table
from .wording import shorten

SHOWN_ROWS = 8
SHOWN_COLUMNS = 60
MOST_NUMERIC_CLASSES = 20
TARGET_NAMES = ("target", "label", "class", "y", "outcome", "response")


def preview(train: Source, test: Source | None = None) -> dict[str, Any]:
    """`columns` (name, kind, distinct, missing), the first `rows` as text, `n_rows`, and a `proposal`."""
    table = read_table(train)
    test_table = read_table(test) if test else None
    target = _likely_target(table, test_table)
    task = _likely_task(table, target)
    setup = Setup(task, DEFAULT_METRIC[task], target)
    has_folds = any(plain(name) in ("fold", "kfold") for name in table.columns)
    shown = [cells.as_text(column[:SHOWN_ROWS]).to_pylist() for column in list(table.columns.values())[:SHOWN_COLUMNS]]
    return {
        "n_rows": table.n_rows,
        "columns": [_summary(table, name) for name in table.columns],
        "rows": [list(map(shorten, row)) for row in zip(*shown, strict=True)],
        "proposal": {
            "id_column": find_id(table, test_table, setup),
            "target_column": target,
            "task": task,
            "metric": setup.metric,
            "fold_scheme": None if has_folds else default_scheme(setup),
        },
    }


def _summary(table: Table, name: str) -> dict[str, Any]:
    text = table.text(name)
    return {
        "name": name,
        "kind": "number" if cells.looks_numeric(table.columns[name]) else "text",
        "distinct": pc.count_distinct(text).as_py(),
        "missing": pc.sum(cells.is_missing(text)).as_py(),
        "task": _likely_task(table, name),
    }


def _likely_target(train: Table, test: Table | None) -> str:
    columns = [name for name in train.columns if not is_fold_name(name) and not is_index_name(name)]
    columns = [name for name in columns if test and not test.find(name)] or columns or list(train.columns)
    return next((name for wanted in TARGET_NAMES for name in columns if plain(name) == wanted), columns[-1])


def _likely_task(table: Table, name: str) -> Task:
    probe = cells.sample(table.columns[name], 20_000)
    distinct = cells.encode(probe)[1]
    if len(distinct) == 2:
        return "binary"
    if not cells.looks_numeric(probe):
        return "multiclass"
    values = cells.parse_numbers(distinct, table.decimal).values
    return "multiclass" if len(values) <= MOST_NUMERIC_CLASSES and np.all(values == np.rint(values)) else "regression"
