"""Calls to the REST API: timeouts, retries that cannot do a thing twice, pages and downloads."""

import ssl
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, TypeVar

import httpx

from foldstack import errors
from foldstack.files import replacing
from foldstack.login import find_token, find_url
from foldstack.progress import progress_bar

T = TypeVar("T")
Json = dict[str, Any]

CONNECT_SECONDS = 10
FIRST_PAUSE = 0.5
LONGEST_PAUSE = 60
PAGE = 1000
_REPEATABLE = ("GET", "PUT", "PATCH")
_PASSING_FAULTS = (502, 503, 504)
_ERRORS = {401: errors.NotAllowed, 403: errors.NotAllowed, 404: errors.NotFound, 429: errors.QuotaExceeded}


class Connection:
    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        timeout: float = 60,
        retries: int = 4,
        progress: bool = True,
        transport: httpx.BaseTransport | None = None,
    ) -> None:
        self.url, self.retries, self.progress = find_url(url), retries, progress
        self.http = httpx.Client(
            base_url=f"{self.url}/api/v1",
            headers={"Authorization": f"Bearer {find_token(self.url, token)}"},
            timeout=httpx.Timeout(timeout, connect=min(timeout, CONNECT_SECONDS)),
            transport=transport,
            # Plain HTTP needs no certificates, and loading them is a tenth of a command's time.
            verify=self.url.startswith("https:") or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
        )

    def get(self, path: str, **query: Any) -> Any:
        return self._send(self.http.build_request("GET", path, params=_given(query)), self._json)

    def call(self, method: str, path: str, **body: Any) -> Any:
        return self._send(self.http.build_request(method, path, json=body), self._json)

    def items(self, path: str, **query: Any) -> list[Json]:
        """Every item of a paginated list. One that a newcomer pushes onto the next page is given once."""
        found: dict[object, Json] = {}
        offset, count = 0, 1
        while offset < count:
            page = self.get(path, limit=PAGE, offset=offset, **query)
            found |= {item.get("id", at): item for at, item in enumerate(page["items"], offset)}
            offset, count = offset + PAGE, page["count"]
        return list(found.values())

    def upload(self, path: str, form: Mapping[str, Any], files: Mapping[str, Path], *, keyed: bool = False) -> Json:
        """Post a form. `keyed` says that the route honours an idempotency key, so that a retry is safe."""
        with ExitStack() as opened, progress_bar("Uploading", self.progress) as report:
            request = self.http.build_request(
                "POST",
                path,
                data=_given(form),
                files={role: (file.name, opened.enter_context(file.open("rb"))) for role, file in files.items()},
                headers={"Idempotency-Key": uuid.uuid4().hex} if keyed else None,
            )
            request.stream = _Reported(request, report)
            return self._send(request, self._json)

    def download(self, path: str, to: Path, *, private: bool = False) -> Path:
        def save(response: httpx.Response) -> Path:
            total = int(response.headers.get("Content-Length", 0)) or None
            with replacing(to, private=private) as file, progress_bar(to.name, self.progress) as report:
                for chunk in response.iter_bytes():
                    file.write(chunk)
                    report(completed=response.num_bytes_downloaded, total=total)
            return to

        return self._send(self.http.build_request("GET", path), save)

    def _send(self, request: httpx.Request, read: Callable[[httpx.Response], T]) -> T:
        repeatable = request.method in _REPEATABLE or "Idempotency-Key" in request.headers
        for attempt in range(self.retries + 1):
            pause: float | None = FIRST_PAUSE * 2**attempt
            try:
                with closing(self.http.send(request, stream=True)) as response:
                    if response.is_success:
                        return read(response)
                    failure = self._failure(response)
                    pause = _pause_after(response, repeatable, pause)
            except httpx.RequestError as error:
                never_sent = isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
                pause = pause if repeatable or never_sent else None
                cure = "Check the address, and that it runs." if pause else "Check whether the request took effect."
                failure = errors.Unreachable.of("unreachable", f"{self.url} did not answer ({error!r}). {cure}")
            if pause is None or attempt == self.retries:
                break
            time.sleep(min(pause, LONGEST_PAUSE))
        raise failure

    def _json(self, response: httpx.Response) -> Any:
        try:
            return response.json() if response.read() else None
        except ValueError:
            raise self._foreign(response) from None

    def _failure(self, response: httpx.Response) -> errors.FoldstackError:
        response.read()
        try:
            problems = [errors.read_problem(problem) for problem in response.json()["problems"]]
        except (ValueError, KeyError, TypeError):
            return self._foreign(response)
        usual = errors.ServerError if response.is_server_error else errors.Rejected
        return _ERRORS.get(response.status_code, usual)(problems)

    def _foreign(self, response: httpx.Response) -> errors.FoldstackError:
        """For an answer that the API did not write: a proxy's, a redirect, or another site's."""
        status = f"{self.url} answered {response.status_code} {response.reason_phrase}"
        if response.status_code == 413:
            return errors.Rejected.of("file_too_large", f"{status}. Send a smaller file, such as Parquet.")
        if response.status_code == 404:
            return errors.NotFound.of("not_found", f"{status}. Check the server's address and the name.")
        moved = f", pointing to {response.headers['Location']}" if response.has_redirect_location else ""
        return errors.Unreachable.of("unreachable", f"{status}{moved}. Check the address, and that it runs.")


def _pause_after(response: httpx.Response, repeatable: bool, usual: float | None) -> float | None:
    """Seconds until the next attempt, or None if there is to be none."""
    asked = response.headers.get("Retry-After", "")
    passing = repeatable and response.status_code in _PASSING_FAULTS
    if asked.isdecimal() and (passing or response.status_code == 429):
        return int(asked) if int(asked) <= LONGEST_PAUSE else None
    return usual if passing else None


def _given(fields: Mapping[str, Any]) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


class _Reported(httpx.SyncByteStream):
    """A request's body, which reports how much of it has gone, afresh on each attempt."""

    def __init__(self, request: httpx.Request, report: Callable[..., None]) -> None:
        assert isinstance(request.stream, httpx.SyncByteStream)
        self.body, self.report = request.stream, report
        self.total = int(request.headers.get("Content-Length", 0)) or None

    def __iter__(self) -> Iterator[bytes]:
        self.report(completed=0, total=self.total)
        for chunk in self.body:
            yield chunk
            self.report(advance=len(chunk))
