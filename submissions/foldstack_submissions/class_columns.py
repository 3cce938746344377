"""Recognising a set of columns that holds one value for each class, by their names."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

from .labels import class_finder, sort_labels
from .names import plain

_PIECE = re.compile(r"\d+|[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W\d_]+|.")
_EDGE_PIECES = 8  # a label starts within this many pieces of its column's start, and likewise ends
Stem = tuple[str, str]


@dataclass(frozen=True)
class Group:
    """One model's prediction: a single column, or one column for each class in the competition's order."""

    name: str
    columns: tuple[str, ...]
    by_label: bool = False  # the columns name their classes; otherwise they are only numbered
    first_code: int | None = None  # the column holds classes as numbers, which count the sorted labels from this one
    label: str | None = None  # the column holds the probability of whichever class this other column names

    @property
    def title(self) -> str:
        """Unlike the name, it is the same for no two groups of a file."""
        return self.columns[0] if len(self.columns) == 1 else f"{self.columns[0]} to {self.columns[-1]}"

    @property
    def all_columns(self) -> tuple[str, ...]:
        return (self.label, *self.columns) if self.label else self.columns


def in_sorted_order(name: str, columns: Sequence[str], classes: Sequence[str]) -> Group:
    """Columns that name no class follow the sorted labels, as those of `predict_proba` do."""
    column_of = dict(zip(sort_labels(classes), columns, strict=True))
    return Group(name, tuple(column_of[label] for label in classes))


def class_groups(names: Sequence[str], classes: Sequence[str], fits: Callable[[Group], bool] = bool) -> list[Group]:
    """Sets such as `cat, dog`, `proba_cat, proba_dog`, `c0..c4` and `c1_mymodel..c5_mymodel`.

    Where names can be grouped in two ways, as `c0_seed1` can, the sets whose values `fits` accepts win.
    """
    labelled, numbered = _by_stem(names, classes)
    count = len(classes)
    groups = [
        Group(_name(stem), tuple(found[at] for at in range(count)), by_label=True)
        for stem, found in labelled.items()
        if len(found) == count and len(numbered[stem]) <= count
    ]
    # Where two numbers vary, as in m1_0, the later one is taken for the class.
    for stem, found in sorted(numbered.items(), key=lambda item: len(item[0][1])):
        if sorted(found) in (list(range(count)), list(range(1, count + 1))):
            groups.append(in_sorted_order(_name(stem), [found[number] for number in sorted(found)], classes))
    groups.sort(key=lambda group: (not fits(group), not group.by_label))
    taken: set[str] = set()
    distinct = []
    for group in groups:
        if taken.isdisjoint(group.columns):
            taken.update(group.columns)
            distinct.append(group)
    return distinct


def missing_classes(names: Sequence[str], classes: Sequence[str]) -> list[str]:
    """The classes that have no column, where the names are those of a set that lacks only some."""
    sets = [found for found in _by_stem(names, classes)[0].values() if len(found) == len(names)]
    return [label for at, label in enumerate(classes) if at not in sets[0]] if sets else []


def _by_stem(names: Sequence[str], classes: Sequence[str]) -> tuple[dict[Stem, dict[int, str]], ...]:
    find = class_finder(classes)
    bare = {plain(label): at for at, label in enumerate(classes)}
    bare = bare if len(bare) == len(classes) else {}
    labelled: dict[Stem, dict[int, str]] = defaultdict(dict)
    numbered: dict[Stem, dict[int, str]] = defaultdict(dict)
    for name in names:
        for before, middle, after in _splits(name):
            stem = (before.casefold(), after.casefold())
            position = find(middle)
            if position < 0 and middle[0].isalpha() and middle[-1].isalnum():
                position = bare.get(plain(middle), -1)
            if position >= 0:
                labelled[stem][position] = name
            if middle.isdecimal() and len(middle) < 9:
                numbered[stem][int(middle)] = name
    return dict(sorted(labelled.items(), key=lambda item: len(item[0][1]))), numbered


def _splits(name: str) -> Iterator[tuple[str, str, str]]:
    cuts = [0, *(piece.end() for piece in _PIECE.finditer(name))]
    for start, end in combinations(sorted({*cuts[:_EDGE_PIECES], *cuts[-_EDGE_PIECES:]}), 2):
        yield name[:start], name[start:end], name[end:]


def _name(stem: Stem) -> str:
    return "_".join(filter(None, (part.strip(" _-.:") for part in stem))) or "model"
