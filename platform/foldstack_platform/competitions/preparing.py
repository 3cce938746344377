"""The job that reads a host's files and fixes the folds, after which the competition takes uploads."""

import operator
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from foldstack_platform.competitions.data import store_frame, store_labels
from foldstack_platform.competitions.models import Competition, ReferenceTraining
from foldstack_platform.files.sources import source_of
from foldstack_platform.files.storage import scratch_folder, store_draft, store_written
from foldstack_platform.jobs.leases import Lease
from foldstack_platform.jobs.queue import enqueue
from foldstack_platform.leaderboards.publishing import publish_live
from foldstack_stacking.folds import fingerprint
from foldstack_stacking.threads import map_in_threads
from foldstack_submissions.dataset import Dataset, Setup, read_dataset


def prepare_competition(competition: Competition, lease: Lease) -> None:
    setup = Setup(**competition.setup)
    with scratch_folder() as folder:
        sources = {file.role: source_of(file.file, file.name, folder) for file in competition.originals.all()}
        dataset = read_dataset(setup, secret_seed=competition.secret_seed, hosted=competition.hosted, **sources)
        files = _store_files(dataset, folder)
    notes = [note.as_dict() for note in dataset.notes]
    with lease.finishing():
        competition.finish(facts=_facts(dataset), notes=notes, **files)
        publish_live(competition)
        if dataset.has_references:
            training = ReferenceTraining.objects.create(competition=competition)
            enqueue("references", training, competition_id=competition.pk)


def _store_files(dataset: Dataset, folder: Path) -> dict[str, Any]:
    layout = dataset.layout
    layout.save(folder / "layout")
    writers: dict[str, Callable[[], str]] = {
        "train_csv": partial(store_written, dataset.train_csv),
        "features_file": partial(store_frame, dataset.features),
        "test_csv": partial(store_written, dataset.test_csv) if layout.n_test else lambda: "",
        "test_features_file": partial(store_frame, dataset.test_features),
        "layout_file": partial(store_draft, folder / "layout"),
        "public_labels": partial(store_labels, dataset.public),
        "private_labels": partial(store_labels, dataset.private),
    }
    cells = layout.n_train * len(layout.feature_columns)
    return dict(zip(writers, map_in_threads(operator.call, writers.values(), cells), strict=True))


def _facts(dataset: Dataset) -> dict[str, Any]:
    layout, truth = dataset.layout, dataset.layout.truth
    train = layout.train_index
    test = train if layout.test_index is None else layout.test_index
    has_own_test_id = (test.names, test.numbered) != (train.names, train.numbered)
    return {
        "id_column": ", ".join(train.names),
        "test_id_column": ", ".join(test.names) if has_own_test_id else None,
        "numbered": train.numbered,
        "test_numbered": test.numbered,
        "target_column": layout.target_column,
        "classes": list(layout.classes),
        "features": [] if dataset.features is None else list(map(str, dataset.features.columns)),
        "n_train": layout.n_train,
        "n_test": layout.n_test,
        "n_scored": int(truth.scored.sum()),
        "n_public": len(dataset.public.rows) if dataset.public else 0,
        "n_private": len(dataset.private.rows) if dataset.private else 0,
        "fold_scheme": layout.fold_scheme,
        "n_folds": int(truth.folds[:, 0].max()) + 1,
        "repeats": truth.folds.shape[1],
        "ordered": truth.ordered,
        "fold_fingerprint": fingerprint(truth.folds),
    }
