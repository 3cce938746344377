"""Telling a file's predictions from its other columns: ids, folds, features and the true label."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foldstack_stacking.problems import Choice, Problem, Refusal
from foldstack_stacking.truth import Array

from . import cells
from .class_columns import Group, class_groups, in_sorted_order
from .labels import class_finder, holds_labels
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
        """Every prediction that the file might hold."""
        usable = [name for name in self._unexplained if self._could_predict(name)]
        features = set(map(plain, self.layout.feature_columns))
        new = [name for name in usable if plain(name) not in features]
        if not new and len(usable) <= max(1, self.layout.truth.n_classes):
            new = usable  # a prediction that happens to be named like a feature
        groups = [group for group in self.group(new) if not self._is_truth(group)]
        # A predicted label beside the probabilities that gave it is no second model.
        soft = [group for group in groups if len(group.columns) > 1 or self._has_fractions(group.columns[0])]
        return (soft if self.layout.classes else None) or groups

    def group(self, names: Sequence[str]) -> list[Group]:
        classes = self.layout.classes
        sets = class_groups(names, classes) if classes and self.table.has_header and len(names) > 1 else []
        sets = [group for group in sets if self._is_one_model(group)]
        taken = {name for group in sets for name in group.columns}
        rest = [name for name in names if name not in taken]
        numeric = [name for name in rest if cells.looks_numeric(self.table.columns[name])]
        for columns in (numeric, [name for name in numeric if name not in self.label_columns]):
            if not sets and len(columns) == len(classes) > 0:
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
        if len(self.groups) == 1:
            return self.groups
        twins = [self.twin_of(group) for group in like]
        if twins and None not in twins:
            return [twin for twin in twins if twin]
        raise self._ambiguous() if self.groups else self._no_predictions()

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
        return cells.parse_numbers(cells.sample(self.table.columns[name], _PROBE_ROWS), self.table.decimal).values

    def _has_fractions(self, name: str) -> bool:
        values = self._probe(name)
        return bool((values[np.isfinite(values)] % 1).any())

    def _could_predict(self, name: str) -> bool:
        column, classes = self.table.columns[name], self.layout.classes
        if cells.looks_numeric(column):
            is_empty = np.isnan(self._probe(name)).all() and np.isnan(self.table.numbers(name).values).all()
            return not is_empty or len(self._unexplained) == 1
        first = cells.as_text(column[:1])[0].as_py().split(" ")[0]
        is_ranking = self.layout.metric.needs == "ranking" and class_finder(classes)(first) >= 0
        return bool(classes) and (is_ranking or holds_labels(column, classes))

    def _is_one_model(self, group: Group) -> bool:
        """Columns such as `pred_1, pred_2` are classes only if they behave like classes."""
        classes = self.layout.classes
        if self._sums_to_one(group):
            return True
        if len(classes) == 2:
            return group.by_label and not any(label.isdecimal() for label in classes)
        return not all(holds_labels(self.table.columns[name], classes) for name in group.columns)

    def _sums_to_one(self, group: Group) -> bool:
        sums = np.sum([self._probe(name).clip(-9, 9) for name in group.columns], axis=0)
        return bool(np.all(np.abs(sums[~np.isnan(sums)] - 1) < 0.02))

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

    def _ambiguous(self) -> Refusal:
        names, classes = [group.name for group in self.groups], self.layout.classes
        if len(classes) > 2 and all(len(g.columns) == 1 and self._has_fractions(g.name) for g in self.groups):
            return wrong_class_columns(self.table.name, names, classes)
        option = "columns" if self.side == "oof" else "test_columns"
        choices = [Choice(f"Use {g.name}", option, join_names(g.columns)) for g in self.groups[:MAX_CHOICES]]
        choices.append(Choice("Average them", option, join_names(c for group in self.groups for c in group.columns)))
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
