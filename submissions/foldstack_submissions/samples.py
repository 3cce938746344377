"""A host's sample submission, of which only the shape and the row order are kept."""

from foldstack_stacking.problems import Refusal

from .class_columns import class_groups
from .layout import Content, Layout, Sample
from .names import is_index_name
from .rows import Wanted, align
from .tables import Table
from .wording import quoted


def read_sample(table: Table, layout: Layout, wanted: Wanted) -> Sample:
    alignment = align(table, wanted)
    id_column = None if alignment.by_number else alignment.column or table.find(layout.id_column)
    columns = [name for name in table.columns if name != id_column and not is_index_name(name)]
    header = [name for name in table.columns if name == id_column or name in columns]
    if len(columns) == 1:
        return Sample(header, id_column, _single_content(layout), columns, alignment.rows)
    groups = class_groups(columns, layout.classes) if layout.classes else []
    if len(groups) != 1 or len(columns) != len(layout.classes):
        message = (
            f"{table.name} has the columns {quoted(list(table.columns))}. A sample submission has the id, and then "
            "one column for the prediction or one named after each class."
        )
        raise Refusal.of("bad_sample", message)
    return Sample(header, id_column, "classes", list(groups[0].columns), alignment.rows)


def _single_content(layout: Layout) -> Content:
    if layout.metric.needs == "ranking":
        return "ranking"
    return "label" if layout.metric.needs == "labels" or layout.truth.task == "multiclass" else "value"
