"""Telling a file's predictions from its other columns: ids, folds, features and the true label."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow.compute as pc

from foldstack_stacking.problems import Choice, Problem, Refusal
from foldstack_stacking.truth import Array

from . import cells
from .class_columns import Group, class_groups, in_sorted_order
from .labels import class_finder, class_positions, holds_labels
from .layout import Layout
from .names import SIDE_WORDS, Side, is_fold_name, plain, words
from .rows import Alignment, index_columns
from .tables import Table
from .wording import counted, examples, join_names, quoted, split_names

MAX_CHOICES = 30
_PROBE_ROWS = 300
_FILLER = {*SIDE_WORDS["oof"], *SIDE_WORDS["test"], "pred", "preds", "prediction", "predictions"}


def model_key(name: str) -> str:
    """The same for `lgbm_oof`, `test_lgbm` and `LGBM preds`."""
    return "_".join(word for word in words(name) if word not in _FILLER)


@dataclass(eq=False)
class Sheet:
    """A prediction file whose rows have been matched to the competition's."""

    layout: Layout
    side: Side
    table: Table
    alignment: Alignment
    _probes: dict[str, Array] = field(default_factory=dict)

    @cached_property
    def key_columns(self) -> list[str]:
        own = [self.alignment.column] if self.alignment.column else []
        return list(dict.fromkeys(own + index_columns(self.table, self.alignment.wanted)))

    @cached_property
    def fold_columns(self) -> list[str]:
        """Those named like folds, unless they hold a prediction each, as `fold_0` to `fold_4` may."""
        named = [name for name in self.table.columns if is_fold_name(name) and name not in self.key_columns]
        return [name for name in named if not self._has_fractions(name)]

    @cached_property
    def label_columns(self) -> list[str]:
        return [name for name in self._unexplained if self.side == "oof" and self._is_true_label(name)]

    @cached_property
    def groups(self) -> list[Group]:
        """Every model that the file might hold."""
        usable = [name for name in self._unexplained if self._could_predict(name)]
        features = self._features_among(usable)
        # A set of class columns may share some names with features, as R's X0 and X1 do.
        sets = [group for group in self._named_sets(usable) if self._sums_to_one(group)]
        taken = {name for group in sets for name in group.columns}
        rest = [name for name in usable if name not in features and name not in taken]
        if not sets and not rest and len(usable) <= max(1, self.layout.truth.n_classes):
            rest = usable
        groups = [group for group in [*sets, *self.group(rest)] if not self._is_truth(group)]
        return [group for group in groups if not self._is_decision_of_another(group, groups)]

    def _features_among(self, names: Sequence[str]) -> set[str]:
        """A lone column named like a feature may be a prediction, unless it holds whole numbers."""
        known = set(map(plain, self.layout.feature_columns)) if self.table.has_header else set()
        is_whole_frame = 2 * len(known & set(map(plain, self.table.columns))) > len(known)
        return {name for name in names if plain(name) in known and (is_whole_frame or not self._has_fractions(name))}

    def _named_sets(self, names: Sequence[str]) -> list[Group]:
        named = self.layout.classes and self.table.has_header and len(names) > 1
        return class_groups(names, self.layout.classes, self._sums_to_one) if named else []

    def group(self, names: Sequence[str]) -> list[Group]:
        classes = self.layout.classes
        sets = [group for group in self._named_sets(names) if self._is_one_model(group)]
        taken = {name for group in sets for name in group.columns}
        rest = [name for name in names if name not in taken]
        numeric = [name for name in rest if cells.looks_numeric(self.table.columns[name])]
        for columns in (numeric, [name for name in numeric if name not in self.label_columns]):
            if not sets and len(columns) == len(classes) > 0 and not any(map(self._is_empty, columns)):
                unnamed = in_sorted_order("model", columns, classes)
                if self._is_one_model(unnamed):
                    sets, rest = [unnamed], [name for name in rest if name not in columns]
        return sets + [Group(name, (name,)) for name in rest]

    def choose(self, picked: str | None, like: Sequence[Group] = ()) -> list[Group]:
        """The prediction to read; several are to be averaged. `like` is what the other file's reading took."""
        if picked:
            names = [self.table.require(name, "a prediction") for name in split_names(picked)]
            groups = self.group(list(dict.fromkeys(names)))
            if not groups or any(map(self._is_truth, groups)):
                raise self._no_predictions()
            return groups
        twins = [self.twin_of(group) for group in like]
        if twins and None not in twins and not all(self._is_placeholder(twin) for twin in twins if twin):
            return [twin for twin in twins if twin]
        groups = [group for group in self.groups if not self._is_placeholder(group)] or self.groups
        if self.layout.metric.needs == "probabilities":
            groups = [group for group in groups if self._labels_in(group) is None] or groups
        if len(groups) == 1:
            return groups
        raise self._ambiguous(groups) if groups else self._no_predictions()

    def twin_of(self, other: Group) -> Group | None:
        same = self._by_key.get(model_key(other.name), [])
        same = [group for group in same if group.name == other.name] or same
        return same[0] if len(same) == 1 else None

    @cached_property
    def _by_key(self) -> dict[str, list[Group]]:
        keyed: dict[str, list[Group]] = {}
        for group in self.groups:
            keyed.setdefault(model_key(group.name), []).append(group)
        return keyed

    @cached_property
    def _unexplained(self) -> list[str]:
        known = {*self.key_columns, *self.fold_columns}
        return [name for name in self.table.columns if name not in known]

    def _probe(self, name: str) -> Array:
        if name not in self._probes:
            probe = cells.sample(self.table.columns[name], _PROBE_ROWS)
            self._probes[name] = cells.parse_numbers(probe, self.table.decimal).values
        return self._probes[name]

    def _has_fractions(self, name: str) -> bool:
        def has_any(values: Array) -> bool:
            return bool((values[np.isfinite(values)] % 1).any())

        is_numeric = cells.looks_numeric(self.table.columns[name])
        return is_numeric and (has_any(self._probe(name)) or has_any(self.table.numbers(name).values))

    def _is_empty(self, name: str) -> bool:
        column = self.table.columns[name]
        return bool(np.isnan(self._probe(name)).all() and pc.all(cells.is_missing(cells.as_text(column))).as_py())

    def _is_placeholder(self, group: Group) -> bool:
        """Empty, or left at a sample submission's constant."""
        name = group.columns[0]
        constant = len(np.unique(self._probe(name))) == 1 and len(self.table.columns[name].unique()) == 1
        return self._is_empty(name) or (constant and self.side == "test")

    def _labels_in(self, group: Group) -> Array | None:
        """Each line's class, if the group is one column of labels."""
        column, classes = self.table.columns[group.columns[0]], self.layout.classes
        if len(group.columns) > 1 or not classes or not holds_labels(column, classes):
            return None
        positions = class_positions(column, classes)
        return positions if positions.min() >= 0 else None

    def _is_decision_of_another(self, group: Group, groups: Sequence[Group]) -> bool:
        """A predicted label beside the probabilities that gave it is no second model."""
        labels = self._labels_in(group) if len(groups) > 1 else None
        if labels is None:
            return False
        for other in groups:
            if self._has_fractions(other.columns[0]):
                values = np.column_stack([self.table.numbers(name).values for name in other.columns])
                if np.array_equal(values[:, 0] > 0.5 if values.shape[1] == 1 else values.argmax(axis=1), labels):
                    return True
        return False

    def _could_predict(self, name: str) -> bool:
        column, classes = self.table.columns[name], self.layout.classes
        if cells.looks_numeric(column):
            return True
        first = cells.as_text(column[:1])[0].as_py().split(" ")[0]
        is_ranking = self.layout.metric.needs == "ranking" and class_finder(classes)(first) >= 0
        return bool(classes) and (is_ranking or holds_labels(column, classes))

    def _is_one_model(self, group: Group) -> bool:
        """Columns such as `pred_1, pred_2` are classes only if they behave like classes."""
        classes = self.layout.classes
        if self._sums_to_one(group):
            return True
        if len(classes) == 2:
            sums = self._row_sums(group)
            is_constant = len(sums) > 1 and np.ptp(sums) < 0.01 * abs(sums.mean())
            return is_constant or (group.by_label and not any(label.isdecimal() for label in classes))
        return not all(holds_labels(self.table.columns[name], classes) for name in group.columns)

    def _row_sums(self, group: Group) -> Array:
        sums = np.sum([self._probe(name).clip(-1e9, 1e9) for name in group.columns], axis=0)
        return sums[~np.isnan(sums)]

    def _sums_to_one(self, group: Group) -> bool:
        sums = self._row_sums(group)
        return bool(len(sums) and np.all(np.abs(sums - 1) < 0.02))

    def _is_true_label(self, name: str) -> bool:
        """By its values: the target itself or, for classes, any renaming of it."""
        truth, column = self.layout.truth, self.table.columns[name]
        rows = self.alignment.rows
        for size in (_PROBE_ROWS, len(column)):
            y = truth.y[:size] if rows is None else truth.y[rows[:size]]
            if truth.task == "regression":
                values = cells.parse_numbers(column[:size], self.table.decimal).values
                same = np.allclose(values, y, rtol=1e-6, atol=1e-12)
            else:
                same = same_partition(cells.encode(column[:size])[0], y)
            if not same:
                return False
        return True

    def _is_truth(self, group: Group) -> bool:
        if len(group.columns) <= 2 or self.side == "test":
            return all(name in self.label_columns for name in group.columns)
        y = self.alignment.of_lines(self.layout.truth.y)
        return all(np.array_equal(self.table.numbers(name).values, y == at) for at, name in enumerate(group.columns))

    def _no_predictions(self) -> Refusal:
        name = self.table.name
        if self.label_columns:
            message = (
                f"In {name}, {quoted(self.label_columns)} holds the true labels, and no other column holds "
                "predictions. Send what the model predicted for each row while that row was held out."
            )
            return Refusal.of("labels_as_predictions", message)
        message = f"{name} has no column of predictions among {quoted(list(self.table.columns))}. Add one, of numbers."
        return Refusal.of("no_prediction_column", message)

    def _ambiguous(self, groups: Sequence[Group]) -> Refusal:
        names, classes = [group.name for group in groups], self.layout.classes
        if len(classes) > 2 and all(len(g.columns) == 1 and self._has_fractions(g.name) for g in groups):
            return wrong_class_columns(self.table.name, names, classes)
        option = "columns" if self.side == "oof" else "test_columns"
        choices = [Choice(f"Use {g.name}", option, join_names(g.columns)) for g in groups[:MAX_CHOICES]]
        choices.append(Choice("Average them", option, join_names(c for group in groups for c in group.columns)))
        message = (
            f"{self.table.name} has {len(names):,} columns that could be the prediction: {quoted(names)}. Pick with "
            f"`{option}` (several are averaged), or ask for one submission per column with a bulk upload."
        )
        return Refusal([Problem("ambiguous_columns", message, len(names), examples(names), tuple(choices))])


def wrong_class_columns(file: str, names: Sequence[str], classes: Sequence[str]) -> Refusal:
    message = (
        f"{file} has {counted(len(names), 'column')} of predictions ({quoted(names)}), and the competition has "
        f"{len(classes):,} classes. Give each class a column, named after it: {quoted(classes)}."
    )
    return Refusal([Problem("class_columns", message, len(names), examples(names))])


def same_partition(codes: Array, other: Array) -> bool:
    """Whether two labellings, both numbered from 0, part the rows in the same way."""
    for source, target in ((codes, other), (other, codes)):
        renaming = np.zeros(source.max() + 1, target.dtype)
        renaming[source] = target
        if not np.array_equal(renaming[source], target):
            return False
    return True
