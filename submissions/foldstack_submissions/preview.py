"""A first look at a training file, and the settings that it suggests."""

from typing import Any

import pyarrow.compute as pc

from foldstack_stacking.metrics import DEFAULT_METRIC
from foldstack_stacking.problems import Problem

from . import cells
from .dataset import Setup, default_scheme
from .host_files import read_files
from .identity import find_train_id
from .names import plain
from .tables import Source, Table
from .targets import likely_target, likely_task, propose_target
from .wording import collecting, join_names, shorten

SHOWN_ROWS = 8
SHOWN_COLUMNS = 60


def preview(train: Source, test: Source | None = None) -> dict[str, Any]:
    """`columns` (name, kind, distinct, missing), the first `rows` as text, `n_rows`, `id_columns` and a `proposal`.

    `problems` are those of a file with several targets.
    """
    files = read_files(train, test)
    table, target = files.train, likely_target(files)
    task = likely_task(table, target)
    setup = Setup(task, DEFAULT_METRIC[task], target)
    problems: list[Problem] = []
    with collecting(problems):
        propose_target(files)
    id_columns = find_train_id(files, (), target)
    has_folds = any(plain(name) in ("fold", "kfold") for name in table.columns)
    shown = [cells.as_text(column[:SHOWN_ROWS]).to_pylist() for column in list(table.columns.values())[:SHOWN_COLUMNS]]
    return {
        "n_rows": table.n_rows,
        "columns": [_summary(table, name) for name in table.columns],
        "rows": [list(map(shorten, row)) for row in zip(*shown, strict=True)],
        "id_columns": id_columns,
        "problems": problems,
        "proposal": {
            "id_column": join_names(id_columns) or None,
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
        "task": likely_task(table, name),
    }
