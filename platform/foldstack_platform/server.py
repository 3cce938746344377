"""The web server. waitress reads a whole request before a thread sees it, so stalled uploads hold none."""

import tempfile

import waitress
from django.conf import settings
from django.urls import get_resolver

from foldstack_platform.wsgi import application
from foldstack_submissions.limits import MAX_FILE_BYTES

FILES_PER_REQUEST = 5  # a competition's


def run_web(host: str, port: int) -> None:
    get_resolver().check()  # loads every view now, not during the first request
    tempfile.tempdir = str(settings.FILE_UPLOAD_TEMP_DIR)  # waitress spools large bodies, and /tmp may be memory
    waitress.serve(
        application,
        host=host,
        port=port,
        threads=8,
        connection_limit=500,
        asyncore_use_poll=True,
        recv_bytes=1 << 20,
        max_request_body_size=FILES_PER_REQUEST * MAX_FILE_BYTES,
        ident="foldstack",
    )
