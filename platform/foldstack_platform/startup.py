"""Setting Django up for a command, and a process up for a long life."""

import fcntl
import logging
import os
import resource
from collections.abc import Iterator
from contextlib import contextmanager

import django
from django.conf import settings
from django.core.management import call_command
from django.db import connection, connections

OPEN_FILES = 10_000  # a refit maps two files for each member, and an upload holds a socket and a spool
MIGRATION_LOCK = 0x466F6C64  # any number that every machine agrees on


def set_up() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "foldstack_platform.settings")
    django.setup()


def upgrade_database() -> None:
    with changing_schema():
        call_command("migrate", verbosity=0, interactive=False, skip_checks=True)


@contextmanager
def changing_schema() -> Iterator[None]:
    """One process at a time: `serve` and `user add` may both find a new database, and so may two machines."""
    with (settings.HOME / "migrate.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            if connection.vendor == "postgresql":
                connection.cursor().execute("SELECT pg_advisory_lock(%s)", [MIGRATION_LOCK])
            yield
        finally:
            connections.close_all()


def prepare_to_serve() -> None:
    """For the web server and the workers, before they connect to the database."""
    logging.captureWarnings(True)  # so that every line of the log has one format
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = OPEN_FILES if hard == resource.RLIM_INFINITY else min(OPEN_FILES, hard)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
    # A process that freezes inside a transaction would otherwise hold its competition's lock for ever.
    milliseconds = int(1000 * settings.LEASE_SECONDS)
    os.environ.setdefault("PGOPTIONS", f"-c idle_in_transaction_session_timeout={milliseconds}")
