"""Counting, timing and logging requests by their route, since a path may hold a secret."""

import logging
import time
from collections.abc import Callable

from django.http import HttpRequest, HttpResponse
from prometheus_client import CollectorRegistry, Counter, Histogram

TRAFFIC = CollectorRegistry()
REQUESTS = Counter("foldstack_requests", "Requests answered by this process.", ["route", "status"], registry=TRAFFIC)
SECONDS = Histogram("foldstack_request_seconds", "Time to answer a request that has arrived whole.", registry=TRAFFIC)

log = logging.getLogger(__name__)


def record_traffic(respond: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    def middleware(request: HttpRequest) -> HttpResponse:
        started = time.perf_counter()
        response = respond(request)
        seconds, status = time.perf_counter() - started, response.status_code
        route = f"/{request.resolver_match.route}" if request.resolver_match else "other"
        REQUESTS.labels(route, status).inc()
        SECONDS.observe(seconds)
        fields = {"method": request.method, "route": route, "status": status, "seconds": round(seconds, 4)}
        log.info("%s %s %s", request.method, route, status, extra={"fields": fields})
        return response

    return middleware
