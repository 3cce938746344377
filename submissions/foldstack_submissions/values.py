"""Turning chosen columns into one canonical array, and checking that it suits the metric."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from foldstack_stacking.checks import LARGEST, PRINTED_ROUNDING, check_predictions, row_sum_problems
from foldstack_stacking.problems import Choice, Problem, Refusal
from foldstack_stacking.truth import Array

from . import cells
from .choosing import wrong_class_columns
from .class_columns import Group
from .columns import Sheet
from .labels import class_finder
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


def read_groups(sheet: Sheet, groups: Sequence[Group]) -> tuple[Array, Wanted, list[Problem]]:
    """The groups' mean in the competition's row order, the rows that could be read, and why the others could not."""
    table, wanted = sheet.table, sheet.alignment.wanted
    numeric = [name for group in groups if _holds_numbers(sheet, group) for name in group.columns]
    faulty = [name for name in numeric if len(table.numbers(name).wrong) or table.numbers(name).ambiguous is not None]
    problems = [problem for name in faulty[:EXAMPLES] for problem in number_problems(table, name)]
    if any(problem.code == "ambiguous_decimal" for problem in problems):
        raise Refusal(problems)  # until that is settled, no value can be judged
    if faulty:
        readable = np.ones(table.n_rows, bool)
        readable[np.concatenate([table.numbers(name).wrong for name in faulty])] = False
        readable = sheet.alignment.arrange(readable, gap=True)
        wanted = replace(wanted, needed=readable if wanted.needed is None else readable & wanted.needed)
    return _mean(_read_group(sheet, group, problems) for group in groups), wanted, problems


def _mean(arrays: Iterator[Array]) -> Array:
    """A running sum, so that averaging many sets of class columns holds only two."""
    total = next(arrays)
    count, present = 1, None
    for values in arrays:
        if present is None:
            total, present = np.where(np.isnan(total), 0, total), (~np.isnan(total)).astype(np.int16)
        with np.errstate(all="ignore"):
            np.add(total, values, out=total, where=~np.isnan(values))
        present += ~np.isnan(values)
        count += 1
    if present is None:
        return total
    count = 1 if present.max() == 1 else count  # one column a fold, each filled on its own rows only
    return np.where(present == count, total / count, np.nan)


def _is_ranking(sheet: Sheet, group: Group) -> bool:
    is_text = len(group.columns) == 1 and not cells.looks_numeric(sheet.table.columns[group.name])
    return sheet.layout.metric.needs == "ranking" and is_text and not sheet.holds_classes(group)


def _holds_numbers(sheet: Sheet, group: Group) -> bool:
    return not sheet.holds_classes(group) and not _is_ranking(sheet, group)


def _read_group(sheet: Sheet, group: Group, problems: list[Problem]) -> Array:
    """In the competition's row order. Labels are put in order before they become a column for each class."""
    classes, arrange = sheet.layout.classes, sheet.alignment.arrange
    if _is_ranking(sheet, group):
        codes, distinct = cells.encode(sheet.table.columns[group.name])
        return _as_rankings([*distinct.to_pylist(), ""], classes)[arrange(codes, gap=len(distinct))]
    if not sheet.fits_task(group):
        raise wrong_class_columns(sheet, group.columns)
    if len(group.columns) == 2:
        return arrange(_positive_of(sheet, group, problems))
    values = arrange(sheet.grouper.values(group))
    return _one_hot(values, len(classes)) if len(classes) > 2 and values.ndim == 1 else values


def _one_hot(positions: Array, n_classes: int) -> Array:
    known = ~np.isnan(positions)
    one_hot = np.zeros((len(positions), n_classes))
    one_hot[known, positions[known].astype(np.intp)] = 1
    one_hot[~known] = np.nan
    return one_hot


def _positive_of(sheet: Sheet, group: Group, problems: list[Problem]) -> Array:
    negative, positive = (sheet.table.numbers(name).values for name in group.columns)
    with np.errstate(all="ignore"):
        pair = np.column_stack([negative, positive])
        if (np.abs(negative + positive - 1) > PRINTED_ROUNDING).any() and sheet.layout.metric.needs == "scores":
            return positive - negative
    if not ((pair < 0) | (pair > 1)).any():  # logits and percentages get a message of their own
        wanted = sheet.alignment.wanted
        problems += row_sum_problems(sheet.alignment.arrange(pair), sheet.table.name, wanted.noun, wanted.name_rows)
    return positive


def _as_rankings(rankings: Sequence[str], classes: Sequence[str]) -> Array:
    """Labels listed best first, as scores that fall with their place and sum to 1."""
    find = class_finder(classes)
    scores = np.zeros((len(rankings), len(classes)))
    for row, listed in zip(scores, rankings, strict=True):
        ranked = list(dict.fromkeys(map(find, listed.split())))
        weights = 1 / np.arange(1, len(ranked) + 1)
        row[ranked] = weights / weights.sum()
        if not ranked or -1 in ranked:
            row[:] = np.nan
    return scores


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
