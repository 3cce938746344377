"""Reading as little of a competition's features as a web request needs."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.parquet as pq

from foldstack_platform.competitions.data import load_frame, load_layout
from foldstack_platform.competitions.models import Competition
from foldstack_platform.errors import Conflict
from foldstack_platform.files.cache import local_copy
from foldstack_platform.files.sources import source_of
from foldstack_platform.files.storage import scratch_folder
from foldstack_submissions.conventions import conventions_of
from foldstack_submissions.tables import Hints, read_table

if TYPE_CHECKING:
    import pandas as pd

SAMPLE_ROWS = 5000


def require_features(competition: Competition) -> None:
    if not competition.features_file:
        raise Conflict.of(
            "no_features", "This competition has no feature columns to train a model on. Upload predictions."
        )


def all_features(competition: Competition) -> pd.DataFrame:
    require_features(competition)
    return load_frame(competition.features_file)


def sample_features(competition: Competition) -> pd.DataFrame:
    require_features(competition)
    with pq.ParquetFile(local_copy(competition.features_file)) as table:
        return next(table.iter_batches(SAMPLE_ROWS)).to_pandas()


def load_conventions(competition: Competition) -> dict[str, Any]:
    """Layouts saved by version 0.1.0 lack them, so there the host's files are read again."""
    layout = load_layout(competition)
    if layout.conventions:
        return layout.conventions
    hints = Hints([layout.target_column, *layout.feature_columns], training_columns=layout.feature_columns)
    with scratch_folder() as folder:
        files = competition.originals.filter(role__in=["train", "test"])
        return conventions_of(
            **{file.role: read_table(source_of(file.file, file.name, folder), hints) for file in files}
        )


def numeric_features(competition: Competition) -> list[str]:
    if not competition.features_file:
        return []
    schema = pq.read_schema(local_copy(competition.features_file))
    return [field.name for field in schema if pa.types.is_integer(field.type) or pa.types.is_floating(field.type)]


def varying_features(competition: Competition) -> list[str]:
    """The numeric features that hold more than one value, by the Parquet file's own statistics."""
    numeric = numeric_features(competition)
    if not numeric:
        return []
    metadata = pq.read_metadata(local_copy(competition.features_file))
    extremes: dict[str, set[float]] = {name: set() for name in numeric}
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        for column in map(group.column, range(group.num_columns)):
            if column.path_in_schema in extremes and column.is_stats_set and column.statistics.has_min_max:
                extremes[column.path_in_schema] |= {column.statistics.min, column.statistics.max}
    return [name for name in numeric if len(extremes[name]) > 1]
