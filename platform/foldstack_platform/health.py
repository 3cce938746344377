"""Whether this server can take work, and the probes behind the answer. Each probe raises if its part is down."""

import errno
import logging
import shutil
from collections.abc import Callable, Iterable

from django.conf import settings
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.http import HttpRequest, JsonResponse
from django.views.decorators.http import require_safe

from foldstack_platform.files.backends import store
from foldstack_platform.jobs.broker import sender
from foldstack_platform.jobs.models import Job

LEAST_FREE_BYTES = 16 * 2**20

log = logging.getLogger(__name__)


def _probe_disk() -> None:
    if shutil.disk_usage(settings.HOME).free < LEAST_FREE_BYTES:
        raise OSError(errno.ENOSPC, "The data folder's disk is full")


def _probe_schema() -> None:
    executor = MigrationExecutor(connection)
    if pending := executor.migration_plan(executor.loader.graph.leaf_nodes()):
        raise RuntimeError(f"{len(pending)} migrations have not been applied")


PROBES: dict[str, Callable[[], object]] = {
    "database": lambda: Job.objects.exists(),
    "disk": _probe_disk,
    "schema": _probe_schema,
    "store": lambda: store.ping(),
    "broker": lambda: sender().waiting("score"),
}


def fault_of(part: str) -> str | None:
    try:
        PROBES[part]()
    except Exception as error:  # whatever its driver raises, the part is not working
        return " ".join(str(error).split()) or type(error).__name__
    return None


def _report(parts: Iterable[str]) -> JsonResponse:
    """Anyone may ask, so the answer names the parts and the log says why."""
    faults = {part: fault for part in parts if (fault := fault_of(part))}
    for part, fault in faults.items():
        log.warning("The %s is not working: %s", part, fault)
    if faults.keys() - {"broker"}:  # without a broker uploads are still taken, and scored once it is back
        return JsonResponse({"status": "unavailable", "down": list(faults)}, status=503)
    return JsonResponse({"status": "degraded", "down": list(faults)} if faults else {"status": "ok"})


@require_safe
def healthz(request: HttpRequest) -> JsonResponse:
    return _report(["database", "disk"])


@require_safe
def readyz(request: HttpRequest) -> JsonResponse:
    return _report(PROBES)
