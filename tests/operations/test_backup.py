"""Backups of a running server, restored into the other back end and the other store."""

import json
import subprocess
import sys
import tarfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from django.db import connections

from foldstack_platform.competitions.models import Competition
from foldstack_platform.files.backends import store
from foldstack_platform.operations import backup
from foldstack_platform.submissions.models import Submission
from tests.operations.make_data_folder import ARCHIVES
from tests.operations.rig.cluster import add_users, environment_for, query, run_command
from tests.operations.rig.services import Postgres


def contents(path):
    """Each table's rows and each file's bytes. `migrate` may add content types and permissions."""
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.startswith(("rows/auth.", "rows/contenttypes."))]
        tables = {name: list(map(json.loads, archive.open(name))) for name in names if name.startswith("rows/")}
        return tables | {name: archive.read(name) for name in names if name.startswith("files/")}


@pytest.fixture(scope="module")
def original(once, tmp_path_factory):
    """A backup of the first release's data folder, brought up to date."""
    home = tmp_path_factory.mktemp("original")
    with tarfile.open(ARCHIVES / "0.1.0.tar.xz") as packed:
        packed.extractall(home, filter="data")
    run_command(environment_for(home), "migrate")
    run_command(environment_for(home), "backup", home / "backup.zip")
    return home / "backup.zip"


@pytest.fixture
def postgres(once):
    with Postgres() as running:
        yield running


def test_backup_goes_to_postgresql_and_back_unchanged(original, postgres, tmp_path):
    expected = contents(original)
    assert expected["rows/training.keptmodel.jsonl"]
    assert original.stat().st_mode & 0o077 == 0
    on_postgres = environment_for(tmp_path / "second", DATABASE_URL=postgres.url)
    run_command(on_postgres, "migrate")  # as Compose does before anything else can run
    run_command(on_postgres, "restore", original)
    run_command(on_postgres, "backup", tmp_path / "second.zip")
    assert contents(tmp_path / "second.zip") == expected
    assert add_users(on_postgres, "", ["newcomer"])  # its sequences go on from the restored ids

    on_sqlite = environment_for(tmp_path / "third")
    run_command(on_sqlite, "restore", tmp_path / "second.zip")
    run_command(on_sqlite, "backup", tmp_path / "third.zip")
    assert contents(tmp_path / "third.zip") == expected
    assert "never overwrites" in run_command(on_sqlite, "restore", original, status=1)


def test_backup_of_an_older_schema_is_restored_and_migrated(once, tmp_path):
    old, new = environment_for(tmp_path / "old"), environment_for(tmp_path / "new")
    add_users(old, "", ["host"])
    manage = [sys.executable, Path(__file__).parents[2] / "manage.py"]
    subprocess.run([*manage, "migrate", "training", "zero", "--skip-checks"], env=old, check=True, capture_output=True)
    run_command(old, "backup", tmp_path / "old.zip")
    run_command(new, "migrate")
    run_command(new, "restore", tmp_path / "old.zip")
    assert query(new, "SELECT username FROM accounts_user") == [("host",)]
    assert query(new, "SELECT id FROM training_fit") == []


def test_damaged_backup_restores_nothing(original, tmp_path):
    stored = next(content for name, content in contents(original).items() if name.startswith("files/"))
    (tmp_path / "damaged.zip").write_bytes(original.read_bytes().replace(stored, stored[::-1]))
    environment = environment_for(tmp_path)
    assert "is damaged" in run_command(environment, "restore", tmp_path / "damaged.zip", status=1)
    assert not query(environment, "SELECT name FROM sqlite_master WHERE name = 'accounts_user'")


@pytest.mark.django_db(transaction=True)
def test_backup_is_whole_although_everything_is_deleted_while_it_runs(own_folders, queued, host, monkeypatch):
    write_rows, names = backup._write_rows, {name for name, _ in store.listing()}

    def delete_after_the_first_table(*arguments):
        count = write_rows(*arguments)
        monkeypatch.setattr(backup, "_write_rows", write_rows)
        with ThreadPoolExecutor(1) as other:  # a thread has a connection of its own
            other.submit(host.call, "DELETE", "/competitions/toy").result()
            other.submit(connections.close_all)
        return count

    monkeypatch.setattr(backup, "_write_rows", delete_after_the_first_table)
    assert backup.write_backup(own_folders / "backup.zip").missing == []
    assert not Competition.objects.exists()
    kept = contents(own_folders / "backup.zip")
    assert [row["id"] for row in kept["rows/submissions.submission.jsonl"]] == [queued]
    assert {name.removeprefix("files/") for name in kept if name.startswith("files/")} == names


@pytest.mark.django_db(transaction=True)
def test_backup_names_a_file_that_the_store_has_lost(own_folders, queued):
    lost = Submission.objects.get().oof_file.name
    store.delete(lost)
    assert backup.write_backup(own_folders / "backup.zip").missing == [lost]
