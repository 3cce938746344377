"""Shapes that several apps' routes use."""

from typing import Annotated, Any, Literal

from django.http import HttpRequest
from ninja import Schema
from pydantic import ConfigDict, Field

Id = Annotated[int, Field(ge=0, lt=2**63)]
ScopeName = Literal["team", "grand"]


class Input(Schema):
    """A JSON body. A misspelt field is refused, not ignored."""

    model_config = ConfigDict(extra="forbid")


class ChoiceOut(Schema):
    label: str
    option: str
    value: str


class ProblemOut(Schema):
    code: str
    message: str
    count: int | None = None
    examples: list[str] = []
    choices: list[ChoiceOut] = []


class ErrorOut(Schema):
    message: str
    problems: list[ProblemOut]


ERRORS = frozenset({400, 401, 403, 404, 409, 413, 422, 429})


def answers(schema: Any, status: int = 200) -> dict[Any, Any]:
    return {status: schema, ERRORS: ErrorOut}


BYTES = "application/octet-stream"


def a_file(media_type: str = "text/csv") -> dict[str, Any]:
    """Route options for a download."""
    content = {media_type: {"schema": {"type": "string", "format": "binary"}}}
    return {"response": answers(None), "openapi_extra": {"responses": {200: {"description": "OK", "content": content}}}}


def given(body: Schema) -> dict[str, Any]:
    """The fields that the caller set."""
    return {name: getattr(body, name) for name in body.model_fields_set}


IDEMPOTENT = {
    "parameters": [
        {
            "name": "Idempotency-Key",
            "in": "header",
            "description": "Any text. An upload repeated with the same key is answered with the first one.",
            "schema": {"type": "string", "maxLength": 200},
        }
    ]
}


def idempotency_key(request: HttpRequest) -> str:
    return request.headers.get("Idempotency-Key", "")
