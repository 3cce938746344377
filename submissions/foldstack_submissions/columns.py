"""Telling a file's predictions from its other columns: ids, folds, features, the label and what was made from it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from foldstack_stacking.derived import Derived, find_doubts, find_errors, find_from_label
from foldstack_stacking.truth import Array

from . import cells
from .class_columns import Group
from .file_names import model_key
from .grouping import PROBE_ROWS, Grouper
from .id_columns import names_folds
from .labels import class_finder, holds_labels
from .layout import Layout
from .names import Side, is_fold_name, plain, words
from .rows import Alignment, key_columns
from .tables import Table
from .tools import PYCARET, PYCARET_2, Tool, tool_of

_TRUTH_NAME = re.compile(r"(y|labels?|target|class)?(true|truth|actuals?|obs|observed|groundtruth)(y|labels?|class)?")
_FOLD_NUMBER = re.compile(r"(^|_)k?fold_\d+")


@dataclass(eq=False)
class Sheet:
    """A prediction file whose rows have been matched to the competition's."""

    layout: Layout
    side: Side
    table: Table
    alignment: Alignment
    rows_option: str | None = None  # as it was given, or as the labels settled it

    @cached_property
    def grouper(self) -> Grouper:
        return Grouper(self.table, self.layout.classes)

    @cached_property
    def tool(self) -> Tool | None:
        return tool_of(self.table.columns)

    @cached_property
    def key_columns(self) -> list[str]:
        return key_columns(self.table, self.alignment)

    @cached_property
    def _named_as_folds(self) -> list[str]:
        """Unless they hold a prediction each, as `fold_0` to `fold_4` may."""

        def is_named(name: str) -> bool:
            by_tool = self.tool and re.fullmatch(self.tool.folds, name)
            return bool(is_fold_name(name) or by_tool or names_folds(self.table, name))

        others = [name for name in self.table.columns if name not in self.key_columns]
        return [name for name in others if is_named(name) and not self.grouper.has_fractions(name)]

    @cached_property
    def fold_columns(self) -> list[str]:
        """An empty one declares nothing, and a constant one beside another names the repeat."""
        filled = [name for name in self._named_as_folds if not self.grouper.is_empty(name)]
        return [name for name in filled if not self.grouper.is_constant(name)] or filled

    @cached_property
    def other_columns(self) -> list[str]:
        """Those that place no row."""
        known = {*self.key_columns, *self._named_as_folds}
        return [name for name in self.table.columns if name not in known]

    @cached_property
    def scored_lines(self) -> Array | slice:
        scored = self.layout.truth.scored
        return slice(None) if scored.all() else np.flatnonzero(self.alignment.of_lines(scored))

    @cached_property
    def y(self) -> Array:
        """The label of each scored line of an out-of-fold file."""
        return self.alignment.of_lines(self.layout.truth.y)[self.scored_lines]

    def scored_values(self, group: Group) -> Array:
        return self.grouper.values(group)[self.scored_lines]

    @cached_property
    def label_columns(self) -> list[str]:
        return [name for name in self.other_columns if self.side == "oof" and self._is_true_label(name)]

    @cached_property
    def named_as_truth(self) -> list[str]:
        """`True` beside `False` is the column of a class."""
        named = [name for name in self.other_columns if is_truth_name(name)]
        sets = self.grouper.named_sets(self.other_columns) if named else []
        return [name for name in named if not any(name in group.columns for group in sets)]

    @cached_property
    def candidates(self) -> list[Group]:
        """What could be a prediction, before its values are compared with the label."""
        usable = [name for name in self.other_columns if name not in self.label_columns and self._could_predict(name)]
        # A prediction may be named like a target called `observed`. A setting beside it does not take its place.
        others = [name for name in usable if name not in self.named_as_truth]
        if not all(self.grouper.is_constant(name) and self.table.find(self.layout.target_column) for name in others):
            usable = others
        features = self._features_among(usable)
        # A set of class columns may share some names with features, as R's X0 and X1 do.
        sets = [group for group in self.grouper.named_sets(usable) if self.grouper.sums_to_one(group)]
        taken = {name for group in sets for name in group.columns}
        rest = [name for name in usable if name not in features and name not in taken]
        if not sets and not rest and len(usable) <= max(1, self.layout.truth.n_classes):
            rest = usable
        return self._with_labels([*sets, *self.group(rest, leftover=bool(sets))])

    @cached_property
    def derived(self) -> dict[Group, Derived]:
        """The candidates that were, or may have been, computed from the label."""
        if self.side == "test":
            return {}
        task, groups = self.layout.truth.task, {group.title: group for group in self.candidates}
        values = {name: self.scored_values(group) for name, group in groups.items()}
        found = {name: one for name in groups if (one := find_from_label(task, self.y, values[name]))}
        certain = {name for name, one in found.items() if one.certain}
        found |= find_errors(task, self.y, {name: one for name, one in values.items() if name not in certain})
        return {groups[name]: one for name, one in found.items()}

    @cached_property
    def set_aside(self) -> dict[Group, Derived]:
        return {group: found for group, found in self.derived.items() if found.certain}

    @cached_property
    def groups(self) -> list[Group]:
        """Every model that the file might hold."""
        groups = [group for group in self.candidates if group not in self.set_aside]
        groups = [group for group in groups if not self._is_decision_of_another(group, groups)]
        return [group for group in groups if self.fits_task(group)] or groups

    @cached_property
    def doubts(self) -> dict[Group, Derived]:
        """The groups of an out-of-fold file that may be no model."""
        groups = {group.title: group for group in self.groups}
        values = {name: self.scored_values(group) for name, group in groups.items()}
        found = {groups[name]: one for name, one in find_doubts(self.layout.truth.task, self.y, values).items()}
        for name, group in groups.items():
            is_named = len(groups) > 1 and plain(name) == plain(self.layout.target_column)
            if is_named and values[name].ndim == 1 and np.isclose(values[name], self.y).mean() > 0.9:
                found[group] = Derived("the true labels, with a few changed", certain=False)
        return found | {group: one for group, one in self.derived.items() if not one.certain}

    def group(self, names: Sequence[str], leftover: bool = False) -> list[Group]:
        return list(map(self._with_codes, self.grouper.group(names, leftover)))

    def fits_task(self, group: Group) -> bool:
        """Of several classes, one column of plain numbers says nothing."""
        if len(self.layout.classes) <= 2 or len(group.columns) > 1:
            return True
        return not cells.looks_numeric(self.table.columns[group.name]) or self.holds_classes(group)

    def holds_classes(self, group: Group) -> bool:
        return self.grouper.predicted_classes(group) is not None

    def twins_of(self, other: Group) -> list[Group]:
        """The same model in this file: one group, or one from each fold's fit, to be averaged."""
        key = model_key(other.name)
        if same := self._by_key.get(key):
            same = [group for group in same if group.name == other.name] or same
            return same if len(same) == 1 else []
        folds = self.layout.truth.folds
        numbered = [group for group in self._by_stem.get(key, []) if self.table.has_header]
        as_many_as_folds = len(numbered) in (folds.max() + 1, (folds.max() + 1) * folds.shape[1])
        return numbered if are_fold_fits(numbered) or as_many_as_folds else []

    @cached_property
    def _by_stem(self) -> dict[str, list[Group]]:
        stems: dict[str, list[Group]] = {}
        for group in self.groups:
            stems.setdefault(model_stem(group.name), []).append(group)
        return stems

    @cached_property
    def _by_key(self) -> dict[str, list[Group]]:
        keyed: dict[str, list[Group]] = {}
        for group in self.groups:
            keyed.setdefault(model_key(group.name), []).append(group)
        return keyed

    def _features_among(self, names: Sequence[str]) -> set[str]:
        """A lone column named like a feature may be a prediction, unless it holds whole numbers."""
        known = set(map(plain, self.layout.feature_columns)) if self.table.has_header else set()
        is_whole_frame = 2 * len(known & set(map(plain, self.table.columns))) > len(known)
        return {n for n in names if plain(n) in known and (is_whole_frame or not self.grouper.has_fractions(n))}

    def _with_codes(self, group: Group) -> Group:
        """Whole numbers that are not the labels are class codes, if they then predict better than chance."""
        if len(group.columns) > 1 or not (firsts := self.grouper.first_codes(group.name)) or self.holds_classes(group):
            return group
        readings = [replace(group, first_code=first) for first in firsts]
        if self.side == "test":
            return readings[0] if len(readings) == 1 else group
        best = max(readings, key=lambda reading: kappa(self.scored_values(reading), self.y))
        return best if kappa(self.scored_values(best), self.y) > 0 else group

    def _with_labels(self, groups: list[Group]) -> list[Group]:
        """Join each score that belongs to a predicted label, as PyCaret's does, with that label."""
        if len(self.layout.classes) != 2:
            return groups
        not_labels = {*self.label_columns, *self.named_as_truth, *self._features_among(self.other_columns)}
        not_labels |= {name for group in groups if len(group.columns) > 1 for name in group.columns}
        labels = [name for name in self.other_columns if name not in not_labels and self.grouper.names_classes(name)]
        by_pycaret = self.tool in (PYCARET, PYCARET_2)
        if by_pycaret:  # its label may be right on every row
            labels = [name for name in ("prediction_label", "Label") if name in self.table.columns]
            labels = [name for name in labels if self.grouper.names_classes(name)]
        if not labels:
            return groups
        joined = [self._with_label(group, labels, by_pycaret) for group in groups]
        used = {group.label for group in joined}
        return [group for group in joined if len(group.all_columns) > 1 or group.name not in used]

    def _with_label(self, score: Group, labels: Sequence[str], by_pycaret: bool) -> Group:
        names = list(self.table.columns)

        def kinship(label: str) -> tuple[int, int]:
            distance = abs(names.index(label) - names.index(score.columns[0]))
            return len(set(words(label)) & set(words(score.name))), -distance

        joined = self.grouper.with_label(score, max(labels, key=kinship))
        if joined is None or (by_pycaret and score.name in ("prediction_score", "Score")):
            return joined or score
        if self.side == "test":  # the out-of-fold file settles it
            return score
        with_label, alone = (np.nanmean((self.scored_values(group) - self.y) ** 2) for group in (joined, score))
        return joined if with_label < alone and np.nanmin(self.scored_values(score)) >= 0.5 else score

    def _is_decision_of_another(self, group: Group, groups: Sequence[Group]) -> bool:
        """A predicted label beside the probabilities that gave it is no second model."""
        positions = self.grouper.predicted_classes(group) if len(groups) > 1 else None
        return positions is not None and any(self.grouper.is_decision_of(positions, other) for other in groups)

    def _could_predict(self, name: str) -> bool:
        column, classes = self.table.columns[name], self.layout.classes
        if cells.looks_numeric(column):
            return True
        first = cells.as_text(column[:1])[0].as_py().split(" ")[0]
        is_ranking = self.layout.metric.needs == "ranking" and class_finder(classes)(first) >= 0
        return bool(classes) and (is_ranking or holds_labels(column, classes))

    def _is_true_label(self, name: str) -> bool:
        """By its values: the target itself or, for classes, any renaming of it. It may have gaps."""
        truth, column = self.layout.truth, self.table.columns[name]
        rows = self.alignment.rows
        for size in (PROBE_ROWS, len(column)):
            y = truth.y[:size] if rows is None else truth.y[rows[:size]]
            if truth.task == "regression":
                values = cells.parse_numbers(column[:size], self.table.decimal).values
                filled = np.isfinite(values)
                same = np.allclose(values[filled], y[filled], rtol=1e-6, atol=1e-12)
            else:
                codes, distinct = cells.encode(column[:size])
                is_gap = cells.is_missing(distinct).to_numpy()
                # `NA` may be a class.
                filled = np.ones(len(y), bool) if same_partition(codes, y) else ~is_gap[codes]
                same = not filled.any() or same_partition(codes[filled], y[filled])
            if not same:
                return False
        return bool(filled.mean() > 0.5)


