"""Turning chosen columns into one canonical array, and checking that it suits the metric."""

from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc

from foldstack_stacking.checks import LARGEST, PRINTED_ROUNDING, check_predictions, row_sum_problems
from foldstack_stacking.problems import Choice, Problem
from foldstack_stacking.truth import Array

from . import cells
from .class_columns import Group
from .columns import Sheet, wrong_class_columns
from .labels import class_finder, class_positions, holds_labels
from .layout import Layout
from .rows import Wanted
from .tables import Table
from .wording import EXAMPLES, counted, examples, quoted, refuse_if

__all__ = ["LARGEST", "check_values", "number_problems", "read_groups", "read_numbers"]


def read_numbers(table: Table, name: str) -> Array:
    """A column that must hold numbers. Empty cells come back as NaN."""
    refuse_if(number_problems(table, name))
    return table.numbers(name).values


def number_problems(table: Table, name: str) -> list[Problem]:
    """What keeps a column from being read as numbers. Empty cells are for the caller to judge."""
    numbers, problems = table.numbers(name), []
    if numbers.ambiguous is not None:
        message = (
            f"In {table.name}, the comma in {quoted([numbers.ambiguous])} under {quoted([name])} could mark "
            "decimals or thousands. Save the numbers with a decimal point and no thousands separator."
        )
        choices = (Choice("Commas mark decimals", "decimal", ","), Choice("Commas mark thousands", "decimal", "."))
        problems.append(Problem("ambiguous_decimal", message, choices=choices))
    if len(numbers.wrong):
        shown = examples(pc.unique(table.text(name).take(numbers.wrong))[:EXAMPLES].to_pylist())
        message = (
            f"{table.name} has {counted(len(numbers.wrong), 'cell')} of text among the numbers under {quoted([name])}, "
            f"first in row {numbers.wrong[0] + 1:,}: {quoted(shown)}. Write each as a number, like the other cells."
        )
        problems.append(Problem("not_numbers", message, len(numbers.wrong), shown))
    return problems


def read_groups(sheet: Sheet, groups: Sequence[Group]) -> Array:
    """The groups' mean, in the competition's row order."""
    if len(groups) == 1:
        return sheet.alignment.arrange(_read_group(sheet, groups[0]))
    stacked = np.array([_read_group(sheet, group) for group in groups])
    present = ~np.isnan(stacked)
    with np.errstate(all="ignore"):
        # One column a fold, each filled on its own rows only.
        one_each = present.sum(axis=0).max() == 1
        mean = np.where(present.any(axis=0), np.nansum(stacked, axis=0), np.nan) if one_each else stacked.mean(axis=0)
    return sheet.alignment.arrange(mean)


def _read_group(sheet: Sheet, group: Group) -> Array:
    table, classes = sheet.table, sheet.layout.classes
    if len(group.columns) > 1:
        columns = [read_numbers(table, name) for name in group.columns]
        return _positive_of(sheet, *columns) if len(classes) == 2 else np.column_stack(columns)
    name = group.columns[0]
    labels = _as_labels(table, name, classes) if classes else None
    if labels is not None:
        one_hot = np.where(labels[:, None] < 0, np.nan, labels[:, None] == np.arange(len(classes)))
        return one_hot[:, 1] if len(classes) == 2 else one_hot
    if len(classes) <= 2:
        return read_numbers(table, name)
    if sheet.layout.metric.needs == "ranking" and not cells.looks_numeric(table.columns[name]):
        return _as_ranking(table, name, classes)
    raise wrong_class_columns(table.name, [name], classes)


def _positive_of(sheet: Sheet, negative: Array, positive: Array) -> Array:
    with np.errstate(all="ignore"):
        pair = np.column_stack([negative, positive])
        if (np.abs(negative + positive - 1) > PRINTED_ROUNDING).any() and sheet.layout.metric.needs == "scores":
            return positive - negative
    if not ((pair < 0) | (pair > 1)).any():  # logits and percentages get a message of their own
        wanted = sheet.alignment.wanted
        refuse_if(row_sum_problems(sheet.alignment.arrange(pair), sheet.table.name, wanted.noun, wanted.name_rows))
    return positive


def _as_labels(table: Table, name: str, classes: Sequence[str]) -> Array | None:
    """Each row's predicted class, or -1 where it is missing; None if the column holds something else."""
    column = table.columns[name]
    is_text = not cells.looks_numeric(column)
    if not holds_labels(column, classes):
        return None
    positions = class_positions(column, classes)
    if is_text or np.isnan(table.numbers(name).values[positions < 0]).all():
        return positions
    return None


def _as_ranking(table: Table, name: str, classes: Sequence[str]) -> Array:
    """Labels listed best first, as scores that fall with their place and sum to 1."""
    codes, distinct = cells.encode(table.columns[name])
    find = class_finder(classes)
    scores = np.zeros((len(distinct), len(classes)))
    for row, listed in zip(scores, distinct.to_pylist(), strict=True):
        ranked = list(dict.fromkeys(map(find, listed.split())))
        weights = 1 / np.arange(1, len(ranked) + 1)
        row[ranked] = weights / weights.sum()
        if not ranked or -1 in ranked:
            row[:] = np.nan
    return scores[codes]


def check_values(layout: Layout, values: Array, wanted: Wanted, file: str, folds_summed: int = 0) -> Array:
    return check_predictions(
        layout.truth,
        values,
        file,
        needed=wanted.needed,
        noun=wanted.noun,
        name_rows=wanted.name_rows,
        folds_summed=folds_summed,
    )
