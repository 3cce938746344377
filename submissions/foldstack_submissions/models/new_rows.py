"""Reads a table of new rows so that a fitted model meets the columns and types that it was trained on."""

from collections.abc import Sequence

import pandas as pd
from pandas.api import types

from foldstack_stacking.problems import Problem, Refusal
from foldstack_submissions.dates import date_readings
from foldstack_submissions.features import feature_text
from foldstack_submissions.tables import Hints, Source, Table, read_table

FLAGS = {"true": True, "false": False, "1": True, "0": False}
EXAMPLES = 5


def read_new_rows(source: Source, like: pd.DataFrame, id_column: str) -> tuple[Sequence[object], pd.DataFrame]:
    """The ids, or row numbers where there are none, and the features. Other columns are ignored."""
    table = read_table(source, Hints(names=[id_column, *like.columns]))
    found = {feature: name for feature in like.columns if (name := table.find(feature)) is not None}
    if missing := [feature for feature in like.columns if feature not in found]:
        message = (
            f"{source.name} lacks {len(missing):,} of the training table's feature columns "
            f"({', '.join(missing[:EXAMPLES])}). Add them under the same names."
        )
        raise Refusal([Problem("missing_features", message, len(missing), tuple(missing[:EXAMPLES]))])
    columns, problems = {}, []
    for feature, name in found.items():
        try:
            columns[feature] = _typed(table, name, like[feature])
        except ValueError as error:
            message = f"In {source.name}, {feature} must be of the training table's type: {str(error)[:200]}"
            problems.append(Problem("wrong_feature_type", message))
    if problems:
        raise Refusal(problems)
    id_name = table.find(id_column)
    return range(table.n_rows) if id_name is None else table.text(id_name).to_pylist(), pd.DataFrame(columns)


def _typed(table: Table, name: str, like: pd.Series) -> pd.Series:
    text = feature_text(table, name).to_pandas()
    if types.is_bool_dtype(like):
        flags = text.str.lower().map(FLAGS)
        if flags.isna().any():
            raise ValueError(f"{text[flags.isna()].iloc[0]!r} is neither true nor false.")
        return flags.astype(bool)
    if types.is_numeric_dtype(like):
        numbers = table.numbers(name)
        if len(numbers.wrong):
            raise ValueError(f"{text.iloc[numbers.wrong[0]]!r} is not a number.")
        if numbers.ambiguous:
            raise ValueError(f"{numbers.ambiguous!r} reads in two ways. Write it with a decimal point and no comma.")
        values = pd.Series(numbers.values)
        # Whole numbers stay whole where they can: a model may treat them as categories.
        return values.astype(like.dtype) if types.is_float_dtype(like) or (values % 1 == 0).all() else values
    if types.is_datetime64_any_dtype(like):
        readings = date_readings(table.columns[name])
        if len(readings) != 1:
            fault = "they read both day first and month first" if readings else "not every cell is a date"
            raise ValueError(f"{fault}. Write dates as 2024-01-31.")
        moments = pd.Series(readings[0]).dt.tz_localize("UTC")
        return moments.dt.tz_convert(like.dt.tz).astype(like.dtype)
    return text.astype("category" if isinstance(like.dtype, pd.CategoricalDtype) else like.dtype)
