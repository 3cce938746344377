"""The job that reads a host's files, fixes the folds and trains the reference models."""

from functools import partial
from pathlib import Path
from typing import Any

from foldstack_platform.competitions.data import store_frame, store_labels
from foldstack_platform.competitions.models import Competition, ReferenceModel
from foldstack_platform.files.cache import store_array
from foldstack_platform.files.sources import source_of
from foldstack_platform.files.storage import scratch_folder, store_path, store_written
from foldstack_platform.jobs.leases import Lease
from foldstack_platform.leaderboards.publishing import publish_live
from foldstack_stacking.folds import fingerprint
from foldstack_stacking.screen.references import train_references
from foldstack_submissions import export
from foldstack_submissions.dataset import Dataset, Setup, read_dataset
from foldstack_submissions.wording import join_names


def prepare_competition(competition: Competition, lease: Lease) -> None:
    with scratch_folder() as folder:
        sources = {file.role: source_of(file.file, file.name, folder) for file in competition.originals.all()}
        dataset = read_dataset(
            Setup(**competition.setup), secret_seed=competition.secret_seed, hosted=competition.hosted, **sources
        )
        files = _store_files(dataset, folder)
    references = _train_references(dataset)
    notes = [note.as_dict() for note in dataset.notes]
    with lease.finishing():
        competition.references.add(*references, bulk=False)
        competition.finish(facts=_facts(dataset), notes=notes, **files)
        publish_live(competition)


def _store_files(dataset: Dataset, folder: Path) -> dict[str, Any]:
    layout = dataset.layout
    layout.save(folder / "layout")
    has_test = layout.test_index is not None
    return {
        "layout_file": store_path(folder / "layout"),
        "train_csv": store_written(dataset.train_csv),
        "folds_csv": store_written(partial(export.write_folds, layout)),
        "test_csv": store_written(dataset.test_csv) if has_test else "",
        "sample_csv": store_written(partial(export.write_sample, layout)) if has_test else "",
        "features_file": store_frame(dataset.features),
        "test_features_file": store_frame(dataset.test_features),
        "public_labels": store_labels(dataset.public),
        "private_labels": store_labels(dataset.private),
    }


def _train_references(dataset: Dataset) -> list[ReferenceModel]:
    if dataset.features is None:
        return []
    trained = train_references(dataset.layout.truth, dataset.features, dataset.test_features)
    return [
        ReferenceModel(name=name, oof_array=store_array(model.oof), test_array=store_array(model.test))
        for name, model in trained.items()
    ]


def _facts(dataset: Dataset) -> dict[str, Any]:
    layout, truth = dataset.layout, dataset.layout.truth
    train = layout.train_index
    test = train if layout.test_index is None else layout.test_index
    has_own_test_id = (test.names, test.numbered) != (train.names, train.numbered)
    return {
        "id_column": join_names(train.names),
        "test_id_column": join_names(test.names) if has_own_test_id else None,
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
