"""Health checks and scrapers go round the proxy, and call a process by whatever name or address finds it."""

import re
from collections.abc import Callable

from django.http import HttpRequest, HttpResponse

PROBE_PATHS = r"^(healthz|readyz|metrics)$"


def accept_any_host(respond: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    """Their answers hold no link, so a forged Host header can do no harm."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if re.match(PROBE_PATHS, request.path_info.removeprefix("/")):
            request.META["HTTP_HOST"] = "localhost"
        return respond(request)

    return middleware
