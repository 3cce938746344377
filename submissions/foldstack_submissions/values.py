"""Turning chosen columns into one canonical array, and checking that it suits the metric."""

from collections.abc import Sequence

import numpy as np

from foldstack_stacking.problems import Choice, Problem, Refusal
from foldstack_stacking.truth import Array

from . import cells
from .class_columns import Group
from .columns import Sheet, wrong_class_columns
from .labels import class_finder, class_positions, holds_labels
from .layout import Layout
from .rows import Wanted
from .tables import Table
from .wording import EXAMPLES, counted, examples, quoted

LARGEST = 1e30  # past this a value is an overflow, and its square fits no float32
ROUNDING = 1e-5  # what float32 arithmetic leaves
PRINTED_ROUNDING = 0.05  # what a few printed decimals leave in a row's sum


def read_numbers(table: Table, name: str) -> Array:
    """A column that must hold numbers. Empty cells come back as NaN."""
    numbers = table.numbers(name)
    if numbers.ambiguous is not None:
        message = (
            f"In {table.name}, the comma in {quoted([numbers.ambiguous])} under {quoted([name])} could mark "
            "decimals or thousands. Save the numbers with a decimal point and no thousands separator."
        )
        choices = (Choice("Commas mark decimals", "decimal", ","), Choice("Commas mark thousands", "decimal", "."))
        raise Refusal([Problem("ambiguous_decimal", message, choices=choices)])
    if len(numbers.wrong):
        shown = examples(table.text(name).take(numbers.wrong[:EXAMPLES]).to_pylist())
        message = (
            f"{table.name} has {counted(len(numbers.wrong), 'cell')} of text under {quoted([name])}, first in row "
            f"{numbers.wrong[0] + 1:,}: {quoted(shown)}. Put a number in every cell."
        )
        raise Refusal([Problem("not_numbers", message, len(numbers.wrong), shown)])
    return numbers.values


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
        _summing_to_one(sheet.alignment.arrange(pair), sheet.alignment.wanted, sheet.table.name)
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
    """The values, ready to store, or a refusal. `folds_summed` is set where a sum over folds is a likely slip."""
    if wanted.needed is not None:
        values = np.where(wanted.needed.reshape(-1, *[1] * (values.ndim - 1)), values, np.nan)
    judged = values if wanted.needed is None else values[wanted.needed]
    low, high = judged.min(), judged.max()
    if not -LARGEST < low <= high < LARGEST:
        raise _not_finite(values, wanted, file)
    needs = layout.metric.needs
    if needs != "probabilities" and (needs, layout.truth.task) != ("labels", "binary"):
        return values
    if low < -ROUNDING or high > 1 + ROUNDING:
        raise _not_probabilities(layout, judged, file, folds_summed)
    if needs == "probabilities" and all(np.isin(part, (0, 1)).all() for part in (judged[:100], judged)):
        message = (
            f"{file} holds hard labels, and {layout.metric.label} needs probabilities. "
            "Send the output of predict_proba, not of predict."
        )
        raise Refusal.of("hard_labels", message)
    values = values.clip(0, 1) if low < 0 or high > 1 else values
    return values if values.ndim == 1 else _summing_to_one(values, wanted, file)


def _not_finite(values: Array, wanted: Wanted, file: str) -> Refusal:
    bad = ~(np.abs(values) < LARGEST).reshape(len(values), -1).all(axis=1)
    rows = np.flatnonzero(bad if wanted.needed is None else bad & wanted.needed)
    shown = wanted.name_rows(rows)
    message = (
        f"{file} has an empty, NaN, infinite or unknown prediction for {counted(len(rows), wanted.noun)} "
        f"(ids: {quoted(shown)}). Predict every row: nothing is filled in for you."
    )
    return Refusal([Problem("not_finite", message, len(rows), shown)])


def _not_probabilities(layout: Layout, values: Array, file: str, folds_summed: int) -> Refusal:
    low, high = values.min(), values.max()
    fact = f"{file} has values from {low:.4g} to {high:.4g}, and {layout.metric.label} needs probabilities from 0 to 1."
    if low >= 0 and 1.5 < high <= folds_summed + ROUNDING:
        return Refusal.of("summed_over_folds", f"{fact} They look summed over the folds. Divide by their number.")
    if low >= 0 and 10 < high <= 100 + ROUNDING:
        return Refusal.of("percentages", f"{fact} They look like percentages. Divide by 100.")
    if low > -0.5 and high < 1.5:
        return Refusal.of("out_of_range", f"{fact} They look like a regression's output. Clip or calibrate them.")
    link = "a softmax" if values.ndim > 1 else "a sigmoid"
    cure = "log probabilities. Apply exp" if high <= 0 else f"logits or raw scores. Apply {link}, or use predict_proba"
    return Refusal.of("logits", f"{fact} They look like {cure}.")


def _summing_to_one(values: Array, wanted: Wanted, file: str) -> Array:
    sums = values @ np.ones(values.shape[1])
    rows = np.flatnonzero(np.abs(sums - 1) > PRINTED_ROUNDING)
    if len(rows):
        shown = wanted.name_rows(rows)
        message = (
            f"In {file}, the probabilities of {counted(len(rows), wanted.noun)} sum to about "
            f"{np.median(sums[rows]):.3g}, not 1 (ids: {quoted(shown)}). They were probably divided by the wrong "
            "number of folds or repeats, or a class is missing. Divide each row by its sum."
        )
        raise Refusal([Problem("row_sums", message, len(rows), shown)])
    # Left as they are, rows that sum to 1.04 would buy a better log loss.
    return values / sums[:, None] if (np.abs(sums - 1) > ROUNDING).any() else values
