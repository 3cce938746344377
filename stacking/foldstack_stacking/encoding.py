"""Turn a table of numbers, dates, categories and free text into a matrix, using no labels."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api import types

from foldstack_stacking.problems import Refusal
from foldstack_stacking.truth import Array

# With the code that rare and unseen levels share, this is what histogram boosters take in one column.
MAX_LEVELS = 254
# Shared among a table's text columns, so that its width stays bounded.
MAX_WORDS = 256
PROBE_ROWS = 20_000
WORD = r"\w+"
DATE_PARTS = ("year", "month", "day", "day_of_week", "hour")
TEXT_COUNTS = {"characters": r"(?s).", "words": WORD, "digits": r"\d", "capitals": "[A-Z]"}
FLOAT32_MAX = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class Number:
    """Numbers, booleans and durations, as they are."""

    name: str

    def names(self) -> list[str]:
        return [self.name]

    def encode(self, column: pd.Series) -> Iterator[Array]:
        if types.is_timedelta64_dtype(column):
            column = column.dt.total_seconds()
        values = _floats(pd.to_numeric(column, errors="coerce"))
        yield np.where(np.isinf(values), np.nan, values.clip(-FLOAT32_MAX, FLOAT32_MAX))


@dataclass(frozen=True)
class Date:
    """Days since 1970, for trends, and the calendar's parts, for seasons."""

    name: str

    def names(self) -> list[str]:
        return [self.name, *(f"{self.name}:{part}" for part in DATE_PARTS)]

    def encode(self, column: pd.Series) -> Iterator[Array]:
        moments = _moments(column)
        yield _floats((moments - pd.Timestamp(0, unit="s", tz="UTC")) / pd.Timedelta(days=1))
        for part in DATE_PARTS:
            yield _floats(getattr(moments.dt, part))


@dataclass(frozen=True)
class Category:
    """A code for each common level. Where levels are many, their counts tell the rare ones apart."""

    name: str
    levels: list[str]
    counts: dict[str, int] = field(default_factory=dict)

    def names(self) -> list[str]:
        return [self.name, f"{self.name}:count"] if self.counts else [self.name]

    def encode(self, column: pd.Series) -> Iterator[Array]:
        text = _text(column)
        codes = pd.Index(self.levels, dtype="string").get_indexer(text)
        yield np.where(text.isna(), np.nan, np.where(codes < 0, len(self.levels), codes))
        if self.counts:
            yield np.where(text.isna(), np.nan, _floats(text.map(self.counts).fillna(1)))


@dataclass(frozen=True)
class Text:
    """The shape of a text, and which of the commonest words it holds."""

    name: str
    words: list[str]

    def names(self) -> list[str]:
        return [f"{self.name}:{part}" for part in TEXT_COUNTS] + [f"{self.name}={w}" for w in self.words]

    def encode(self, column: pd.Series) -> Iterator[Array]:
        text = _text(column).reset_index(drop=True)
        for pattern in TEXT_COUNTS.values():
            yield _floats(text.str.count(pattern))
        words = _words(text).explode()
        codes = pd.Index(self.words, dtype=object).get_indexer(words)
        present = np.zeros((len(self.words), len(text)), dtype=bool)
        present[codes[codes >= 0], words.index[codes >= 0]] = True
        yield from present


Column = Number | Date | Category | Text
KINDS: dict[str, type[Column]] = {kind.__name__: kind for kind in (Number, Date, Category, Text)}


class TableEncoder:
    """Encode a DataFrame as a float32 matrix, with NaN for gaps.

    After `fit`, `names_` labels the matrix's columns and `categorical_` lists the positions of those that
    hold category codes (whole numbers from 0 to 254).
    """

    columns_: list[Column]

    def fit(self, frame: pd.DataFrame) -> Self:
        columns = _by_name(frame)
        kinds = {name: _kind(column) for name, column in columns.items()}
        n_words = MAX_WORDS // max(1, list(kinds.values()).count(Text))
        self.columns_ = [_learn(kinds[name], name, column, n_words) for name, column in columns.items()]
        return self

    def transform(self, frame: pd.DataFrame) -> Array:
        """Columns are found by name; those that `fit` did not see are ignored."""
        given = _by_name(frame)
        if missing := [column.name for column in self.columns_ if column.name not in given]:
            raise Refusal.of(
                "missing_features",
                f"The table lacks {len(missing):,} of the training table's columns "
                f"({', '.join(missing[:5])}). Add them under the same names.",
            )
        matrix = np.empty((len(frame), len(self.names_)), dtype=np.float32)
        encoded = (values for column in self.columns_ for values in column.encode(given[column.name]))
        for position, values in enumerate(encoded):
            matrix[:, position] = values
        return matrix

    @property
    def names_(self) -> list[str]:
        return [name for column in self.columns_ for name in column.names()]

    @property
    def categorical_(self) -> list[int]:
        starts = np.cumsum([0, *(len(column.names()) for column in self.columns_)])
        return [int(starts[i]) for i, column in enumerate(self.columns_) if isinstance(column, Category)]

    def to_dict(self) -> dict[str, Any]:
        return {"columns": [[type(column).__name__, asdict(column)] for column in self.columns_]}

    @classmethod
    def from_dict(cls, state: dict[str, Any]) -> Self:
        encoder = cls()
        encoder.columns_ = [KINDS[kind](**fields) for kind, fields in state["columns"]]
        return encoder


def _by_name(frame: pd.DataFrame) -> dict[str, pd.Series]:
    columns = {str(name): column for name, column in frame.items()}
    if len(columns) < frame.shape[1]:
        repeated = Counter(map(str, frame.columns)).most_common(1)[0][0]
        raise Refusal.of("repeated_features", f"Several feature columns are named {repeated}. Rename them.")
    return columns


def _kind(column: pd.Series) -> type[Column]:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return Category
    if types.is_numeric_dtype(column) or types.is_timedelta64_dtype(column):
        return Number
    if types.is_datetime64_any_dtype(column):
        return Date
    text = _text(_probe(column))
    if pd.to_numeric(text, errors="coerce").notna().all():
        return Number
    if _moments(text).notna().all():
        return Date
    is_prose = text.nunique() > min(MAX_LEVELS, len(text) / 2) and text.str.count(r"\s+").mean() >= 2
    return Text if is_prose else Category


def _learn(kind: type[Column], name: str, column: pd.Series, n_words: int) -> Column:
    if kind is Text:
        used = Counter(word for words in _words(_text(_probe(column))) for word in sorted(set(words)))
        return Text(name, [word for word, count in used.most_common(n_words) if count > 1])
    if kind is Category:
        counts = _text(column).value_counts().sort_index().sort_values(ascending=False, kind="stable")
        if len(counts) <= MAX_LEVELS:
            return Category(name, sorted(counts.index))
        repeated = counts[counts > 1].head(PROBE_ROWS)
        return Category(name, sorted(repeated.index[:MAX_LEVELS]), {k: int(n) for k, n in repeated.items()})
    return Date(name) if kind is Date else Number(name)


def _probe(column: pd.Series) -> pd.Series:
    filled = column.dropna()
    return filled.iloc[:: len(filled) // PROBE_ROWS + 1]


def _text(column: pd.Series) -> pd.Series:
    return column.astype("string")


def _words(text: pd.Series) -> pd.Series:
    return text.fillna("").str.lower().str.findall(WORD)


def _moments(column: pd.Series) -> pd.Series:
    return pd.to_datetime(column, format="ISO8601", errors="coerce", utc=True)


def _floats(column: pd.Series) -> Array:
    return column.to_numpy(dtype=np.float64, na_value=np.nan)
