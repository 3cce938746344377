"""Setting Django up for a command, and a process up for a long life."""

import fcntl
import logging
import os
import resource
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext
from typing import Any

import django
from django.conf import settings
from django.core.management import call_command
from django.db import connection, connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.signals import connection_created
from psycopg2.extensions import TRANSACTION_STATUS_IDLE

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
            with _database_lock() if connection.vendor == "postgresql" else nullcontext():
                yield
        finally:
            connections.close_all()


@contextmanager
def _database_lock() -> Iterator[None]:
    """Held by a transaction on a second connection. Behind a pooler, a session's lock would outlive this process."""
    with closing(connection.copy()) as holder:
        holder.set_autocommit(False)
        cursor = holder.cursor()
        cursor.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
        cursor.execute("SELECT pg_advisory_xact_lock(%s)", [MIGRATION_LOCK])
        yield


def prepare_to_serve() -> None:
    """For the web server and the workers, before they connect to the database."""
    logging.captureWarnings(True)  # so that every line of the log has one format
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = OPEN_FILES if hard == resource.RLIM_INFINITY else min(OPEN_FILES, hard)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
    connection_created.connect(_watch_transactions)


def _watch_transactions(connection: BaseDatabaseWrapper, **_: object) -> None:
    if connection.vendor == "postgresql" and _limit_idling not in connection.execute_wrappers:
        connection.execute_wrappers.append(_limit_idling)


def _limit_idling(execute: Callable[..., Any], sql: str, params: Any, many: bool, context: dict[str, Any]) -> Any:
    """A process that freezes inside a transaction would otherwise hold its competition's lock for ever.

    Set for each transaction, because a pooler refuses start-up options and shares sessions.
    """
    session = context["connection"].connection
    if not session.autocommit and session.info.transaction_status == TRANSACTION_STATUS_IDLE:
        with context["connection"].wrap_database_errors, session.cursor() as cursor:
            cursor.execute("SET LOCAL idle_in_transaction_session_timeout = %s", [int(1000 * settings.LEASE_SECONDS)])
    return execute(sql, params, many, context)
