"""Every failure outside an API route: a plain page for people, and the API's own shape under /api/."""

from collections.abc import Callable
from http import HTTPStatus
from typing import Any

from django.contrib import messages
from django.db.models import BigIntegerField
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import render
from django.template.loader import render_to_string
from django.utils.http import url_has_allowed_host_and_scheme

from foldstack_platform.errors import Forbidden, NotFound, status_of
from foldstack_platform.outages import outage_behind, outage_status
from foldstack_platform.rest.failures import error_response
from foldstack_stacking.problems import Refusal

HEADINGS = {
    400: "That request could not be read",
    403: "You cannot do that here",
    404: "Nothing here",
    405: "That address takes no such request",
    409: "Not right now",
    413: "That is too large",
    429: "That is the limit for now",
    500: "Something broke on our side",
}


class BackWithRefusal(HttpResponseRedirect):
    """Leads back to the page of a button that was refused."""


def failure(request: HttpRequest, refusal: Refusal, status: int) -> HttpResponse:
    if request.path.startswith("/api/"):
        return error_response(refusal, status)
    context = {"status": status, "heading": HEADINGS.get(status, "That did not work"), "problems": refusal.problems}
    if status == HTTPStatus.BAD_REQUEST or status >= HTTPStatus.INTERNAL_SERVER_ERROR:
        # Drawn without the request: its host, its session or the database may be what failed.
        return HttpResponse(render_to_string("pages/error.html", context), status=status)
    return render(request, "pages/error.html", context, status=status)


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    message = "It is malformed or too large, or it names a host that is not in FOLDSTACK_ALLOWED_HOSTS."
    return failure(request, Refusal.of("bad_request", f"The request could not be read. {message}"), 400)


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    return failure(request, Refusal.of("forbidden", "Your account has no access to this address."), 403)


def stale_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    message = "The form has expired, or cookies are blocked. Go back, reload the page and send it again."
    return failure(request, Refusal.of("stale_form", message), 403)


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return failure(request, Refusal.of("not_found", "There is nothing at this address."), 404)


def server_error(request: HttpRequest) -> HttpResponse:
    return failure(request, Refusal.of("server_error", "The server failed, and has logged why. Try again."), 500)


class RefusalMiddleware:
    """Lets a view call a service and leave its refusal uncaught."""

    def __init__(self, respond: Callable[[HttpRequest], HttpResponse]) -> None:
        self.respond = respond

    def __call__(self, request: HttpRequest) -> HttpResponse:
        response = self.respond(request)
        if response.status_code != HTTPStatus.METHOD_NOT_ALLOWED:
            return response
        allowed = response.get("Allow", "")
        refusal = Refusal.of("method_not_allowed", f"This address takes {allowed}, not {request.method}.")
        explained = failure(request, refusal, response.status_code)
        explained["Allow"] = allowed
        return explained

    def process_view(self, request: HttpRequest, view: Any, args: Any, kwargs: dict[str, Any]) -> HttpResponse | None:
        """No row has an id past the databases' integers, and some queries overflow on one."""
        too_large = any(isinstance(value, int) and value > BigIntegerField.MAX_BIGINT for value in kwargs.values())
        return not_found(request, Http404()) if too_large else None

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        """A refused button leads back to its page, with the reason on top. Anything else gets an error page."""
        if outage := outage_behind(error):
            return failure(request, Refusal([outage]), outage_status(outage))
        if not isinstance(error, Refusal):
            return None
        origin = request.headers.get("Referer", "")
        pressed_here = request.method == "POST" and url_has_allowed_host_and_scheme(origin, request.get_host())
        if pressed_here and not isinstance(error, Forbidden | NotFound):
            messages.error(request, str(error))
            return BackWithRefusal(origin)
        return failure(request, error, status_of(error))