def model_stem(name: str) -> str:
    """The key of a model, without the number of the fold or, failing that, without a last number."""
    key = model_key(name)
    return (_FOLD_NUMBER.sub("", key) if _FOLD_NUMBER.search(key) else re.sub(r"(^|_)\d+$", "", key)).strip("_")


def are_fold_fits(groups: Sequence[Group]) -> bool:
    """Such as `pred_fold0` to `pred_fold4`."""
    named = all(_FOLD_NUMBER.search(model_key(group.name)) for group in groups)
    return len(groups) > 1 and named and len({model_stem(group.name) for group in groups}) == 1


def is_truth_name(name: str) -> bool:
    """A name that no one gives to a prediction, unlike `target` and `label`."""
    return bool(_TRUTH_NAME.fullmatch(plain(name)))


def kappa(predicted: Array, y: Array) -> float:
    """Cohen's: 1 where the classes agree, and 0 where they agree by chance. NaN is a class of its own."""
    predicted = np.nan_to_num(predicted, nan=y.max() + 1).astype(np.intp)
    size = max(predicted.max(), y.max()) + 1
    by_chance = np.bincount(predicted, minlength=size) @ np.bincount(y, minlength=size) / len(y) ** 2
    return float((np.mean(predicted == y) - by_chance) / ((1 - by_chance) or 1))


def same_partition(codes: Array, other: Array) -> bool:
    """Whether two labellings, both numbered from 0, part the rows in the same way."""
    for source, target in ((codes, other), (other, codes)):
        renaming = np.zeros(source.max() + 1, target.dtype)
        renaming[source] = target
        if not np.array_equal(renaming[source], target):
            return False
    return True
