"""A file's own label column as evidence. It proves that the rows were matched rightly, or that they were not."""

from contextlib import suppress

import numpy as np

from foldstack_stacking.derived.finding import FEWEST_ROWS, centred_ranks, chance, cosine, rank_correlation
from foldstack_stacking.problems import Problem, Refusal
from foldstack_stacking.truth import Array

from .class_columns import Group
from .columns import Sheet, is_truth_name, kappa
from .layout import Layout
from .names import Side, plain
from .rows import ROW_OPTIONS, align, wanted_rows
from .tables import Table
from .wording import quoted

MOST_ROWS = 20_000  # enough to tell which of two labellings a weak model follows


def open_sheet(layout: Layout, table: Table, side: Side, prefer: str | None = None) -> Sheet:
    """Match the rows. Where an index could be ids or row numbers, the labels may tell."""
    wanted = wanted_rows(layout, side)
    try:
        sheet = Sheet(layout, side, table, align(table, wanted, prefer), prefer)
    except Refusal as refusal:
        offered = {
            choice.value for problem in refusal.problems for choice in problem.choices if choice.option == "rows"
        }
        proven = []
        for reading in offered & set(ROW_OPTIONS):
            with suppress(Refusal):
                sheet = Sheet(layout, side, table, align(table, wanted, reading), reading)
                proven += [sheet] * (is_proven(sheet) and not _is_sorted(sheet.y))
        if len(proven) != 1:
            raise
        return proven[0]
    if side == "oof" and not sheet.label_columns and len(sheet.y) >= FEWEST_ROWS:
        _refuse_if_refuted(sheet)
    return sheet


def is_proven(sheet: Sheet) -> bool:
    """Only the right labels give a column that equals them, or that is an exact function of them."""
    return bool(sheet.label_columns or sheet.set_aside) and len(sheet.y) >= FEWEST_ROWS


def _is_sorted(y: Array) -> bool:
    """Labels in a few long runs would also match rows that are shuffled within each run."""
    return int(np.count_nonzero(np.diff(y))) < FEWEST_ROWS / 2


def _refuse_if_refuted(sheet: Sheet) -> None:
    named = sheet.named_as_truth
    suspects = [*(sheet.group([name])[0] for name in named), *(g for g in sheet.candidates if len(g.all_columns) == 1)]
    if len(sheet.other_columns) < 2:
        return
    for suspect in suspects:
        labels = _as_labels(sheet, suspect)
        if labels is not None and _are_other_rows_labels(sheet, suspect, labels):
            raise Refusal([_wrong_order(sheet, suspect.name, np.count_nonzero(~np.isclose(labels, sheet.y)))])


def _wrong_order(sheet: Sheet, name: str, differing: int | np.intp) -> Problem:
    cure = (
        "The rows are in another order, such as fold by fold. Add the id column, or keep the training file's order."
        if sheet.alignment.by_position
        else "The ids do not belong to the lines that they are on. Take them from the rows that were predicted."
    )
    message = (
        f"{quoted([name])} in {sheet.table.name} holds labels, but {differing:,} of {len(sheet.y):,} differ from the "
        f"training labels when the rows are {sheet.alignment.describe()}. {cure}"
    )
    return Problem("wrong_row_order", message, int(differing))


def _as_labels(sheet: Sheet, group: Group) -> Array | None:
    """The column in the terms of `y`, if it could be labels. Numbers for text labels are taken as sorted codes."""
    if sheet.layout.classes and not sheet.holds_classes(group):
        firsts = sheet.grouper.first_codes(group.name)
        if len(sheet.layout.classes) == 2 and np.isin(sheet.grouper.probe(group.name), (0, 1)).all():
            firsts = [0]
        if not firsts:
            return None
        group = Group(group.name, group.columns, first_code=firsts[0])
    labels = sheet.scored_values(group)
    return None if np.isnan(labels).any() else labels.astype(sheet.y.dtype)


def _are_other_rows_labels(sheet: Sheet, suspect: Group, labels: Array) -> bool:
    """Predicted labels can look like misplaced true ones, so the less its name says, the more the values must."""
    y, luck = sheet.y, chance(len(sheet.y))
    same_labels = np.isclose(labels.mean(), y.mean()) and np.allclose(np.sort(labels), np.sort(y), rtol=1e-6)
    if np.allclose(labels, y, rtol=1e-6) or not (same_labels or is_truth_name(suspect.name)):
        return False
    agreement = kappa(labels, y) if sheet.layout.classes else rank_correlation(labels, y)
    others = [group for group in sheet.candidates if group.columns != suspect.columns]
    if not others:
        return False
    follows_these, follows_y = (max(_skill(sheet, group, one) for group in others) for one in (labels, y))
    if is_truth_name(suspect.name):
        # Labels that were cleaned, or put on another scale, still agree with the competition's.
        return (same_labels or agreement < 0.5) and follows_these > follows_y - luck / 2
    if follows_these <= follows_y:
        return False
    if agreement < luck / 2 and not any(map(sheet.holds_classes, others)):
        return True
    might_be_labels = plain(suspect.name) in (plain(sheet.layout.target_column), "y", "target", "label")
    return might_be_labels and follows_these > follows_y + luck / 2 and not _is_made_from(sheet, labels, others)


def _is_made_from(sheet: Sheet, labels: Array, others: list[Group]) -> bool:
    """Whether the labels are a model's own decisions, by any threshold or monotone map, or may be a like model's."""
    for values in map(sheet.scored_values, others):
        decided = values.argmax(axis=1) if values.ndim == 2 else values
        if (np.diff(labels[np.lexsort((labels, decided))]) >= 0).all():
            return True
    return any(map(sheet.holds_classes, others))


def _skill(sheet: Sheet, group: Group, labels: Array) -> float:
    """The correlation of a prediction with some labels."""
    every = slice(None, None, len(labels) // MOST_ROWS + 1)
    values, labels = np.nan_to_num(sheet.scored_values(group)[every]), labels[every]
    if sheet.layout.truth.task != "multiclass":
        return cosine(centred_ranks(values), centred_ranks(labels))
    if values.ndim == 1:
        return kappa(values, labels) if sheet.holds_classes(group) else 0
    one_hot = labels[:, None] == np.arange(values.shape[1])
    return cosine((values - values.mean(axis=0)).ravel(), (one_hot - one_hot.mean(axis=0)).ravel())
