"""The competition that a folder implies: its labels, its test rows and its folds."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from foldstack.folders import data_file
from foldstack.offline.proposals import with_proposals
from foldstack.packing import source_of
from foldstack_stacking.metrics import DEFAULT_METRIC
from foldstack_stacking.problems import Refusal
from foldstack_stacking.truth import Array
from foldstack_submissions import export
from foldstack_submissions.bulk import Part
from foldstack_submissions.columns import Sheet, same_partition
from foldstack_submissions.dataset import Dataset, Setup, find_id, read_dataset
from foldstack_submissions.imported_folds import read_folds
from foldstack_submissions.layout import Layout
from foldstack_submissions.predictions import open_table, wanted_rows
from foldstack_submissions.rows import align, read_ids
from foldstack_submissions.tables import Hints, Source, Table, read_table

DATA_FILES = {"train": "train", "test": "test", "folds": "folds", "sample": "sample_submission"}
VOTERS = 15  # files consulted on the folds and the test rows, so that a faulty one is outvoted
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


def gather(
    data: Mapping[str, Path], settings: Mapping[str, Any], parts: Sequence[Part], scratch: Path
) -> tuple[Dataset, list[str]]:
    """The data set, and sentences on what had to be inferred."""
    settings = with_proposals(data["train"], data.get("test"), settings)
    setup = Setup(**{"metric": DEFAULT_METRIC[settings["task"]], **settings})
    sources: dict[str, Any] = {role: source_of(path) for role, path in data.items()}
    notes = [f"Read {', '.join(map(str, data.values()))}. The target is '{setup.target_column}' ({setup.task})."]
    if not {"test", "sample"} & data.keys() and (listing := _test_rows(sources["train"], setup, parts, scratch)):
        sources["test"] = listing
        notes.append(f"The test rows, and their order, were taken from {listing.name}.")
    dataset = read_dataset(setup, **sources)
    if dataset.layout.fold_scheme != "imported":
        declared = list(islice(_declared_folds(dataset.layout, parts), VOTERS))
        if declared:
            folds = _as_file(dataset.layout, _commonest(declared), scratch)
            dataset = read_dataset(setup, **sources, folds=folds)
        notes.append("The folds are those that the prediction files declare." if declared else NEW_FOLDS)
    return dataset, notes + [note.message for note in dataset.notes if note.code != "target_in_test"]


def _test_rows(train: Source, setup: Setup, parts: Sequence[Part], scratch: Path) -> Source | None:
    """A file of the ids that most test predictions cover."""
    sources = [part.test for part in parts if part.test]
    if not sources:
        return None
    id_column = find_id(read_table(train), None, setup)
    listings = list(islice(_listings(sources, id_column), VOTERS))
    if not listings:
        raise Refusal.of("no_test_ids", "No test prediction file lists the test rows' ids. Give --test or --sample.")
    ((length, _),) = Counter(table.n_rows for table in listings).most_common(1)
    table = next(table for table in listings if table.n_rows == length)
    ids = {id_column: table.text(table.require(id_column, "the id"))} if id_column else {"row": np.arange(length)}
    with (scratch / "test.csv").open("wb") as file:
        export.write_csv(ids, file)
    return Source(table.name, scratch / "test.csv")


def _listings(sources: Iterable[Source], id_column: str | None) -> Iterator[Table]:
    for source in sources:
        with suppress(Refusal):  # the file is rejected later, with its reasons
            table = read_table(source, Hints([id_column or "id"], side="test"))
            if id_column:
                read_ids(table, table.require(id_column, "the id"))
            yield table


def _declared_folds(layout: Layout, parts: Iterable[Part]) -> Iterator[Array]:
    # Any row may be absent for now: the first block of time-ordered folds has no predictions.
    wanted = replace(wanted_rows(layout, "oof"), needed=np.zeros(layout.n_train, bool))
    for source in (part.oof for part in parts if part.oof):
        with suppress(Refusal):
            table = open_table(layout, source, "oof", {})
            sheet = Sheet(layout, "oof", table, align(table, wanted))
            yield sheet.alignment.arrange(read_folds(table, sheet.fold_columns), gap=-1)


def _commonest(declared: Sequence[Array]) -> Array:
    """A tie goes to the folds that cover more rows, since the others may come from a file that was cut short."""

    def support(folds: Array) -> tuple[int, int]:
        return sum(same_partition(folds[:, 0] + 1, other[:, 0] + 1) for other in declared), (folds[:, 0] >= 0).sum()

    return max(declared, key=support)


def _as_file(layout: Layout, folds: Array, scratch: Path) -> Source:
    truth = replace(layout.truth, folds=folds)
    with (scratch / "folds.csv").open("wb") as file:
        export.write_folds(replace(layout, truth=truth), file)
    return Source("the predictions' fold column", scratch / "folds.csv")
