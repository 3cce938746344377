"""What a column's cells suggest about whether it identifies rows."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foldstack_stacking.truth import Array

from . import cells
from .names import is_id_name, is_index_name
from .tables import Table

_FOLD_NAME = r"(?i)^(fold|resample|repeat|bootstrap|slice|split)[ _.]?\d+([._ ]?rep\d+)?$"
_PREFIXED_NUMBER = r"^(?P<prefix>\D*)(?P<number>\d{1,15})$"
# A few ids may be repeated by mistake. Another table's id, such as the patient's, repeats far more.
_NEARLY_ALL = 0.9


def could_be_ids(table: Table, name: str) -> bool:
    probe = cells.sample(table.columns[name])
    fractions = _count_fractions(table, name)
    if is_index_name(name) or is_id_name(name):
        return 2 * fractions < len(probe)
    return not fractions and 2 * len(probe.unique()) > len(probe) + 1


def has_fractions(table: Table, name: str) -> bool:
    return _count_fractions(table, name) > 0


def _count_fractions(table: Table, name: str) -> int:
    values = cells.parse_numbers(cells.sample(table.columns[name]), table.decimal).values
    return int(np.count_nonzero(values[np.isfinite(values)] % 1))


def names_folds(table: Table, name: str) -> bool:
    """Whether the cells are names such as Fold1 or Fold01.Rep2, as caret and tidymodels write them."""
    probe = cells.sample(table.columns[name])
    return cells.is_text(probe) and bool(pc.all(pc.match_substring_regex(probe, _FOLD_NAME)).as_py())


def holds_codes(table: Table, name: str) -> bool:
    """Such as file names: text that is neither prose, a number nor a date."""
    column = cells.sample(table.columns[name])
    if not cells.is_text(column) or cells.looks_numeric(column):
        return False
    return not pc.any(pc.match_substring_regex(column, r"\s|^\d+[-/.]\d+[-/.]\d+")).as_py()


def is_unique(table: Table, names: Sequence[str]) -> bool:
    """Whether these columns together tell every row apart."""
    keys = pa.table({str(at): table.columns[name] for at, name in enumerate(names)})
    return bool(keys.group_by(keys.column_names).aggregate([]).num_rows == table.n_rows)


def is_nearly_unique(table: Table, name: str) -> bool:
    return bool(pc.count_distinct(table.columns[name]).as_py() >= _NEARLY_ALL * table.n_rows)


def is_row_counter(table: Table, name: str) -> bool:
    """Whether it is an index that pandas or R left in the file."""
    if not is_index_name(name) or not cells.looks_numeric(table.columns[name]):
        return False
    return numbers_in(table, name) is not None and is_unique(table, [name])


def numbers_in(table: Table, name: str) -> Array | None:
    """The column as integers, if its cells are all whole numbers, or numbers after one prefix, as `row_7` is."""
    if cells.looks_numeric(table.columns[name]):
        values = table.numbers(name).values
        return values.astype(np.int64) if np.all((values == np.rint(values)) & (np.abs(values) < 2**53)) else None
    parts = pc.extract_regex(table.text(name), _PREFIXED_NUMBER)
    if parts.null_count or pc.count_distinct(pc.struct_field(parts, "prefix")).as_py() != 1:
        return None
    return pc.struct_field(parts, "number").cast(pa.int64()).to_numpy()


def counts_up(numbers: Array | None) -> bool:
    return numbers is not None and bool((np.diff(numbers) == 1).all())
