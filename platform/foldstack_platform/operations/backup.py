"""A backup of a running server: one zip of every table at one moment, and of every file that those rows name.

Rows are read through the models as the applied migrations define them. So a backup covers every app without naming
one, fits either database, and can be restored by a later version, which then migrates it.
"""

import base64
import json
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from importlib.metadata import version
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from django.apps.registry import Apps
from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.db.models import Model
from django.utils import timezone

from foldstack_platform.files.backends import flush_to_disk, store
from foldstack_platform.files.models import Hold
from foldstack_platform.files.storage import COPY_BYTES, names_in_use
from foldstack_stacking.problems import Refusal

FORMAT = 1
MANIFEST = "manifest.json"
FILES = "files/"
LEFT_OUT = ("files.hold", "pages.sentform", "sessions.session")  # a session key in a backup would be a way in
HOLD_FOR = timedelta(hours=2)
# Django's own transactions would take SQLite's write lock, and in PostgreSQL would not see a single moment.
BEGIN_SNAPSHOT = {"sqlite": "BEGIN DEFERRED", "postgresql": "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"}

Migrations = list[tuple[str, str]]


@dataclass(frozen=True)
class Contents:
    rows: int
    files: int
    missing: list[str]  # files that a row names and the store has lost


def models_at(migrations: Migrations) -> Apps:
    loader = MigrationLoader(None)
    if unknown := sorted(set(migrations) - set(loader.graph.nodes)):
        message = f"This data was written by a newer Foldstack (migration {'.'.join(unknown[0])}). Upgrade first."
        raise Refusal.of("newer_version", message)
    return loader.project_state(migrations).apps


def tables(models: Apps) -> dict[str, type[Model]]:
    """Each table's model, under the name that its rows have in a backup."""
    every = models.get_models(include_auto_created=True)
    return {
        f"rows/{model._meta.label_lower}.jsonl": model
        for model in every
        if model._meta.label_lower not in LEFT_OUT and not model._meta.proxy
    }


def applied_migrations() -> Migrations:
    return sorted(MigrationLoader(connection).applied_migrations)


def write_backup(path: Path) -> Contents:
    if path.exists():
        raise Refusal.of("backup_exists", f"{path} exists. Choose another name.")
    migrations = applied_migrations()
    if not migrations:
        raise Refusal.of("nothing_to_back_up", "The database is empty. Check FOLDSTACK_HOME and DATABASE_URL.")
    models = models_at(migrations)
    # The draft is private to its owner, and takes the backup's name only once it is whole.
    with tempfile.TemporaryDirectory(dir=path.parent) as folder, _holding_files() as hold:
        draft = Path(folder, "draft")
        draft.touch(0o600)
        with ZipFile(draft, "w", ZIP_DEFLATED) as archive:
            with _snapshot():
                rows = sum(_write_rows(archive, name, model) for name, model in tables(models).items())
                names = sorted(names_in_use(models))
            missing = [name for name in _renewing(hold, names) if not _write_file(archive, name)]
            manifest = {"format": FORMAT, "version": version("foldstack"), "migrations": migrations}
            archive.writestr(MANIFEST, json.dumps({**manifest, "made_at": timezone.now().isoformat()}))
        flush_to_disk(draft)
        draft.rename(path)
    return Contents(rows, len(names) - len(missing), missing)


@contextmanager
def _holding_files() -> Iterator[Hold]:
    hold = Hold.objects.create(expires_at=timezone.now() + HOLD_FOR)
    try:
        yield hold
    finally:
        hold.delete()


def _renewing(hold: Hold, names: list[str]) -> Iterator[str]:
    for name in names:
        if hold.expires_at - timezone.now() < HOLD_FOR / 2:
            hold.expires_at = timezone.now() + HOLD_FOR
            hold.save()
        yield name


@contextmanager
def _snapshot() -> Iterator[None]:
    with connection.cursor() as cursor:
        cursor.execute(BEGIN_SNAPSHOT[connection.vendor])
        try:
            yield
        finally:
            cursor.execute("ROLLBACK")


def _as_text(value: Any) -> str:
    """In the form that each field's `to_python` reads. Django's own encoder would round times to milliseconds."""
    return base64.b64encode(value).decode() if isinstance(value, bytes | memoryview) else str(value)


def _write_rows(archive: ZipFile, name: str, model: type[Model]) -> int:
    count = 0
    with archive.open(name, "w", force_zip64=True) as file:
        for row in model._base_manager.order_by("pk").values().iterator(chunk_size=200):
            file.write(json.dumps(row, default=_as_text).encode() + b"\n")
            count += 1
    return count


def _write_file(archive: ZipFile, name: str) -> bool:
    """Uncompressed: arrays, which are most of the bytes, hardly shrink."""
    try:
        stored = store.open(name)
    except FileNotFoundError:
        return False
    with stored, archive.open(ZipInfo(FILES + name, time.gmtime()[:6]), "w", force_zip64=True) as file:
        shutil.copyfileobj(stored, file, COPY_BYTES)
    return True
