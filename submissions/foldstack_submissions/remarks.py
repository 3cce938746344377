"""What a host should know about a competition that is ready all the same."""

import unicodedata
from collections import Counter
from collections.abc import Sequence

import numpy as np

from foldstack_stacking.problems import Problem

from .features import is_meant_as_text
from .layout import Layout
from .tables import Table
from .wording import counted, examples, quoted


def remarks_on(layout: Layout, train: Table) -> list[Problem]:
    spoilt = _spoilt_features(layout.text_columns, train)
    return [*_rare_classes(layout), *_similar_classes(layout), *_unscored_rows(layout), *spoilt]


def _rare_classes(layout: Layout) -> list[Problem]:
    n_folds = layout.truth.folds.max() + 1
    counts = np.bincount(layout.truth.y) if layout.classes else np.empty(0)
    rare = [label for label, count in zip(layout.classes, counts, strict=True) if count < n_folds]
    message = (
        f"These classes have fewer rows than the {n_folds} folds, so some folds lack them: {quoted(rare)}. "
        "Scores are still worked out. To avoid it, merge rare classes or use fewer folds."
    )
    return [Problem("rare_class", message, len(rare), examples(rare))] if rare else []


def _similar_classes(layout: Layout) -> list[Problem]:
    """They are not merged, since `a` and `A` can be two classes."""
    keys = [unicodedata.normalize("NFKC", label).casefold().rstrip(".") for label in layout.classes]
    spellings = Counter(keys)
    alike = [label for label, key in zip(layout.classes, keys, strict=True) if spellings[key] > 1]
    message = (
        f"{quoted(alike)} differ only in how they are typed, and count as separate classes. "
        "If they are the same, spell them alike and create the competition again."
    )
    return [Problem("similar_classes", message, len(alike), examples(alike))] if alike else []


def _unscored_rows(layout: Layout) -> list[Problem]:
    count = int((~layout.truth.scored).sum()) if layout.fold_scheme == "imported" else 0
    message = f"The imported folds leave {counted(count, 'row')} unscored. Models only train on those."
    return [Problem("unscored_rows", message, count)] if count else []


def _spoilt_features(text_columns: Sequence[str], train: Table) -> list[Problem]:
    spoilt = [name for name in text_columns if not is_meant_as_text(train.columns[name])]
    message = (
        f"{quoted(spoilt)} will be used as text: some training or test cells are not numbers or dates, or the dates "
        "read both day first and month first. To change that, mend them and create the competition again."
    )
    return [Problem("read_as_text", message, len(spoilt), examples(spoilt))] if spoilt else []
