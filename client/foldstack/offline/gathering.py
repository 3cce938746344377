"""The competition that a folder implies: its labels, its test rows and its folds."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from foldstack.folders import data_file
from foldstack.offline.proposals import read_data, with_proposals
from foldstack_stacking.metrics import DEFAULT_METRIC
from foldstack_stacking.problems import Refusal
from foldstack_stacking.truth import Array
from foldstack_submissions.bulk import Part
from foldstack_submissions.columns import Sheet, same_partition
from foldstack_submissions.dataset import Dataset, Setup, build_dataset, read_layout, with_folds
from foldstack_submissions.identity import ids_of_predictions, ids_shown_by
from foldstack_submissions.ids import IdIndex
from foldstack_submissions.imported_folds import read_folds
from foldstack_submissions.layout import Layout
from foldstack_submissions.predictions import open_table
from foldstack_submissions.rows import align, wanted_rows
from foldstack_submissions.tables import Hints, Source, Table, read_table
from foldstack_submissions.wording import quoted, split_names

DATA_FILES = {"train": "train", "test": "test", "folds": "folds", "sample": "sample_submission"}
# Files are consulted on the folds and the test rows until some agree, so that a faulty one is outvoted.
AGREEING = 3
MAX_VOTERS = 15
NEW_FOLDS = (
    "No file gave the folds, so the stack was validated on new ones, and its score may be a little kind. "
    "Give --folds, or add a fold column to the predictions."
)


def find_data(folder: Path, given: Mapping[str, Path | None]) -> dict[str, Path]:
    """The files that were named, and else those of the usual names in the folder or beside the training file."""
    train = given["train"] or data_file(folder, "train") or data_file(folder.resolve().parent, "train")
    if train is None:
        raise Refusal.of(
            "no_train_file", f"There is no train.csv in {folder} or beside it. Give the labels as --train."
        )
    found = {
        role: given[role] or data_file(folder, stem) or data_file(train.parent, stem)
        for role, stem in DATA_FILES.items()
    }
    return {role: path for role, path in (found | {"train": train}).items() if path}


def gather(data: Mapping[str, Path], settings: Mapping[str, Any], parts: Sequence[Part]) -> tuple[Dataset, list[str]]:
    """The data set, and sentences on what had to be inferred."""
    files = read_data(data, settings)
    settings = with_proposals(files, settings)
    setup = Setup(**{"metric": DEFAULT_METRIC[settings["task"]], **settings})
    notes = [f"Read {', '.join(map(str, data.values()))}. The target is '{setup.target_column}' ({setup.task})."]
    tests = [part.test for part in parts if part.test]
    lists_test_rows = files.has_test_rows or not tests
    layout = read_layout(setup if lists_test_rows else _with_training_id(setup, files.train), files)
    if layout.train_index.numbered:
        notes.append(f"{files.train.name} has no ids, so its rows were numbered from 0.")
    if not lists_test_rows:
        name, index = _test_rows(layout, setup, tests)
        layout = replace(layout, test_index=index)
        notes.append(f"The test rows, and their order, were taken from {name}.")
    elif files.test and not files.sample and layout.test_index is not None and layout.test_index.numbered:
        if (shown := _agreed_test_ids(layout, files.test, tests)) is not None:
            layout = replace(layout, test_index=shown)
            notes.append(f"The test rows' id is {quoted(shown.names)}, as in the test predictions.")
        elif layout.train_index.numbered:
            notes.append(f"{files.test.name} has no ids either. If a column holds them, name it with --id.")
    if layout.fold_scheme != "imported":
        declared = _agreed_folds(_declared_folds(layout, parts))
        layout = layout if declared is None else with_folds(layout, setup, files.train, declared)
        notes.append(NEW_FOLDS if declared is None else "The folds are those that the prediction files declare.")
    dataset = build_dataset(setup, files, layout)
    return dataset, notes + [note.message for note in dataset.notes if note.code != "target_in_test"]


def _with_training_id(setup: Setup, train: Table) -> Setup:
    """The id that was named may be that of the test predictions alone."""
    is_known = setup.id_column and any(map(train.find, [setup.id_column, *split_names(setup.id_column)]))
    return setup if is_known else replace(setup, id_column=None)


def _test_rows(layout: Layout, setup: Setup, sources: Sequence[Source]) -> tuple[str, IdIndex]:
    """The rows that most test predictions cover, and the file that they were taken from. Ids beat row numbers."""
    listings: list[tuple[str, IdIndex]] = []
    for source in sources:
        with suppress(Refusal):  # the file is rejected later, with its reasons
            table = read_table(source, Hints([*layout.id_columns("oof"), layout.target_column], side="test"))
            listings.append((table.name, ids_of_predictions(table, layout, setup.id_column)))
        votes = Counter(len(index) for _, index in listings if not index.numbered or layout.train_index.numbered)
        if max(votes.values(), default=0) >= AGREEING or votes.total() >= MAX_VOTERS:
            break
    if not votes:
        raise Refusal.of("no_test_ids", "No test prediction file lists the test rows' ids. Give --test or --sample.")
    ((length, _),) = votes.most_common(1)
    return min((listing for listing in listings if len(listing[1]) == length), key=lambda listing: listing[1].numbered)


def _agreed_test_ids(layout: Layout, test: Table, sources: Sequence[Source]) -> IdIndex | None:
    found: list[IdIndex | None] = []
    for source in sources[:MAX_VOTERS]:
        with suppress(Refusal):
            table = read_table(source, Hints([*test.columns, layout.target_column], side="test"))
            found.append(ids_shown_by(table, test, layout))
    shown = [index for index in found if index is not None]
    return shown[0] if shown and all(index.ids.equals(shown[0].ids) for index in shown) else None


def _declared_folds(layout: Layout, parts: Iterable[Part]) -> Iterator[Array]:
    # Any row may be absent for now: the first block of time-ordered folds has no predictions.
    wanted = replace(wanted_rows(layout, "oof"), needed=np.zeros(layout.n_train, bool))
    for source in (part.oof for part in parts if part.oof):
        with suppress(Refusal):
            table = open_table(layout, source, "oof", {})
            sheet = Sheet(layout, "oof", table, align(table, wanted))
            yield sheet.alignment.arrange(read_folds(table, sheet.fold_columns), gap=-1)


def _agreed_folds(declared: Iterable[Array]) -> Array | None:
    """A tie goes to the folds that cover more rows, since the others may come from a file that was cut short."""
    heard: list[Array] = []

    def support(folds: Array) -> tuple[int, int]:
        return sum(same_partition(folds[:, 0] + 1, other[:, 0] + 1) for other in heard), (folds[:, 0] >= 0).sum()

    for folds in declared:
        heard.append(folds)
        if support(folds)[0] >= AGREEING or len(heard) >= MAX_VOTERS:
            break
    return max(heard, key=support, default=None)
