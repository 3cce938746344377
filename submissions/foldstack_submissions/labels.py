"""Class labels: their order, and recognising them however a file spells them."""

import math
from collections import Counter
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
    """Whether a sample of the cells has labels in it, and nothing else but gaps and a few stray words."""
    find = class_finder(classes)
    probe = Counter(cells.as_text(cells.sample(column)).to_pylist())
    filled = {cell: count for cell, count in probe.items() if find(cell) >= 0 or cell.lower() not in cells.MISSING}
    strays = [cell for cell in filled if find(cell) < 0]
    are_few = 10 * sum(filled[cell] for cell in strays) < sum(filled.values())
    return are_few and all(as_number(cell) is None for cell in strays)


def coded_positions(codes: Array, first: int, classes: Sequence[str]) -> Array:
    """The class of each code, or -1. Codes count the sorted labels, as LabelEncoder's do from 0 and R's from 1."""
    position = {label: at for at, label in enumerate(classes)}
    known = np.isin(codes, first + np.arange(len(classes)))
    in_order = np.array([position[label] for label in sort_labels(classes)])
    return np.where(known, in_order[np.where(known, codes - first, 0).astype(np.intp)], -1)
