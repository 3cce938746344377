"""Rate limits on the API. Each web process counts for itself, so that a request costs no round trip."""

import math
import threading
import time
from collections import Counter
from collections.abc import Hashable

from django.conf import settings
from django.http import HttpRequest
from ninja.throttling import BaseThrottle

WINDOW_SECONDS = 60


class PerMinute(BaseThrottle):
    """Counts reads and writes apart: for each account, or for each address where nobody is signed in."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._window_ends = 0.0
        self._counts: Counter[Hashable] = Counter()

    def allow_request(self, request: HttpRequest) -> bool:
        kind = "reads" if request.method in ("GET", "HEAD") else "writes"
        account = getattr(getattr(request, "auth", None), "pk", None)
        key = (account or request.META.get("REMOTE_ADDR"), kind)
        with self._lock:
            if time.monotonic() >= self._window_ends:
                self._window_ends = time.monotonic() + WINDOW_SECONDS
                self._counts.clear()
            self._counts[key] += 1
            return self._counts[key] <= settings.API_CALLS_PER_MINUTE[kind]

    def wait(self) -> float:
        return max(1, math.ceil(self._window_ends - time.monotonic()))
