"""Every failure of the API, in one shape: a message, and the problems behind it."""

import logging

from django.core.exceptions import BadRequest, SuspiciousOperation
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.http.multipartparser import MultiPartParserError
from ninja import NinjaAPI
from ninja.errors import AuthenticationError, HttpError, ValidationError

from foldstack_platform.errors import status_of
from foldstack_stacking.problems import Problem, Refusal

log = logging.getLogger(__name__)


def error_response(refusal: Refusal, status: int | None = None) -> JsonResponse:
    body = {"message": str(refusal), "problems": [problem.as_dict() for problem in refusal.problems]}
    return JsonResponse(body, status=status or status_of(refusal))


def _answer(request: HttpRequest, error: Exception) -> HttpResponse:
    match error:
        case Refusal():
            return error_response(error)
        case ValidationError():
            return error_response(Refusal(_invalid_field(fault["loc"], fault["msg"]) for fault in error.errors))
        case AuthenticationError():
            message = "Send a valid API token as 'Authorization: Bearer TOKEN'. Create one on your account page."
            response = error_response(Refusal.of("not_signed_in", message), 401)
            response["WWW-Authenticate"] = "Bearer"
            return response
        case Http404():
            return error_response(Refusal.of("not_found", "There is nothing at this address."), 404)
        case HttpError():
            return error_response(Refusal.of("bad_request", str(error)), error.status_code)
        case BadRequest() | SuspiciousOperation() | MultiPartParserError():
            return error_response(Refusal.of("bad_request", f"The request could not be read: {error}"), 400)
    log.error("%s %s failed", request.method, request.path, exc_info=error)
    return error_response(Refusal.of("server_error", "The server failed, and has logged why. Try again."), 500)


def _invalid_field(location: tuple[str | int, ...], message: str) -> Problem:
    name = next(part for part in reversed(location) if isinstance(part, str))
    return Problem("invalid_field", f"{name}: {message}.")


def add_error_handlers(api: NinjaAPI) -> None:
    for kind in (Exception, Http404, HttpError, ValidationError, AuthenticationError):
        api.add_exception_handler(kind, _answer)  # type: ignore[arg-type]
