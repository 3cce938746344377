"""What the server's things have in common: fields, waiting for queued work, and display."""

import time
from collections.abc import Iterator
from typing import Self

from foldstack.connection import Connection, Json
from foldstack.display import card
from foldstack.errors import Rejected, ServerError, StillRunning, read_problem
from foldstack.progress import progress_bar
from foldstack.wording import format_value, printable
from foldstack_stacking.problems import Problem

PENDING = ("queued", "running", "preparing")
FIRST_POLL, SLOWEST_POLL = 0.05, 2.0


class Resource:
    """The API's fields are attributes, as they were when last fetched. `json` holds them all."""

    api_route: str
    page_route: str
    id: int
    state: str

    def __init__(self, connection: Connection, body: Json) -> None:
        self._connection = connection
        self._take(body)

    def _take(self, body: Json) -> Self:
        self.json = body
        vars(self).update({name: value for name, value in body.items() if not hasattr(type(self), name)})
        return self

    @property
    def path(self) -> str:
        return self.api_route.format_map(self.json)

    @property
    def url(self) -> str:
        """Its page on the site."""
        return self._connection.url + self.page_route.format_map(self.json)

    @property
    def problems(self) -> tuple[Problem, ...]:
        return tuple(map(read_problem, self.json["problems"]))

    @property
    def pending(self) -> bool:
        return self.state in PENDING

    @property
    def waiting(self) -> str:
        """Why the server has not started on it. Empty once it has."""
        return self.json.get("waiting", "")

    @property
    def heading(self) -> str:
        return f"{type(self).__name__} {self.id}"

    def overview(self) -> dict[str, object]:
        """What a notebook or a terminal shows of it."""
        return {"State": self.state}

    def refresh(self) -> Self:
        return self._take(self._connection.get(self.path))

    def settle(self, timeout: float | None = None) -> Self:
        """Wait until its work has ended, well or badly."""
        if self.pending:
            for _ in self._polls(timeout):
                if not self._still_pending():
                    break
        return self

    def _still_pending(self) -> bool:
        return self.refresh().pending

    def wait(self, timeout: float | None = None) -> Self:
        """Wait until its work has ended, and raise if that was badly."""
        self.settle(timeout)
        if self.state == "failed":
            raise ServerError(self.problems)
        if self.state == "rejected":
            rejection = Rejected(self.problems)
            rejection.subject = self
            raise rejection
        return self

    def _polls(self, timeout: float | None) -> Iterator[None]:
        """Yields at once and then ever less often, until the caller stops or the time is up."""
        started = time.monotonic()
        with progress_bar(f"Waiting: {self.heading}", self._connection.progress) as report:
            while True:
                yield
                report(note=self.waiting)
                waited = time.monotonic() - started
                if timeout is not None and waited >= timeout:
                    reason = self.waiting or "The work goes on."
                    message = f"{self.heading} is not finished after {timeout:g} s. {reason} See {self.url}"
                    raise StillRunning.of("still_running", message)
                time.sleep(min(max(FIRST_POLL, waited / 10), SLOWEST_POLL))

    def _facts(self) -> dict[str, object]:
        return self.overview() | {"Waiting": self.waiting or None}

    def __repr__(self) -> str:
        facts = (f"{name}: {format_value(value)}" for name, value in self._facts().items() if value is not None)
        return printable(f"<{self.heading} | {' | '.join(facts)}>")

    def _repr_html_(self) -> str:
        return card(self.heading, self.url, self._facts(), self.problems)
