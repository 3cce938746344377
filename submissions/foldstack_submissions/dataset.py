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
from foldstack_stacking.truth import Array, HiddenLabels, Task, Truth

from . import cells, limits
from .export import Columns, unused_name, write_csv
from .features import clean_column, to_frame, typed_columns
from .ids import IdIndex, row_numbers
from .imported_folds import in_time_order, read_folds, read_times, require_whole_groups
from .layout import Layout
from .names import is_fold_name, is_id_name, is_index_name, plain
from .remarks import remarks_on
from .rows import Wanted, align, could_be_ids, index_columns, read_ids
from .samples import read_sample
from .tables import Hints, Source, Table, read_table
from .targets import read_solution, read_target
from .wording import collecting, examples, quoted, refuse_if, split_names


@dataclass(frozen=True)
class Setup:
    task: Task
    metric: str
    target_column: str
    id_column: str | None = None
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
    train_columns: Columns
    test_columns: Columns

    def train_csv(self, file: IO[bytes]) -> None:
        write_csv(self.train_columns, file)

    def test_csv(self, file: IO[bytes]) -> None:
        write_csv(self.test_columns, file)


def read_dataset(
    setup: Setup,
    *,
    train: Source,
    test: Source | None = None,
    solution: Source | None = None,
    folds: Source | None = None,
    sample: Source | None = None,
    secret_seed: int = 0,
) -> Dataset:
    names = [setup.target_column, setup.id_column or "id", "fold", "usage"]
    train_table = read_table(train, Hints(names))
    target = train_table.require(setup.target_column, "the target")
    names += list(train_table.columns)
    # Without a test file, the solution or the sample says which rows there are to predict.
    listing = test or solution or sample
    test_table = read_table(listing, Hints(names)) if listing else None
    fold_table = read_table(folds, Hints(names, [train_table.n_rows])) if folds else None
    hidden_hints = Hints(names, [test_table.n_rows] if test_table else ())
    solution_table, sample_table = (read_table(file, hidden_hints) if file else None for file in (solution, sample))
    id_name = find_id(train_table, test_table, setup, [fold_table, solution_table, sample_table])

    notes: list[Problem] = []
    fold_names = _fold_columns(train_table, setup, own=fold_table is None)
    layout = _read_layout(setup, train_table, test_table, fold_table, id_name, fold_names)
    others = [name for name in train_table.columns if name not in (id_name, target, *fold_names)]
    others = [name for name in others if not _is_row_counter(train_table, name)]
    pairs = _shared_features(
        others, train_table, test_table if test else None, has_test_rows=bool(listing), notes=notes
    )
    features, test_features = _typed_features(pairs, train_table, test_table)
    text = [] if features is None else list(features.select_dtypes(exclude=["number", "bool", "datetime"]))
    layout = replace(layout, feature_columns=others, text_columns=text)
    notes += remarks_on(layout, train_table)
    if test and test_table and test_table.find(target):
        message = f"{test.name} still held the target {quoted([target])}. It was stripped from the download."
        notes.append(Problem("target_in_test", message))

    layout, public, private = _read_hidden_side(setup, layout, solution_table, sample_table, secret_seed)
    if solution and private is not None and not len(private.rows):
        message = (
            f"{solution.name} has no Private rows, so the public ranking will be the final one, and teams can overfit "
            "it. To keep rows back, mark some Private or remove the Usage column, and create the competition again."
        )
        notes.append(Problem("no_private_rows", message))
    train_columns: Columns = {layout.id_column: layout.train_ids}
    train_columns |= {name: clean_column(train_table, name) for name in others}
    y = layout.truth.y
    train_columns[target] = pa.array(layout.classes).take(y) if layout.classes else y
    test_columns: Columns = {layout.id_column: layout.test_ids}
    test_columns |= {name: clean_column(test_table, twin) for name, twin in pairs.items() if test_table}
    return Dataset(layout, features, test_features, public, private, notes, train_columns, test_columns)


def find_id(train: Table, test: Table | None, setup: Setup, keyed: Sequence[Table | None] = ()) -> str | None:
    """The column that the host named, or else one that is plainly the id. None means that rows are numbered.

    `keyed` are the files that need an id and no feature, so that a column which they share gives it away.
    """
    if setup.id_column:
        name = train.require(setup.id_column, "the id")
        if name == train.find(setup.target_column):
            raise Refusal.of("id_is_target", f"{quoted([name])} cannot be both the id and the target. Choose again.")
        return name
    reserved = [train.find(name) for name in (setup.target_column, setup.group_column, setup.time_column)]
    columns = [name for name in train.columns if name not in reserved]
    if named := next((name for name in columns if plain(name) == "id"), None):
        return named
    shared = [name for name in columns if any(table and table.find(name) for table in keyed)]
    likely = [name for name in [*shared, *columns] if is_id_name(name)]
    likely += [name for name in shared if could_be_ids(train, name) and not is_index_name(name)]
    likely += [name for name in columns[:1] if _holds_codes(train, name)]
    likely += [name for name in columns[:1] if is_index_name(name) and _is_row_counter(train, name)]
    return next((name for name in likely if _is_unique(train, name) and (test is None or test.find(name))), None)


def _is_unique(table: Table, name: str) -> bool:
    return bool(pc.count_distinct(table.columns[name]).as_py() == table.n_rows)


