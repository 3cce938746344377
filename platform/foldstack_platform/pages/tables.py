"""Tables that are searched, sorted and paged by the address's `q`, `sort` and `page`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.core.paginator import Page
from django.db.models import F, Q, QuerySet
from django.http import HttpRequest

from foldstack_platform.errors import storable
from foldstack_platform.pages.helpers import PER_PAGE, paginate

LONGEST_QUERY = 200
Row = dict[str, Any]


@dataclass(frozen=True)
class Column:
    key: str
    label: str
    descending: bool = False  # which way a first click sorts
    text: bool = False  # searched, and aligned to the left
    wide: bool = False  # left out on a phone


@dataclass(frozen=True)
class Table:
    """Draw its head with results/head.html, and its search box with results/search.html."""

    columns: Sequence[Column]
    order: Column
    descending: bool
    query: str
    page: Page

    @property
    def shows(self) -> dict[str, bool]:
        return {column.key: True for column in self.columns}

    @property
    def headers(self) -> list[dict[str, Any]]:
        direction = "descending" if self.descending else "ascending"
        headers = []
        for column in self.columns:
            chosen = column == self.order
            descending = not self.descending if chosen else column.descending
            sort = f"-{column.key}" if descending else column.key
            headers.append({"column": column, "sort": sort, "direction": direction if chosen else ""})
        return headers


def _asked(request: HttpRequest, columns: Sequence[Column], default: str) -> tuple[Column, bool, str]:
    by_key = {column.key: column for column in columns}
    sort = request.GET.get("sort", "")
    order = by_key.get(sort.removeprefix("-"))
    query = storable(request.GET.get("q", "")).strip()[:LONGEST_QUERY]
    if order:
        return order, sort.startswith("-"), query
    return by_key[default], by_key[default].descending, query


def table_of_rows(
    request: HttpRequest, rows: Sequence[Row], columns: Sequence[Column], default: str, per_page: int = PER_PAGE
) -> Table:
    """A column that is empty in every row is left out, and a row with no value sorts last either way."""
    columns = [
        column for column in columns if column.key == default or any(row.get(column.key) is not None for row in rows)
    ]
    order, descending, query = _asked(request, columns, default)
    if wanted := query.casefold():
        searched = [column.key for column in columns if column.text]
        rows = [row for row in rows if any(wanted in (row.get(key) or "").casefold() for key in searched)]
    filled = [row for row in rows if row.get(order.key) is not None]
    filled.sort(key=lambda row: row[order.key].casefold() if order.text else row[order.key], reverse=descending)
    blank = [row for row in rows if row.get(order.key) is None]
    return Table(columns, order, descending, query, paginate(request, filled + blank, per_page))


def table_of_query(request: HttpRequest, rows: QuerySet, columns: Sequence[Column], default: str) -> Table:
    """The same in the database, where each column's key is a field."""
    order, descending, query = _asked(request, columns, default)
    if query:
        matches = [(f"{column.key}__icontains", query) for column in columns if column.text]
        rows = rows.filter(Q(*matches, _connector=Q.OR))
    sort = F(order.key).desc if descending else F(order.key).asc
    return Table(columns, order, descending, query, paginate(request, rows.order_by(sort(nulls_last=True), "-pk")))


def largest(rows: Sequence[Row], key: str) -> float:
    """What a full bar stands for."""
    return max((row.get(key) or 0 for row in rows), default=0)
