"""Builds a catalogue model's pipeline, from a raw table to predictions, for the rows it will be fitted on."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn import preprocessing
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.feature_selection import SelectKBest, f_classif, f_regression
from sklearn.impute import SimpleImputer
from sklearn.model_selection import KFold
from sklearn.pipeline import Pipeline, make_pipeline

from foldstack_stacking.encoding import Category, TableEncoder, Text
from foldstack_stacking.problems import Refusal
from foldstack_stacking.truth import Array, Task
from foldstack_submissions.models.catalogue import CATALOGUE, Entry, Fit
from foldstack_submissions.models.steps import Components, LogTarget

MAX_ONE_HOT_LEVELS = 32
MAX_TARGET_ENCODED_CLASSES = 20  # each class costs a column

Settings = Mapping[str, Any]
Block = tuple[str, Any, Any]  # as ColumnTransformer takes it: name, transformer, columns


def build_pipeline(name: str, parameters: Settings, frame: pd.DataFrame, y: Array, task: Task, metric: str) -> Pipeline:
    entry = CATALOGUE[name]
    settings: Settings = {key: parameter.default for key, parameter in entry.parameters.items()} | {**parameters}
    regression = task == "regression"
    rarest = 0 if regression else int(np.unique(y, return_counts=True)[1].min())
    fit = Fit(regression, metric, len(y), rarest, settings["seed"])
    table = Table(frame)
    blocks = [
        *_number_blocks(table, entry, settings, fit),
        *_category_blocks(table, settings, task, y),
        *_text_blocks(table, settings),
    ]
    steps = [preprocessing.FunctionTransformer(table.encode), ColumnTransformer(blocks, sparse_threshold=0.2)]
    if settings["select"]:
        steps.append(SelectKBest(f_regression if regression else f_classif, k=settings["select"]))
    if settings["components"]:
        steps.append(Components(settings["components"], fit.seed))
    estimator = entry.build(fit, **{parameter.name: settings[parameter.name] for parameter in entry.own})
    return make_pipeline(*steps, _scale_target(estimator, entry, settings, fit, y) if regression else estimator)


class Table:
    """The shared encoder's numbers and category codes, beside the raw text for the options to work on."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.encoder = TableEncoder().fit(frame)
        columns = self.encoder.columns_
        self.texts = {f"text{i}": c.name for i, c in enumerate(columns) if isinstance(c, Text)}
        self.encoder.columns_ = [replace(c, words=[]) if isinstance(c, Text) else c for c in columns]
        self.names = [f"x{position}" for position in range(len(self.encoder.names_))]
        levels = (len(column.levels) for column in columns if isinstance(column, Category))
        self.levels = {self.names[at]: n for at, n in zip(self.encoder.categorical_, levels, strict=True)}
        self.numbers = [name for name in self.names if name not in self.levels]

    def encode(self, frame: pd.DataFrame) -> pd.DataFrame:
        table = pd.DataFrame(self.encoder.transform(frame), columns=self.names, dtype=float)
        texts = frame.rename(columns=str)[list(self.texts.values())].astype("string").fillna("")
        # A gap is a level of its own.
        return table.fillna(dict.fromkeys(self.levels, -1)).assign(
            **{key: texts[name].to_numpy() for key, name in self.texts.items()}
        )


def _number_blocks(table: Table, entry: Entry, settings: Settings, fit: Fit) -> list[Block]:
    fill = partial(SimpleImputer, strategy="median", keep_empty_features=True)
    scaler = _scaler(settings, fit.rows)
    steps = [*scaler]
    if settings["polynomial"] > 1:
        steps.append(preprocessing.PolynomialFeatures(settings["polynomial"], include_bias=False))
    if not entry.takes_gaps or settings["polynomial"] > 1 or settings["select"] or settings["components"]:
        steps.insert(0, fill(add_indicator=True))
    blocks = [("numbers", make_pipeline(*steps, "passthrough"), table.numbers)]
    if settings["splines"]:
        curves = preprocessing.SplineTransformer(max(2, settings["splines"]), include_bias=False)
        blocks.append(("curves", make_pipeline(fill(), *scaler, curves), table.numbers))
    return blocks


def _scaler(settings: Settings, rows: int) -> list[Any]:
    match settings["scaling"]:
        case "standard":
            return [preprocessing.StandardScaler()]
        case "minmax":
            return [preprocessing.MinMaxScaler()]
        case "quantile":
            return [
                preprocessing.QuantileTransformer(
                    n_quantiles=min(rows, 1000), output_distribution="normal", random_state=settings["seed"]
                )
            ]
        case "robust":
            from skrub import SquashingScaler  # slow to import, so only the folds that use it do

            return [SquashingScaler()]
    return []


def _category_blocks(table: Table, settings: Settings, task: Task, y: Array) -> list[Block]:
    choice = settings["categories"]
    scaler = _scaler(settings, len(y))
    if choice == "ordinal":
        return [("codes", make_pipeline(*scaler, "passthrough"), list(table.levels))]
    if choice == "auto" and task == "multiclass" and len(np.unique(y)) > MAX_TARGET_ENCODED_CLASSES:
        choice = "onehot"
    most = {"auto": MAX_ONE_HOT_LEVELS, "onehot": np.inf, "target": -1}[choice]
    few = [name for name, levels in table.levels.items() if levels <= most]
    many = [name for name, levels in table.levels.items() if levels > most]
    means = preprocessing.TargetEncoder(
        target_type="continuous" if task == "regression" else "auto",
        cv=KFold(max(2, min(5, len(y))), shuffle=True, random_state=settings["seed"]),
    )
    return [
        ("onehot", preprocessing.OneHotEncoder(handle_unknown="ignore"), few),
        ("means", make_pipeline(means, *scaler), many),
    ]


def _text_blocks(table: Table, settings: Settings) -> list[Block]:
    if settings["text"] == "none":
        return []
    return [(key, _vectorizer(settings), key) for key in table.texts]


def _vectorizer(settings: Settings) -> Any:
    by_word = settings["text_unit"] == "words"
    tokens = {
        "analyzer": "word" if by_word else "char_wb",
        "ngram_range": (1 if by_word else min(2, settings["ngrams"]), settings["ngrams"]),
        "stop_words": "english" if by_word and settings["stop_words"] else None,
    }
    if settings["text"] == "counts":
        return CountVectorizer(max_features=settings["vocabulary"], dtype=np.float64, **tokens)
    if settings["text"] == "tfidf":
        return TfidfVectorizer(max_features=settings["vocabulary"], sublinear_tf=True, **tokens)
    from skrub import StringEncoder

    return StringEncoder(settings["text_dimensions"], random_state=settings["seed"], **tokens)


def _scale_target(estimator: Any, entry: Entry, settings: Settings, fit: Fit, y: Array) -> Any:
    if entry.needs_unit_target:
        estimator = TransformedTargetRegressor(
            estimator, transformer=preprocessing.StandardScaler(), check_inverse=False
        )
    if settings["target"] == "log" or (settings["target"] == "auto" and fit.metric == "rmsle"):
        if y.min() < 0:
            raise Refusal.of("bad_parameter", "target=log needs a target that is never negative. Use raw.")
        estimator = TransformedTargetRegressor(estimator, transformer=LogTarget(), check_inverse=False)
    return estimator
