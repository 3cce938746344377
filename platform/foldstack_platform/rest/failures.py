"""Every failure of the API, in one shape: a message, and the problems behind it."""

import logging

from django.core.exceptions import BadRequest, SuspiciousOperation
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.http.multipartparser import MultiPartParserError
from ninja import NinjaAPI
from ninja.errors import AuthenticationError, HttpError, Throttled, ValidationError

from foldstack_platform.errors import TooMany, status_of
from foldstack_platform.outages import RETRY_AFTER_SECONDS, outage_behind, outage_status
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
        case Throttled():
            return error_response(TooMany.of("rate_limited", f"Too many requests. Try again in {error.wait} seconds."))
        case HttpError():
            return error_response(Refusal.of("bad_request", str(error)), error.status_code)
        case BadRequest() | SuspiciousOperation() | MultiPartParserError():
            return error_response(Refusal.of("bad_request", f"The request could not be read: {error}"), 400)
    return response_to(error, f"{request.method} {request.path}")


def response_to(error: Exception, doing: str) -> JsonResponse:
    """Log and answer an error that is the server's own."""
    if outage := outage_behind(error):
        log.error("%s failed: %s (%s)", doing, outage.code, error)
        response = error_response(Refusal([outage]), outage_status(outage))
        response["Retry-After"] = str(RETRY_AFTER_SECONDS)
        return response
    log.error("%s failed", doing, exc_info=error)
    return error_response(Refusal.of("server_error", "The server failed, and has logged why. Try again."), 500)


def _invalid_field(location: tuple[str | int, ...], message: str) -> Problem:
    name = next(part for part in reversed(location) if isinstance(part, str))
    return Problem("invalid_field", f"{name}: {message}.")


def add_error_handlers(api: NinjaAPI) -> None:
    for kind in (Exception, Http404, HttpError, ValidationError, AuthenticationError):
        api.add_exception_handler(kind, _answer)  # type: ignore[arg-type]
