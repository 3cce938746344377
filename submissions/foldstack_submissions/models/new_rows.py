"""Reads a table of new rows so that a fitted model meets the columns and types that it was trained on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd
from pandas.api import types

from foldstack_stacking.problems import Problem, Refusal
from foldstack_submissions.conventions import foreign_cell
from foldstack_submissions.dates import date_readings
from foldstack_submissions.features import feature_text
from foldstack_submissions.tables import Hints, Source, Table, read_table
from foldstack_submissions.values import read_numbers
from foldstack_submissions.wording import collecting, examples, quoted, refuse_if

FLAGS = {"true": True, "false": False, "1": True, "0": False}


@dataclass(frozen=True, eq=False)
class NewRows:
    table: Table
    features: pd.DataFrame


def read_new_rows(
    source: Source, like: pd.DataFrame, id_columns: Sequence[str], conventions: Mapping[str, Any]
) -> NewRows:
    """`like` is some of the training features, and `conventions` is from `conventions_of`."""
    table = read_table(source, Hints([*id_columns, *like.columns], training_columns=list(like.columns)))
    table.decimal = table.decimal or conventions.get("decimal")  # for cells such as 1.250, which read both ways
    found = {feature: name for feature in like.columns if (name := table.find(feature)) is not None}
    if missing := [feature for feature in like.columns if feature not in found]:
        message = (
            f"{source.name} lacks {len(missing):,} of the training table's feature columns "
            f"({', '.join(examples(missing))}). Add them under the same names."
        )
        raise Refusal([Problem("missing_features", message, len(missing), examples(missing))])
    columns = {}
    problems: list[Problem] = []
    for feature, name in found.items():
        with collecting(problems):
            columns[feature] = _typed(table, name, like[feature], conventions)
    # The choices of a prediction file's problems are options that new rows do not take.
    refuse_if([replace(problem, code="wrong_feature_type", choices=()) for problem in problems])
    return NewRows(table, pd.DataFrame(columns))


def _typed(table: Table, name: str, like: pd.Series, conventions: Mapping[str, Any]) -> pd.Series:
    if types.is_bool_dtype(like):
        return _flags(table, name)
    if types.is_numeric_dtype(like):
        return _numbers(table, name, like, percentages=like.name in conventions["percentages"])
    if types.is_datetime64_any_dtype(like):
        return _dates(table, name, like, conventions["day_first"].get(like.name))
    text = feature_text(table, name).to_pandas()
    return text.astype("category" if isinstance(like.dtype, pd.CategoricalDtype) else like.dtype)


def _flags(table: Table, name: str) -> pd.Series:
    text = table.text(name).to_pandas()
    flags = text.str.lower().map(FLAGS)
    if flags.isna().any():
        raise _wrong_type(table, name, f"{quoted([text[flags.isna()].iloc[0]])} is neither true nor false.")
    return flags.astype(bool)


def _numbers(table: Table, name: str, like: pd.Series, *, percentages: bool) -> pd.Series:
    values = pd.Series(read_numbers(table, name))
    if cell := foreign_cell(table.columns[name], like.to_numpy(float), percentages=percentages):
        raise _wrong_type(table, name, f"{quoted([cell])} is not a plain number. Write it as the training file does.")
    # Whole numbers stay whole where they can: a model may treat them as categories.
    return values.astype(like.dtype) if types.is_float_dtype(like) or (values % 1 == 0).all() else values


def _dates(table: Table, name: str, like: pd.Series, day_first: bool | None) -> pd.Series:
    readings = date_readings(table.columns[name], day_first)
    if len(readings) != 1:
        fault = "they read both day first and month first" if readings else "not every cell is a date"
        raise _wrong_type(table, name, f"{fault}. Write dates as 2024-01-31.")
    return pd.Series(readings[0]).dt.tz_localize("UTC").dt.tz_convert(like.dt.tz).astype(like.dtype)


def _wrong_type(table: Table, name: str, fault: str) -> Refusal:
    message = f"In {table.name}, {quoted([name])} must be of the training table's type: {fault}"
    return Refusal.of("wrong_feature_type", message)
