"""Telling an outage, which passes and is no input's fault, from an error that would only happen again."""

import errno
import sqlite3

import psycopg2

from foldstack_platform.files.backends import store
from foldstack_stacking.problems import Problem

DISK_FULL = Problem("disk_full", "The server's disk is full, so nothing was saved. Tell the operator, then try again.")
DATABASE_DOWN = Problem("database_unavailable", "The server cannot reach its database. Try again shortly.")
STORE_DOWN = Problem("storage_unavailable", "The server cannot reach its file store. Try again shortly.")
RETRY_AFTER_SECONDS = 5

SQLITE_OUTAGES = {
    sqlite3.SQLITE_FULL: DISK_FULL,
    sqlite3.SQLITE_BUSY: DATABASE_DOWN,
    sqlite3.SQLITE_CANTOPEN: DATABASE_DOWN,
    sqlite3.SQLITE_IOERR: DATABASE_DOWN,
}


def outage_behind(error: BaseException | None) -> Problem | None:
    """The outage that caused this error, if one did. Django and boto3 both wrap what they catch."""
    if error is None:
        return None
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return DISK_FULL
    if isinstance(error, sqlite3.OperationalError):
        return SQLITE_OUTAGES.get(getattr(error, "sqlite_errorcode", 0) & 0xFF)  # the low byte is the primary code
    if isinstance(error, psycopg2.errors.DiskFull):
        return DISK_FULL
    if isinstance(error, psycopg2.Error) and _is_disconnection(error):
        return DATABASE_DOWN
    return STORE_DOWN if store.is_outage(error) else outage_behind(error.__cause__)


def _is_disconnection(error: psycopg2.Error) -> bool:
    """No SQLSTATE means no answer. The classes are connection, transaction state, resources and shutdown."""
    if error.pgcode is None:
        return type(error) in (psycopg2.OperationalError, psycopg2.DatabaseError, psycopg2.InterfaceError)
    return error.pgcode.startswith(("08", "25P03", "25006", "53", "57"))


def outage_status(outage: Problem) -> int:
    return 507 if outage is DISK_FULL else 503
