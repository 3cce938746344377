"""A host's sample submission, of which only the shape and the row order are kept."""

from foldstack_stacking.problems import Refusal

from .class_columns import class_groups
from .host_files import align_with
from .layout import Content, Layout, Sample
from .names import is_index_name
from .one_target import several_targets
from .rows import Alignment, Wanted
from .tables import Table
from .wording import quoted


def read_sample(table: Table, layout: Layout, wanted: Wanted, test: Table | None) -> Sample:
    alignment = align_with(table, wanted, test)
    id_columns = _id_columns(table, alignment)
    keys = {*id_columns, *alignment.columns}
    columns = [name for name in table.columns if name not in keys and not is_index_name(name)]
    header = [name for name in table.columns if name in id_columns or name in columns]
    if len(columns) == 1:
        return Sample(header, id_columns, _single_content(layout), columns, alignment.rows)
    other_labels = set(layout.feature_columns) - set(wanted.index.names)
    if layout.target_column in columns and set(columns) <= {layout.target_column, *other_labels}:
        raise several_targets(columns)
    groups = class_groups(columns, layout.classes) if layout.classes else []
    if len(groups) != 1 or len(columns) != len(layout.classes):
        message = (
            f"{table.name} has the columns {quoted(list(table.columns))}. A sample submission has the id, and then "
            "one column for the prediction or one named after each class."
        )
        raise Refusal.of("bad_sample", message)
    return Sample(header, id_columns, "classes", list(groups[0].columns), alignment.rows)


def _id_columns(table: Table, alignment: Alignment) -> list[str]:
    if alignment.columns and not alignment.by_number:
        return list(alignment.columns)
    names = alignment.wanted.index.names
    named = list(filter(None, map(table.find, names)))
    return named if len(named) == len(names) else []


def _single_content(layout: Layout) -> Content:
    if layout.metric.needs == "ranking":
        return "ranking"
    return "label" if layout.metric.needs == "labels" or layout.truth.task == "multiclass" else "value"
