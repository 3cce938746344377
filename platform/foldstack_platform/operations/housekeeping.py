"""Removing what nothing needs any more: from the database and the store, and from each machine's own disk."""

import contextlib
import logging
import shutil
import threading
import time
from collections import Counter
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

from django.apps import apps
from django.conf import settings
from django.contrib.sessions.backends.db import SessionStore
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder
from django.db.models import Max, Min, Q
from django.utils import timezone

from foldstack_platform.files.backends import store
from foldstack_platform.files.cache import is_read_in_place, trim_cache
from foldstack_platform.files.models import Hold
from foldstack_platform.files.storage import STORED_NAME, cache_path, discard, names_in_use
from foldstack_platform.jobs.kinds import QUEUES
from foldstack_platform.jobs.models import Job
from foldstack_platform.operations.compacting import compact_files, drop_split_archives, drop_superseded_arrays

EVERY_SECONDS = 3600
# A running job may have written a file that it has yet to name, so nothing younger than the longest job is touched.
ABANDONED_SECONDS = max(QUEUES.values()) + 3600
JOBS_KEPT = timedelta(days=7)
FAILED_JOBS_KEPT = timedelta(days=30)

log = logging.getLogger(__name__)


def tidy_shared() -> Counter[str]:
    """The database and the store. Any one machine may do it for all."""
    SessionStore.clear_expired()
    Hold.objects.filter(expires_at__lt=timezone.now()).delete()
    removed = Counter({"arrays of superseded refits": drop_superseded_arrays(), "finished jobs": _remove_old_jobs()})
    removed["bulk uploads that were split"] = drop_split_archives()
    for name in _orphans():
        if Hold.in_force():
            break
        discard(name)
        removed["orphaned files"] += 1
    if not Hold.in_force():  # last, and not during a backup: for a moment each file is there twice
        removed["files that are now stored compressed"] = compact_files()
    return removed


def _remove_old_jobs() -> int:
    now = timezone.now()
    ended = Q(state__in=[Job.State.DONE, Job.State.CANCELLED], finished_at__lt=now - JOBS_KEPT)
    return Job.objects.filter(ended | Q(state=Job.State.FAILED, finished_at__lt=now - FAILED_JOBS_KEPT)).delete()[0]


def _orphans() -> list[str]:
    # A file older than this database belongs to another one, such as the one before DATABASE_URL was set.
    migrations = MigrationRecorder(connection).migration_qs.aggregate(first=Min("applied"), last=Max("applied"))
    born, upgraded = migrations["first"].timestamp(), migrations["last"].timestamp()
    # No job outlives an upgrade, so what one left without a name need not wait.
    cutoff = max(time.time() - ABANDONED_SECONDS, upgraded)
    old = {name for name, written in store.listing() if born <= written < cutoff and STORED_NAME.fullmatch(name)}
    return sorted(old - names_in_use(apps))


def tidy_this_machine() -> Counter[str]:
    """Temporary files that a killed process left, and cached copies of files that are deleted or read in place."""
    removed: Counter[str] = Counter()
    for path in _abandoned(settings.FILE_UPLOAD_TEMP_DIR):
        if path.is_dir():
            shutil.rmtree(path, ignore_errors=True)
        else:
            path.unlink(missing_ok=True)
        removed["temporary files"] += 1
    cached = set((settings.HOME / "cache").iterdir())  # listed first, so that a copy made meanwhile is spared
    for path in cached - {cache_path(name) for name in names_in_use(apps) if not is_read_in_place(name)}:
        path.unlink(missing_ok=True)
        removed["cached copies"] += 1
    trim_cache()
    return removed


def _abandoned(folder: Path) -> Iterator[Path]:
    for path in folder.iterdir():
        with contextlib.suppress(FileNotFoundError):
            if path.lstat().st_mtime < time.time() - ABANDONED_SECONDS:
                yield path


def tidy_this_machine_if_due() -> None:
    """Once an hour for each data folder, however many processes share it."""
    stamp = settings.HOME / "tidied"
    if not stamp.exists() or stamp.stat().st_mtime < time.time() - EVERY_SECONDS:
        stamp.touch()
        tidy_this_machine()


def tidy_in_background() -> None:
    """For the web server, whose machine may have no worker to do it."""

    def tidy() -> None:
        while True:
            time.sleep(EVERY_SECONDS / 6)
            try:
                tidy_this_machine_if_due()
            except Exception:
                log.exception("Housekeeping failed, and will be tried again")
            connection.close()

    threading.Thread(target=tidy, daemon=True).start()
