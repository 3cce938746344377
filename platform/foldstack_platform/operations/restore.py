"""Restoring a backup into an unused server, on either database and either store."""

import json
import zlib
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from django.apps.registry import Apps
from django.conf import settings
from django.core.files import File
from django.core.management.color import no_style
from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.models import DateField, Model, TimeField

from foldstack_platform.files.backends import store
from foldstack_platform.files.storage import STORED_NAME, names_in_use
from foldstack_platform.operations.backup import (
    FILES,
    FORMAT,
    MANIFEST,
    Contents,
    Migrations,
    applied_migrations,
    models_at,
    tables,
)
from foldstack_platform.startup import changing_schema, upgrade_database
from foldstack_stacking.problems import Refusal

ROWS_AT_ONCE = 200


def restore_backup(path: Path) -> Contents:
    """The rows go in last and in one transaction, so a restore that is cut short can simply be run again."""
    try:
        with ZipFile(path) as archive, changing_schema():
            migrations = _read_manifest(archive)
            models = models_at(migrations)
            _require_unused()
            names = _restore_files(archive)
            _migrate_to(migrations)
            rows = _restore_rows(archive, models)
            missing = sorted(names_in_use(models) - names)
    except (BadZipFile, zlib.error) as error:
        raise Refusal.of("bad_backup", f"{path} is damaged or is not a backup ({error}). Use another copy.") from None
    upgrade_database()
    return Contents(rows, len(names), missing)


def _read_manifest(archive: ZipFile) -> Migrations:
    if MANIFEST not in archive.namelist():
        raise BadZipFile("it has no manifest")
    manifest = json.loads(archive.read(MANIFEST))
    if manifest["format"] > FORMAT:
        raise Refusal.of("newer_version", f"Foldstack {manifest['version']} made this backup. Upgrade first.")
    return [(app, name) for app, name in manifest["migrations"]]


def _require_unused() -> None:
    present = connection.introspection.table_names()
    for label in (settings.AUTH_USER_MODEL, "competitions.Competition"):
        table = label.lower().replace(".", "_")
        if table in present and _has_rows(table):
            raise Refusal.of(
                "server_in_use",
                "This server already has accounts or competitions, and a restore never overwrites them. "
                "Restore into a new FOLDSTACK_HOME or an empty database.",
            )


def _has_rows(table: str) -> bool:
    """In SQL, because the schema may be older than the models."""
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT 1 FROM {connection.ops.quote_name(table)} LIMIT 1")
        return cursor.fetchone() is not None


def _restore_files(archive: ZipFile) -> set[str]:
    entries = {entry.filename.removeprefix(FILES): entry for entry in archive.infolist()}
    names = set(filter(STORED_NAME.fullmatch, entries))
    for name in names:
        if store.exists(name):  # the same file: from the old server's store, or from a restore that was cut short
            if store.size(name) == entries[name].file_size:
                continue
            store.delete(name)
        with archive.open(entries[name]) as file:
            store.save(name, File(file))
    return names


def _migrate_to(migrations: Migrations) -> None:
    if ahead := set(applied_migrations()) - set(migrations):  # `migrate` has already built today's empty tables
        for app in sorted({app for app, _ in ahead}):
            MigrationExecutor(connection).migrate([(app, None)])
    executor = MigrationExecutor(connection)
    pending = executor.migration_plan(executor.loader.graph.leaf_nodes())
    executor.migrate(migrations, plan=[step for step in pending if (step[0].app_label, step[0].name) in migrations])


def _restore_rows(archive: ZipFile, models: Apps) -> int:
    """Both databases check foreign keys at the commit, so the tables may come in any order."""
    every = tables(models)
    with transaction.atomic(), connection.cursor() as cursor:
        names = [model._meta.db_table for model in every.values()]
        for statement in connection.ops.sql_flush(no_style(), names, allow_cascade=True):  # what `migrate` put there
            cursor.execute(statement)
        count = sum(_insert(model, archive.open(name)) for name, model in every.items())
        for statement in connection.ops.sequence_reset_sql(no_style(), list(every.values())):
            cursor.execute(statement)
    return count


def _insert(model: type[Model], lines: Iterable[bytes]) -> int:
    fields = {field.attname: field for field in model._meta.fields}
    for field in fields.values():
        if isinstance(field, DateField | TimeField):  # these models are the restore's own copies
            field.auto_now = field.auto_now_add = False
    rows = (
        model(**{name: fields[name].to_python(value) for name, value in json.loads(line).items()}) for line in lines
    )
    count = 0
    while batch := list(islice(rows, ROWS_AT_ONCE)):
        count += len(model._base_manager.bulk_create(batch))
    return count
