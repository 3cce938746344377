"""Reading a competition's own files into its layout, features and hidden labels."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from foldstack_stacking.folds import make_folds
from foldstack_stacking.metrics import get_metric
from foldstack_stacking.problems import Problem, Refusal
from foldstack_stacking.threads import map_in_threads
from foldstack_stacking.truth import Array, HiddenLabels, Task, Truth

from . import cells, limits
from .cells import Column
from .conventions import conventions_of
from .export import Columns, cell_bytes, write_csv
from .features import clean_column, to_frame, typed_columns
from .formula_cells import refuse_formulas
from .hidden_order import plan_serving
from .host_files import HostFiles, align_with, read_files
from .id_columns import is_row_counter
from .identity import find_test_id, find_train_id, in_order_of_parts, in_row_order, named_id_columns, read_ids
from .ids import IdIndex
from .imported_folds import in_time_order, read_folds, read_times, require_whole_groups
from .layout import Layout
from .names import is_fold_name, plain
from .remarks import remarks_on
from .rows import Wanted, key_columns
from .samples import read_sample
from .solution import PRIVATE, PUBLIC, Solution, read_solution
from .tables import Source, Table
from .targets import find_target, read_target
from .wording import collecting, examples, quoted, refuse_if, split_names


@dataclass(frozen=True)
class Setup:
    task: Task
    metric: str
    target_column: str
    id_column: str | None = None  # or several, separated by commas
    positive_class: str | None = None
    fold_scheme: str | None = None
    n_folds: int = 5
    repeats: int = 1
    group_column: str | None = None
    time_column: str | None = None
    holdout: float = 0.2
    fold_columns: str | None = None  # comma-separated, in the folds file or else in the training file
    public_fraction: float = 0.3
    seed: int = 0


@dataclass(frozen=True, eq=False)
class Dataset:
    layout: Layout
    features: pd.DataFrame | None
    test_features: pd.DataFrame | None
    public: HiddenLabels | None
    private: HiddenLabels | None
    notes: list[Problem]  # what the host is told
    files: HostFiles  # the test file's rows are in the served order

    @property
    def has_references(self) -> bool:
        """Whether the screen can train models of its own."""
        return self.features is not None and _references_fit(self.layout)

    def train_csv(self, file: IO[bytes]) -> None:
        layout, y = self.layout, self.layout.truth.y
        columns = _served(layout.train_index, self.files.train, layout.feature_columns)
        write_csv(columns | {layout.target_column: pa.array(layout.classes).take(y) if layout.classes else y}, file)

    def test_csv(self, file: IO[bytes]) -> None:
        """Only the id and the features, so that a label left in the file under any name cannot get out."""
        assert self.layout.test_index is not None
        features = [] if self.test_features is None else list(self.test_features.columns)
        write_csv(_served(self.layout.test_index, self.files.test, features), file)


def _references_fit(layout: Layout) -> bool:
    return limits.references_fit(layout.n_train + layout.n_test, len(layout.classes))


def _served(index: IdIndex, table: Table | None, features: Sequence[str]) -> Columns:
    columns: Columns = dict(index.columns)
    rest = [name for name in features if name not in columns]
    return columns | {name: _for_download(table, table.require(name, "a feature")) for name in rest if table}


def _for_download(table: Table, name: str) -> Column:
    """Most columns hold nothing but digits, points and signs, and need no closer look."""
    column = table.columns[name]
    is_plain = cells.is_text(column) and table.decimal != ","
    if is_plain and not any(text.translate(None, b"0123456789.-") for text in cell_bytes(column)):
        return column
    return clean_column(table, name)


def read_dataset(
    setup: Setup,
    *,
    train: Source,
    test: Source | None = None,
    solution: Source | None = None,
    folds: Source | None = None,
    sample: Source | None = None,
    secret_seed: int = 0,
    hosted: bool = False,
) -> Dataset:
    """A competition that is to be served to others."""
    files = read_files(train, test, solution, folds, sample, names=[setup.target_column, setup.id_column])
    dataset = build_dataset(setup, files, read_layout(setup, files), secret_seed=secret_seed, hosted=hosted)
    refuse_formulas(dataset.layout)
    return dataset


def read_layout(setup: Setup, files: HostFiles) -> Layout:
    """The rows, the labels and the folds. `build_dataset` adds the rest."""
    train = files.train
    target = find_target(files, setup.target_column)
    named = named_id_columns(files, setup.id_column, target)
    reserved = list(filter(None, (setup.group_column, setup.time_column)))
    train_id = find_train_id(files, named, target, reserved)
    problems: list[Problem] = []
    with collecting(problems):
        train_index = read_ids(train, train_id)
    with collecting(problems):
        test_index = _test_index(files, named, train_id, target, reserved) if files.has_test_rows else None
    with collecting(problems):
        y, classes = read_target(train, target, setup.task, setup.positive_class)
        limits.check_stack_size(len(y), len(classes), 1)
    with collecting(problems):
        metric = get_metric(setup.metric, setup.task)
    with collecting(problems):
        times = read_times(train, train.require(setup.time_column, "the time")) if setup.time_column else None
    with collecting(problems):
        group_name = train.require(setup.group_column, "the group") if setup.group_column else None
    refuse_if(problems)
    limits.check_model_size(len(y) + (0 if test_index is None else len(test_index)), len(classes))
    if metric.objective == "squared_log" and y.min() < 0:
        raise Refusal.of("negative_target", f"{metric.label} needs a target that is never negative. Choose RMSE.")

    fold_names = _fold_columns(train, setup, own=files.folds is None)
    # Each of several id columns repeats, as the shop and the day do, and is a feature too.
    not_features = {target, *fold_names, *(train_id if len(train_id) == 1 else ())}
    features = [name for name in train.columns if name not in not_features and not is_row_counter(train, name)]
    groups = cells.encode(train.columns[group_name])[0].astype(np.intp) if group_name else None
    truth = Truth(setup.task, metric.name, y, np.empty((len(y), 0), np.int32), len(classes), False, groups, times)
    layout = Layout(truth, target, classes, train_index, test_index, feature_columns=features)
    if files.folds:
        return with_folds(layout, setup, train, _from_folds_file(files.folds, layout, setup, train))
    declared = fold_names if setup.fold_columns else [name for name in fold_names if not _is_empty(train, name)]
    if declared and (setup.fold_columns or not setup.fold_scheme):
        return with_folds(layout, setup, train, read_folds(train, declared))
    scheme = setup.fold_scheme or default_scheme(setup)
    settings = {name: getattr(setup, name) for name in ("n_folds", "repeats", "holdout", "seed")}
    folds = make_folds(y, setup.task, scheme=scheme, groups=groups, times=times, **settings)
    truth = replace(truth, folds=folds, ordered=scheme == "time" or times is not None)
    return replace(layout, truth=truth, fold_scheme=scheme)


def with_folds(layout: Layout, setup: Setup, train: Table, folds: Array) -> Layout:
    """The layout on imported folds, which must respect its groups and times."""
    truth = layout.truth
    if setup.group_column and truth.groups is not None:
        require_whole_groups(folds, train, train.require(setup.group_column, "the group"), truth.groups)
    ordered = truth.times is not None or setup.fold_scheme == "time"
    truth = replace(truth, folds=in_time_order(folds, truth.times) if ordered else folds, ordered=ordered)
    return replace(layout, truth=truth, fold_scheme="imported")


def build_dataset(
    setup: Setup, files: HostFiles, layout: Layout, *, secret_seed: int = 0, hosted: bool = False
) -> Dataset:
    notes = [Problem("how_read", remark) for table in files.tables for remark in table.remarks]
    layout, solution = _with_sample_and_solution(setup, files, layout, secret_seed)
    public = private = None
    if solution:
        serving = plan_serving(files, layout, solution, secret_seed, hosted)
        files, layout = serving.apply(files, layout)
        public, private = (solution.part(usage, serving.order) for usage in (PUBLIC, PRIVATE))
        notes += [*solution.notes, *serving.notes]
    features, test_features = _typed_features(_shared_features(layout, files, notes), files)
    text = [] if features is None else list(features.select_dtypes(exclude=["number", "bool", "datetime"]))
    layout = replace(layout, text_columns=text, conventions=conventions_of(files.train, files.test))
    notes += [*remarks_on(layout, files.train), *_test_file_notes(layout, files.test)]
    if features is not None and not _references_fit(layout):
        message = (
            "With so many rows and classes, the screen's reference models would not fit in memory. It will judge "
            "each model against the others alone."
        )
        notes.append(Problem("no_reference_models", message))
    return Dataset(layout, features, test_features, public, private, notes, files)


def default_scheme(setup: Setup) -> str:
    if setup.time_column or setup.group_column:
        return "time" if setup.time_column else "grouped"
    return "shuffled" if setup.task == "regression" else "stratified"


def _test_index(files: HostFiles, named: list[str], train_id: list[str], target: str, reserved: list[str]) -> IdIndex:
    table, names = find_test_id(files, named, train_id, target, reserved)
    index = read_ids(table, names, taken=[name for name in files.train.columns if name not in train_id])
    # A column that both files have goes by one name, the training file's, in every download.
    index = IdIndex({files.train.find(name) or name: ids for name, ids in index.columns.items()}, index.numbered)
    if files.test and table is files.sample:
        return in_order_of_parts(in_row_order(table, names, index), files.test)
    return index


def _fold_columns(train: Table, setup: Setup, own: bool) -> list[str]:
    if own and setup.fold_columns:
        return [train.require(name, "folds") for name in split_names(setup.fold_columns)]
    first = [name for name in train.columns if plain(name) in ("fold", "kfold") and name != setup.target_column]
    return first + [name for name in train.columns if first and re.fullmatch(r"k?fold\d+", plain(name))]


def _from_folds_file(table: Table, layout: Layout, setup: Setup, train: Table) -> Array:
    alignment = align_with(table, Wanted(layout.train_index, "training row"), train)
    if setup.fold_columns:
        names = [table.require(name, "folds") for name in split_names(setup.fold_columns)]
    else:
        keys = key_columns(table, alignment)
        rest = [name for name in table.columns if name not in keys]
        # A bare array's columns are only numbered, as features may be too.
        own = [name for name in rest if not (table.has_header and train.find(name))]
        names = [name for name in rest if is_fold_name(name)] or own or rest[: len(rest) == 1]
    return alignment.arrange(read_folds(table, names), gap=-1)


def _with_sample_and_solution(
    setup: Setup, files: HostFiles, layout: Layout, secret_seed: int
) -> tuple[Layout, Solution | None]:
    solution = None
    if layout.test_index is None:
        return layout, solution
    wanted = Wanted(layout.test_index, "test row", not_ids=[layout.target_column])
    problems: list[Problem] = []
    if files.solution:
        settings = {name: getattr(setup, name) for name in ("public_fraction", "group_column", "time_column")}
        with collecting(problems):
            solution = read_solution(files, layout, wanted, secret_seed=secret_seed, **settings)
    if files.sample:
        with collecting(problems):
            layout = replace(layout, sample=read_sample(files.sample, layout, wanted, files.test))
    refuse_if(problems)
    return layout, solution


def _is_empty(table: Table, name: str) -> bool:
    parts = (cells.sample(table.columns[name]), table.columns[name])
    return all(pc.all(cells.is_missing(cells.as_text(part))).as_py() for part in parts)


def _shared_features(layout: Layout, files: HostFiles, notes: list[Problem]) -> list[str]:
    """A column that the test rows lack, or have no value in, predicts nothing for them."""
    names, train, test = layout.feature_columns, files.train, files.test
    if layout.test_index is None:
        return names
    shared = [name for name in names if test and (twin := test.find(name)) and not _is_empty(test, twin)]
    if lacking := [name for name in names if name not in shared]:
        message = (
            f"The test rows have no value under {quoted(lacking)} of {train.name}, so none of those is used as a "
            "feature."
        )
        notes.append(Problem("train_only_columns", message, len(lacking), examples(lacking)))
    return shared


def _typed_features(names: list[str], files: HostFiles) -> tuple[pd.DataFrame | None, pd.DataFrame | None]:
    if not names:
        return None, None
    tables = [table for table in (files.train, files.test) if table]
    places = ([(table, table.require(name, "a feature")) for table in tables] for name in names)
    typed = dict(zip(names, map_in_threads(typed_columns, places, len(names) * files.train.n_rows), strict=True))
    features = to_frame({name: columns[0] for name, columns in typed.items()})
    return features, to_frame({name: columns[1] for name, columns in typed.items()}) if files.test else None


def _test_file_notes(layout: Layout, test: Table | None) -> list[Problem]:
    notes = []
    if test and test.find(layout.target_column):
        target = quoted([layout.target_column])
        message = f"{test.name} still held the target {target}. It was stripped from the download."
        notes.append(Problem("target_in_test", message))
    if test and layout.test_index is not None and layout.test_index.numbered and not layout.train_index.numbered:
        message = (
            f"{test.name} has no {quoted(layout.id_columns('oof'))} and no other id, so its rows were numbered from 0."
        )
        notes.append(Problem("test_rows_numbered", message))
    return notes
