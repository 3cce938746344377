"""What `foldstack doctor` checks. Each finding says what is so and, where that is wrong, what to do."""

import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

from django.apps import apps
from django.conf import settings
from django.core import checks, mail
from django.db import connection

from foldstack_platform.files.backends import store
from foldstack_platform.files.storage import discard, names_in_use, store_written
from foldstack_platform.health import fault_of
from foldstack_platform.operations.logs import redact
from foldstack_platform.operations.status import STALLED_SECONDS, queue_statuses, sweeper_is_running
from foldstack_submissions.sandbox.selftest import sandbox_fault

Level = Literal["ok", "warning", "error"]
Outcome = tuple[Level, str]
GB = 2**30

CURES = {
    "database": "Check DATABASE_URL, and that the database is running.",
    "schema": "Run `foldstack migrate`.",
    "disk": "Free some space; `foldstack tidy` may help.",
    "store": "Check the FOLDSTACK_S3_ variables, the credentials, and that the bucket exists.",
    "broker": "Check REDIS_URL, and that Redis is running.",
}


@dataclass(frozen=True)
class Finding:
    part: str
    level: Level
    message: str


def examine() -> Iterator[Finding]:
    """A check is left out where a part that it needs is down: that part's own finding says why."""
    down: set[str] = set()
    for part, (check, needs) in CHECKS.items():
        if down & needs:
            down.add(part)
            continue
        level: Level
        level, message = _outcome(part, check)
        if level == "error":
            down.add(part)
        yield Finding(part, level, redact(message))


def _outcome(part: str, check: Callable[[], Outcome]) -> Outcome:
    if part in CURES and (fault := fault_of(part)):
        return "error", f"{fault.rstrip('.')}. {CURES[part]}"
    try:
        return check()
    except Exception as error:  # one broken part must not hide the others
        return "error", f"{type(error).__name__}: {error}"


def _disk() -> Outcome:
    free = shutil.disk_usage(settings.HOME).free
    message = f"{settings.HOME} has {free / GB:,.1f} GB free."
    return ("ok", message) if free > GB else ("warning", f"{message} {CURES['disk']}")


def _database() -> Outcome:
    return "ok", f"{connection.display_name} {'.'.join(map(str, connection.get_database_version()))}."


def _store() -> Outcome:
    name = store_written(lambda file: file.write(b"probe"))
    with store.open(name) as file:
        intact = file.read() == b"probe"
    discard(name)
    if not intact:
        return "error", "A file came back changed. Check the store."
    wanted = names_in_use(apps)
    unlisted = wanted - {name for name, _ in store.listing()}
    if lost := sorted(unlisted & names_in_use(apps)):  # not those deleted during the listing
        return "error", f"{len(lost):,} files are missing, such as {lost[0]}. Check the store, or restore a backup."
    return "ok", f"It can be written and read, and has all {len(wanted):,} files."


def _broker() -> Outcome:
    return "ok", "Redis." if settings.REDIS_URL else "Files in the data folder."


def _clock() -> Outcome:
    if not sweeper_is_running():
        return "warning", "The sweeper is not running. Start `foldstack serve`, or `beat` and a `worker`."
    return "ok", "Beat, the broker and a worker are all at work."


def _jobs() -> Outcome:
    queues = queue_statuses()
    for queue in queues:
        if queue.longest_wait > STALLED_SECONDS and not queue.running:
            wait = f"{queue.due:,} jobs have waited up to {queue.longest_wait:,.0f} s"
            return "error", f"{wait}. Start `foldstack worker --queue {queue.name}`."
    if failed := sum(queue.failed for queue in queues):
        return "warning", f"{failed:,} jobs have failed. See why, and retry them, at /operations/jobs/."
    return "ok", f"{sum(queue.due for queue in queues):,} waiting, {sum(queue.running for queue in queues):,} running."


def _sandbox() -> Outcome:
    if fault := sandbox_fault([settings.HOME]):
        return "warning", f"Workers on this machine refuse .py and .skops models. {fault}"
    return "ok", "It holds on this machine."


def _mail() -> Outcome:
    if not settings.EMAIL_HOST:
        return "ok", "Off: no digests or reset links are sent."
    try:
        with mail.get_connection():
            return "ok", f"{settings.EMAIL_HOST} accepts connections."
    except OSError as error:
        return "warning", f"{settings.EMAIL_HOST}: {error}. Check the FOLDSTACK_EMAIL_ variables."


def _security() -> Outcome:
    if not settings.BEHIND_TLS:
        level: Level = "warning" if settings.HOST_NAMES else "ok"
        return level, "Plain HTTP, for this machine or a trusted network. For TLS, set an https FOLDSTACK_PUBLIC_URL."
    if issues := checks.run_checks(tags=[checks.Tags.security], include_deployment_checks=True):
        return "warning", " ".join(issue.msg for issue in issues)
    return "ok", f"TLS at {settings.PUBLIC_URL}, and Django's deployment checks pass."


# Each part's check, and the parts that it needs.
CHECKS: dict[str, tuple[Callable[[], Outcome], set[str]]] = {
    "disk": (_disk, set()),
    "database": (_database, set()),
    "schema": (lambda: ("ok", "Up to date."), {"database"}),
    "store": (_store, {"schema", "disk"}),
    "broker": (_broker, set()),
    "clock": (_clock, {"schema"}),
    "jobs": (_jobs, {"schema"}),
    "sandbox": (_sandbox, set()),
    "mail": (_mail, set()),
    "security": (_security, set()),
}
