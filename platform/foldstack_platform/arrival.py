"""When the current request arrived. That moment decides a deadline, however long it then queues."""

from collections.abc import Callable
from contextvars import ContextVar
from datetime import datetime

from django.http import HttpRequest, HttpResponse
from django.utils import timezone

ARRIVED_AT = "foldstack.arrived_at"  # in the WSGI environment, where no header can put it
_arrival: ContextVar[datetime | None] = ContextVar("arrival", default=None)


def arrived_at() -> datetime:
    return _arrival.get() or timezone.now()


def stamp_arrival(respond: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    def middleware(request: HttpRequest) -> HttpResponse:
        token = _arrival.set(request.META.get(ARRIVED_AT) or timezone.now())
        try:
            return respond(request)
        finally:
            _arrival.reset(token)

    return middleware
