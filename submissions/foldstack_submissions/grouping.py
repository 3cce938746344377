"""Gathering a file's columns into groups, each of which could be one model's prediction."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow.compute as pc

from foldstack_stacking.truth import Array

from . import cells
from .class_columns import Group, class_groups, in_sorted_order
from .labels import class_positions, coded_positions, holds_labels
from .tables import Table

PROBE_ROWS = 300


@dataclass(eq=False)
class Grouper:
    """What can be told from a table and the classes, without the true labels."""

    table: Table
    classes: Sequence[str]
    _probes: dict[str, Array] = field(default_factory=dict)

    def named_sets(self, names: Sequence[str]) -> list[Group]:
        named = self.classes and self.table.has_header and len(names) > 1
        return class_groups(names, self.classes, self.sums_to_one) if named else []

    def group(self, names: Sequence[str], leftover: bool = False) -> list[Group]:
        """`leftover` names lie beside a set of class columns, and make an unnamed set only by summing to one."""
        sets = [group for group in self.named_sets(names) if self._is_one_model(group)]
        if not sets:
            unnamed = self._unnamed_sets([name for name in names if cells.looks_numeric(self.table.columns[name])])
            sets = [group for group in unnamed if not leftover or self.sums_to_one(group)]
        taken = {name for group in sets for name in group.columns}
        return sets + [Group(name, (name,)) for name in names if name not in taken]

    def _unnamed_sets(self, names: Sequence[str]) -> list[Group]:
        """One model's class columns, or those of several models side by side, as vecstack returns them."""
        width = len(self.classes)
        if not width or len(names) % width or any(map(self.is_empty, names)):
            return []
        if len(names) == width:
            return list(filter(self._is_one_model, [in_sorted_order("model", names, self.classes)]))
        blocks = [
            in_sorted_order(f"model {start // width + 1}", names[start : start + width], self.classes)
            for start in range(0, len(names), width)
        ]
        return blocks if all(map(self.sums_to_one, blocks)) else []

    def _is_one_model(self, group: Group) -> bool:
        """Columns such as `pred_1, pred_2` are classes only if they behave like classes."""
        if self.sums_to_one(group):
            return True
        if len(self.classes) == 2:
            sums = self._row_sums(group)
            is_constant = len(sums) > 1 and np.ptp(sums) < 0.01 * abs(sums.mean())
            return is_constant or (group.by_label and not any(label.isdecimal() for label in self.classes))
        if group.by_label and not any(label.isdecimal() for label in self.classes):
            return True
        if len(set(map(self.has_fractions, group.columns))) > 1 and not group.by_label:
            return False  # such as a label, a confidence and a flag
        return not all(holds_labels(self.table.columns[n], self.classes) or self.first_codes(n) for n in group.columns)

    def _row_sums(self, group: Group) -> Array:
        sums = np.sum([self.probe(name).clip(-1e9, 1e9) for name in group.columns], axis=0)
        return sums[~np.isnan(sums)]

    def sums_to_one(self, group: Group) -> bool:
        sums = self._row_sums(group)
        return bool(len(sums) and np.all(np.abs(sums - 1) < 0.02))

    def probe(self, name: str) -> Array:
        if name not in self._probes:
            probe = cells.sample(self.table.columns[name], PROBE_ROWS)
            self._probes[name] = cells.parse_numbers(probe, self.table.decimal).values
        return self._probes[name]

    def has_fractions(self, name: str) -> bool:
        def has_any(values: Array) -> bool:
            return bool((values[np.isfinite(values)] % 1).any())

        is_numeric = cells.looks_numeric(self.table.columns[name])
        return is_numeric and (has_any(self.probe(name)) or has_any(self.table.numbers(name).values))

    def is_empty(self, name: str) -> bool:
        column = self.table.columns[name]
        return bool(np.isnan(self.probe(name)).all() and pc.all(cells.is_missing(cells.as_text(column))).as_py())

    def is_constant(self, name: str) -> bool:
        return len(np.unique(self.probe(name))) == 1 and len(self.table.columns[name].unique()) == 1

    def first_codes(self, name: str) -> list[int]:
        """Whether the column could hold class codes that count from 0, from 1, or from either."""
        if not self.classes or not cells.looks_numeric(self.table.columns[name]) or self.has_fractions(name):
            return []
        codes = self.table.numbers(name).values
        codes = codes[~np.isnan(codes)]
        fits = [
            first for first in (0, 1) if len(codes) and first <= codes.min() <= codes.max() < first + len(self.classes)
        ]
        # Of two classes, 0 and 1 are read as they stand: as the positive class's probability.
        return [] if len(self.classes) == 2 and 0 in fits else fits

    def predicted_classes(self, group: Group) -> Array | None:
        """Each line's class, or -1 where it is missing; None if the group is not one column of labels or codes."""
        name = group.columns[0]
        column = self.table.columns[name]
        if group.first_code is not None:
            return coded_positions(self.table.numbers(name).values, group.first_code, self.classes)
        if len(group.all_columns) > 1 or not self.classes or not holds_labels(column, self.classes):
            return None
        positions = class_positions(column, self.classes)
        is_text = not cells.looks_numeric(column)
        return positions if is_text or np.isnan(self.table.numbers(name).values[positions < 0]).all() else None

    def named_classes(self, name: str) -> Array:
        """Which of two classes each line's score is for, or -1: by label, or by a code such as 1 or LABEL_1."""
        column = self.table.columns[name]
        if holds_labels(column, self.classes):
            return class_positions(column, self.classes)
        codes = class_positions(pc.replace_substring(cells.as_text(column), "LABEL_", ""), ["0", "1"])
        return coded_positions(codes, 0, self.classes)

    def names_classes(self, name: str) -> bool:
        if holds_labels(self.table.columns[name], self.classes):
            return True
        return len(cells.sample(self.table.columns[name]).unique()) <= 2 and self.named_classes(name).min() >= 0

    def values(self, group: Group) -> Array:
        """Unchecked and in the file's order: predicted classes, numbers, or a column for each of several classes."""
        if (positions := self.predicted_classes(group)) is not None:
            return np.where(positions < 0, np.nan, positions)
        if len(group.columns) > 2:
            return np.column_stack([self.table.numbers(name).values for name in group.columns])
        numbers = self.table.numbers(group.columns[-1]).values
        if group.label is None:
            return numbers
        positions = self.named_classes(group.label)
        return np.select([positions == 1, positions == 0], [numbers, 1 - numbers], np.nan)

    def is_decision_of(self, positions: Array, other: Group) -> bool:
        """Whether these classes are the likeliest by another group. Ties may go either way."""
        if not self.has_fractions(other.columns[0]) or (len(other.columns) == 1 and len(self.classes) > 2):
            return False
        lines = np.flatnonzero(positions >= 0)
        values, positions = self.values(other)[lines], positions[lines]
        if values.ndim == 1:
            return bool(np.where(positions == 1, values >= 0.5, values <= 0.5).all())
        return bool((values[np.arange(len(lines)), positions] == values.max(axis=1)).all())

    def with_label(self, score: Group, label: str) -> Group | None:
        """The group that two columns make if one is the probability of the class that the other names.

        The positive class's probability then parts the labels at one threshold, and the score itself does not.
        """
        if len(self.classes) != 2 or len(score.columns) > 1 or not self.has_fractions(score.columns[0]):
            return None
        joined = replace(score, label=label)
        positions = self.named_classes(label)
        as_given, as_positive = self.values(score), self.values(joined)
        is_confidence = np.nanmedian(as_given) >= 0.5 and np.nanmin(as_given) >= 0 and np.nanmax(as_given) <= 1
        if not is_confidence or not (positions == 0).any() or not _parts(as_positive, positions):
            return None
        return None if self.is_decision_of(positions, score) or _parts_two(as_given, positions) else joined


def _parts(values: Array, positions: Array) -> bool:
    """Whether no line of the negative class has a higher value than a line of the positive class."""
    negative, positive = (values[(positions == at) & ~np.isnan(values)] for at in (0, 1))
    return bool(negative.max(initial=-np.inf) <= positive.min(initial=np.inf) + 1e-9)


def _parts_two(values: Array, positions: Array) -> bool:
    return bool((positions == 1).any()) and _parts(values, positions)