def _holds_codes(table: Table, name: str) -> bool:
    """Such as file names: text that is neither prose, a number nor a date."""
    column = cells.sample(table.columns[name])
    if not cells.is_text(column) or cells.looks_numeric(column):
        return False
    return not pc.any(pc.match_substring_regex(column, r"\s|^\d+[-/.]\d+[-/.]\d+")).as_py()


def _is_row_counter(table: Table, name: str) -> bool:
    if not is_index_name(name) or not cells.looks_numeric(table.columns[name]):
        return False
    values = table.numbers(name).values
    return bool(np.array_equal(values, np.rint(values))) and _is_unique(table, name)


def _fold_columns(train: Table, setup: Setup, own: bool) -> list[str]:
    if own and setup.fold_columns:
        return [train.require(name, "folds") for name in split_names(setup.fold_columns)]
    first = [name for name in train.columns if plain(name) in ("fold", "kfold") and name != setup.target_column]
    return first + [name for name in train.columns if first and re.fullmatch(r"k?fold\d+", plain(name))]


def _read_layout(
    setup: Setup, train: Table, test: Table | None, folds: Table | None, id_name: str | None, fold_names: list[str]
) -> Layout:
    target = train.require(setup.target_column, "the target")
    problems: list[Problem] = []
    with collecting(problems):
        train_ids = _ids(train, id_name)
    with collecting(problems):
        test_ids = _ids(test, id_name and test.require(id_name, "the id")) if test else None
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
    if metric.objective == "squared_log" and y.min() < 0:
        raise Refusal.of("negative_target", f"{metric.label} needs a target that is never negative. Choose RMSE.")

    id_column = unused_name("id", train.columns) if id_name is None or id_name.startswith("Unnamed: ") else id_name
    groups = cells.encode(train.columns[group_name])[0].astype(np.intp) if group_name else None
    if folds or (fold_names and (setup.fold_columns or not setup.fold_scheme)):
        wanted = Wanted(IdIndex(train_ids), id_column, "training row")
        assigned = _imported(folds, wanted, setup, train) if folds else read_folds(train, fold_names)
        scheme, ordered = "imported", times is not None or setup.fold_scheme == "time"
        if group_name and groups is not None:
            require_whole_groups(assigned, train, group_name, groups)
        assigned = in_time_order(assigned, times) if ordered else assigned
    else:
        scheme = setup.fold_scheme or default_scheme(setup)
        settings = {name: getattr(setup, name) for name in ("n_folds", "repeats", "holdout", "seed")}
        assigned = make_folds(y, setup.task, scheme=scheme, groups=groups, times=times, **settings)
        ordered = scheme == "time" or times is not None
    truth = Truth(setup.task, metric.name, y, assigned, len(classes), ordered, groups, times)
    return Layout(truth, id_column, target, classes, train_ids, test_ids, scheme)


def default_scheme(setup: Setup) -> str:
    if setup.time_column or setup.group_column:
        return "time" if setup.time_column else "grouped"
    return "shuffled" if setup.task == "regression" else "stratified"


def _ids(table: Table, name: str | None) -> pa.StringArray:
    return read_ids(table, name) if name else row_numbers(table.n_rows)


def _imported(table: Table, wanted: Wanted, setup: Setup, train: Table) -> Array:
    alignment = align(table, wanted)
    if setup.fold_columns:
        names = [table.require(name, "folds") for name in split_names(setup.fold_columns)]
    else:
        rest = [name for name in table.columns if name not in (alignment.column, *index_columns(table, wanted))]
        names = [name for name in rest if is_fold_name(name)] or [name for name in rest if not train.find(name)]
    return alignment.arrange(read_folds(table, names), gap=-1)


def _shared_features(
    names: Sequence[str], train: Table, test: Table | None, has_test_rows: bool, notes: list[Problem]
) -> dict[str, str]:
    """Each feature, with its name in the test file. A column that the test rows lack predicts nothing for them."""
    if not has_test_rows:
        return {name: name for name in names}
    pairs = {name: twin for name in names if test and (twin := test.find(name))}
    if lacking := [name for name in names if name not in pairs]:
        message = (
            f"The test rows lack {quoted(lacking)} of {train.name}, so the server uses none of those as a feature."
        )
        notes.append(Problem("train_only_columns", message, len(lacking), examples(lacking)))
    return pairs


def _typed_features(
    pairs: dict[str, str], train: Table, test: Table | None
) -> tuple[pd.DataFrame | None, pd.DataFrame | None]:
    if not pairs:
        return None, None
    typed = {name: typed_columns([(train, name), *([(test, twin)] if test else [])]) for name, twin in pairs.items()}
    features = to_frame({name: columns[0] for name, columns in typed.items()})
    return features, to_frame({name: columns[1] for name, columns in typed.items()}) if test else None


def _read_hidden_side(
    setup: Setup, layout: Layout, solution: Table | None, sample: Table | None, secret_seed: int
) -> tuple[Layout, HiddenLabels | None, HiddenLabels | None]:
    public = private = None
    if layout.test_index is None:
        return layout, public, private
    wanted = Wanted(layout.test_index, layout.id_column, "test row", not_ids=[layout.target_column])
    problems: list[Problem] = []
    if solution:
        with collecting(problems):
            public, private = read_solution(solution, layout, wanted, setup.public_fraction, secret_seed)
    if sample:
        with collecting(problems):
            layout = replace(layout, sample=read_sample(sample, layout, wanted))
    refuse_if(problems)
    return layout, public, private
