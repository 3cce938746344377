"""The web server. waitress reads a whole request before a thread sees it, so stalled uploads hold none."""

import contextlib
import signal
import socket
import tempfile
import threading
import time
from functools import partial
from typing import Any

from django.conf import settings
from django.urls import get_resolver
from django.utils import timezone
from waitress import wasyncore
from waitress.buffers import OverflowableBuffer
from waitress.channel import HTTPChannel
from waitress.parser import HTTPRequestParser
from waitress.server import create_server
from waitress.task import ThreadedTaskDispatcher, WSGITask
from waitress.utilities import RequestEntityTooLarge

from foldstack_platform.arrival import ARRIVED_AT
from foldstack_platform.errors import TooLarge
from foldstack_platform.listening import DRAIN_SECONDS
from foldstack_platform.operations.housekeeping import tidy_in_background
from foldstack_platform.rest.failures import error_response, response_to
from foldstack_platform.startup import prepare_to_serve
from foldstack_platform.wsgi import application
from foldstack_submissions.limits import MAX_FILE_BYTES

FILES_PER_REQUEST = 5  # a competition's
MAX_REQUEST_BYTES = FILES_PER_REQUEST * MAX_FILE_BYTES
THREADS = 8
UPLOAD_THREADS = 3
MAX_CONNECTIONS = 1000


class Spool(OverflowableBuffer):
    """A request's body. If the disk fills, the rest is read and dropped, so that the sender can hear why."""

    error: OSError | None = None

    def append(self, data: bytes) -> None:
        if self.error:
            return
        try:
            super().append(data)
        except OSError as error:
            self.error = error
            with contextlib.suppress(OSError):  # closing flushes, and fails likewise
                self.close()
            self.buf = None


class EarlyAnswer:
    """Lets waitress send one of the API's errors for a request that never reaches Django."""

    def __init__(self, response: Any) -> None:
        self.response = response

    def to_response(self, ident: str | None = None) -> tuple[str, list[tuple[str, str]], bytes]:
        response = self.response
        return f"{response.status_code} {response.reason_phrase}", list(response.items()), response.content


class Parser(HTTPRequestParser):
    spool: Spool | None = None
    error: Any

    def parse_header(self, header_plus: bytes) -> None:
        super().parse_header(header_plus)
        if self.body_rcv is not None:
            self.spool = self.body_rcv.buf = Spool(self.adj.inbuf_overflow)

    def received(self, data: bytes) -> int:
        consumed = super().received(data)
        self.last_byte_at = timezone.now()
        if isinstance(self.error, RequestEntityTooLarge):
            message = f"A request may hold {MAX_REQUEST_BYTES:,} bytes, and one file {MAX_FILE_BYTES:,}. Send less."
            self.error = EarlyAnswer(error_response(TooLarge.of("file_too_large", message)))
        elif self.completed and self.spool is not None and self.spool.error:
            self.error = EarlyAnswer(response_to(self.spool.error, "Receiving an upload"))
        return consumed


class Task(WSGITask):
    def get_environment(self) -> dict[str, Any]:
        """In a rush, an upload that beat the deadline may get its thread only after it."""
        environment = super().get_environment()
        environment[ARRIVED_AT] = self.request.last_byte_at
        return environment


class Channel(HTTPChannel):
    parser_class, task_class = Parser, Task

    @property
    def is_busy(self) -> bool:
        """Receiving a request, working on one, or sending an answer."""
        return bool(self.request or self.requests or self.total_outbufs_len)

    def writable(self) -> bool:
        """Wait for a thread that is sending its answer. The stock loop spins meanwhile, starving that thread."""
        with self.outbuf_lock:
            return bool(super().writable())


class Lanes:
    """Uploads queue for threads of their own, so that a deadline rush never stands in front of a reader."""

    def __init__(self) -> None:
        self.uploads, self.others = ThreadedTaskDispatcher(), ThreadedTaskDispatcher()
        self.uploads.set_thread_count(UPLOAD_THREADS)
        self.others.set_thread_count(THREADS)

    def add_task(self, channel: Channel) -> None:
        is_upload = channel.requests[0].headers.get("CONTENT_TYPE", "").startswith("multipart/")
        (self.uploads if is_upload else self.others).add_task(channel)


def _proxy_options() -> dict[str, Any]:
    """waitress strips forwarding headers unless they come from the proxy named here."""
    if not settings.TRUSTED_PROXY:
        return {}
    return {"trusted_proxy": settings.TRUSTED_PROXY, "trusted_proxy_headers": "x-forwarded-for x-forwarded-proto"}


def run_web(listener: socket.socket) -> None:
    prepare_to_serve()
    get_resolver().check()  # loads every view now, not during the first request
    tempfile.tempdir = str(settings.FILE_UPLOAD_TEMP_DIR)  # waitress spools large bodies, and /tmp may be memory
    sockets: dict[int, Any] = {}
    server = create_server(
        application,
        map=sockets,
        _dispatcher=Lanes(),
        sockets=[listener],
        connection_limit=MAX_CONNECTIONS,
        recv_bytes=1 << 20,
        outbuf_high_watermark=MAX_REQUEST_BYTES,  # a download waits on disk for a slow reader, and holds no thread
        max_request_body_size=MAX_REQUEST_BYTES,
        ident="foldstack",
        **_proxy_options(),
    )
    server.channel_class = Channel
    tidy_in_background()
    _run_until_stopped(server, sockets)


def _run_until_stopped(server: Any, sockets: dict[int, Any]) -> None:
    """waitress's own loop stops sending at once, and gives its threads five seconds."""
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    turn = partial(wasyncore.loop, timeout=0.2, use_poll=True, map=sockets, count=1)
    while not stopping.is_set():
        turn()
    wasyncore.dispatcher.close(server)  # the port alone: the threads still need the server's trigger
    deadline = time.monotonic() + DRAIN_SECONDS
    while time.monotonic() < deadline and any(channel.is_busy for channel in server.active_channels.values()):
        turn()
