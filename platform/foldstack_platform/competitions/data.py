"""A ready competition's stored data, loaded for work."""

from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd
from django.db.models.fields.files import FieldFile

from foldstack_platform.competitions.models import Competition
from foldstack_platform.files.cache import load_predictions, local_copy
from foldstack_platform.files.storage import store_written
from foldstack_stacking.truth import HiddenLabels, Predictions
from foldstack_submissions.layout import Layout


@lru_cache(maxsize=4)
def _layout_at(path: Path) -> Layout:
    return Layout.load(path)


def load_layout(competition: Competition) -> Layout:
    return _layout_at(local_copy(competition.layout_file))


def load_references(competition: Competition) -> dict[str, Predictions]:
    return {model.name: load_predictions(model.oof_array, model.test_array) for model in competition.references.all()}


def store_frame(frame: pd.DataFrame | None) -> str:
    if frame is None:
        return ""
    # Floats seldom repeat, and trying a dictionary on them doubles the time that writing takes.
    repeating = list(frame.select_dtypes(exclude="floating").columns)
    return store_written(lambda file: frame.to_parquet(file, index=False, use_dictionary=repeating))


def load_frame(file: FieldFile) -> pd.DataFrame | None:
    return pd.read_parquet(local_copy(file)) if file else None


def store_labels(labels: HiddenLabels | None) -> str:
    if labels is None or not len(labels.rows):
        return ""
    return store_written(lambda file: np.savez(file, rows=labels.rows, y=labels.y))


def load_labels(file: FieldFile) -> HiddenLabels | None:
    if not file:
        return None
    with np.load(local_copy(file)) as stored:
        return HiddenLabels(stored["rows"], stored["y"])
