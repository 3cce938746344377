"""For the few queries that every request makes: building their SQL costs Django several times more than running it."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from django.db.models import Model, QuerySet

M = TypeVar("M", bound=Model)


def first_row(build: Callable[..., QuerySet[M]]) -> Callable[..., M | None]:
    """Turn a function that builds a queryset into one that returns its first row, with the SQL built once.

    The arguments are strings and integers, used only as values in exact filters. The queryset may neither
    annotate nor select related rows.
    """

    @cache
    def compile_for(types: tuple[type, ...]) -> tuple[type[M], str, tuple[Any, ...], list[Any]]:
        stand_ins = [kind(-1000 - position) for position, kind in enumerate(types)]
        queryset = build(*stand_ins)[:1]
        return queryset.model, *queryset.query.sql_with_params(), stand_ins

    def run(*arguments: str | int) -> M | None:
        model, sql, parameters, stand_ins = compile_for(tuple(map(type, arguments)))
        values = dict(zip(stand_ins, arguments, strict=True))
        rows = model._default_manager.raw(sql, [values.get(parameter, parameter) for parameter in parameters])
        return next(iter(rows), None)

    return run
