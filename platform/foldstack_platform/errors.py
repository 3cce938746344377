"""Refusals that services raise, each with the HTTP status that pages and the API answer with."""

import re
from typing import TypeVar

from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.db import models

from foldstack_stacking.problems import Problem, Refusal

T = TypeVar("T")
# Control characters, line and paragraph separators, and the unseen marks that hide or reorder text.
# The joiners that emoji and several scripts need are not among them.
_NOT_IN_NAMES = re.compile(r"[\x00-\x1f\x7f-\x9f\u200b\u2028-\u202e\u2060\u2066-\u2069\ufeff]+")


class Forbidden(Refusal):
    """The actor can see the thing but lacks the role."""


class NotFound(Refusal):
    """The thing does not exist, or the actor may not know that it does."""


class Conflict(Refusal):
    """The request is sound, but not in the thing's present state."""


class TooLarge(Refusal):
    """An input is past a stated limit of size."""


class TooMany(Refusal):
    """A quota or a rate limit is used up."""


_STATUS: dict[type[Refusal], int] = {Forbidden: 403, NotFound: 404, Conflict: 409, TooLarge: 413, TooMany: 429}


def status_of(refusal: Refusal) -> int:
    return _STATUS.get(type(refusal), 422)


def found(thing: T | None, what: str) -> T:
    if thing is None:
        raise NotFound.of("not_found", f"There is no such {what}, or you have no access to it.")
    return thing


def validate(instance: models.Model) -> None:
    """Check a model's own rules, and refuse with every broken one. Uniqueness is the caller's to explain."""
    fields = instance._meta.fields
    problems = [
        Problem("invalid_field", f"{field.name}: {fault}")
        for field in fields
        if isinstance(text := field.value_from_object(instance), str) and (fault := _fault_in(field.name, text))
    ]
    try:
        relations = [field.name for field in fields if field.is_relation]
        instance.full_clean(exclude=relations, validate_unique=False, validate_constraints=False)
    except ValidationError as error:
        problems += [
            Problem("invalid_field", message if name == NON_FIELD_ERRORS else f"{name}: {message}")
            for name, messages in error.message_dict.items()
            for message in messages
        ]
    if problems:
        raise Refusal(problems)


def _fault_in(field: str, text: str) -> str:
    if field.endswith(("name", "title")) and _NOT_IN_NAMES.search(text):
        return "Write it on one line, with no tabs, control characters or invisible marks."
    return "Remove the control characters from this text." if storable(text) != text else ""


def one_line(name: str) -> str:
    """A name that nobody typed here, such as a file's, made fit to keep and show."""
    return storable(_NOT_IN_NAMES.sub(" ", name)).strip()


def storable(text: str) -> str:
    """The text without what PostgreSQL cannot hold: NUL and lone surrogates."""
    return text.replace("\0", "").encode(errors="replace").decode()
