"""Class labels: their order, and recognising them however a file spells them."""

import math
from collections.abc import Callable, Hashable, Iterable, Sequence

import numpy as np

from foldstack_stacking.truth import Array

from . import cells
from .cells import Column

_TRUTH_VALUES = {"true": 1.0, "false": 0.0}


def as_number(label: str) -> float | None:
    try:
        number = math.nan if "_" in label else float(label.replace(",", "."))
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def sort_labels(labels: Iterable[str]) -> list[str]:
    """As scikit-learn would order them: by value if all are numbers, else as text."""
    ordered = sorted(labels)
    numbers = {label: as_number(label) for label in ordered}
    return ordered if None in numbers.values() else sorted(ordered, key=lambda label: numbers[label] or 0)


def loose_label(label: str) -> Hashable:
    """The same for `1`, `01`, `1.0` and `TRUE`, and for `Yes` and `yes`."""
    number = as_number(label)
    return _TRUTH_VALUES.get(label.casefold(), label.casefold()) if number is None else number


def class_finder(classes: Sequence[str]) -> Callable[[str], int]:
    """A function that gives a label's position among `classes`, or -1."""
    exact = {label: position for position, label in enumerate(classes)}
    loose = {loose_label(label): position for label, position in exact.items()}
    if len(loose) < len(exact):
        loose = {}
    return lambda label: exact[label] if label in exact else loose.get(loose_label(label), -1)


def class_positions(column: Column, classes: Sequence[str]) -> Array:
    """Each cell's class, or -1."""
    codes, distinct = cells.encode(column)
    return np.array(list(map(class_finder(classes), distinct.to_pylist())), np.intp)[codes]


def holds_labels(column: Column, classes: Sequence[str]) -> bool:
    """Whether a sample of the cells has labels in it, and nothing else but gaps."""
    find = class_finder(classes)
    probe = set(cells.as_text(cells.sample(column)).to_pylist())
    others = {cell for cell in probe if find(cell) < 0}
    return others != probe and all(cell.lower() in cells.MISSING for cell in others)
