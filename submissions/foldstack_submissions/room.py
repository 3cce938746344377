"""Refusing, before any file is opened, what could not be read in the memory that there is."""

from collections.abc import Iterable

from foldstack_stacking.memory import memory_limit
from foldstack_stacking.problems import Refusal

from .layout import Layout
from .limits import SCORING_BYTES_PER_VALUE, values_per_row
from .tables import Source

KEPT_BYTES_PER_VALUE = 8


def require_room(layout: Layout, sources: Iterable[Source] = (), models: int = 1) -> None:
    """One column of labels becomes a value for every class, so a small file can need a great deal.

    The `sources` are held while they are read. All `models` but the one being read are held as finished arrays.
    """
    rows, width = layout.n_train + layout.n_test, values_per_row(len(layout.classes))
    per_value = SCORING_BYTES_PER_VALUE + KEPT_BYTES_PER_VALUE * (models - 1)
    files = sum(source.path.stat().st_size for source in set(sources))
    needed, memory = rows * width * per_value + files, memory_limit()
    if needed > memory:
        what = "these predictions" if models == 1 else f"{models:,} models"
        message = (
            f"Reading {what}, of {rows:,} training and test rows and {width:,} columns, needs {needed / 2**30:.1f} GiB "
            f"of memory, and there are {memory / 2**30:.1f} GiB here. Add memory, or use fewer models, rows or classes."
        )
        raise Refusal.of("too_large_for_memory", message)
