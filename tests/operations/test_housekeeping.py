import os
import time
from datetime import timedelta

import numpy as np
import pytest
from django.apps import apps
from django.db.migrations.recorder import MigrationRecorder
from django.utils import timezone

from foldstack_platform.competitions.models import Competition
from foldstack_platform.files.backends import store
from foldstack_platform.files.cache import load_array, local_copy, store_array
from foldstack_platform.files.models import Hold
from foldstack_platform.files.storage import names_in_use, store_written
from foldstack_platform.jobs.models import Job
from foldstack_platform.leaderboards.models import Entry
from foldstack_platform.operations.housekeeping import tidy_shared, tidy_this_machine
from foldstack_platform.stacks.models import Stack
from foldstack_platform.submissions.models import Submission

pytestmark = pytest.mark.usefixtures("own_folders")


def days_ago(days):
    return timezone.now() - timedelta(days)


def age(path, days):
    os.utime(path, (time.time() - days * 86400,) * 2)


def orphan(days_old):
    name = store_written(lambda file: file.write(b"left by a killed worker"))
    age(store.path(name), days_old)
    return name


def stored():
    return {name for name, _ in store.listing()}


def test_only_old_orphans_of_this_database_are_removed(queued, own_folders):
    MigrationRecorder.Migration.objects.update(applied=days_ago(30))
    for name in stored():
        age(store.path(name), 10)
    (own_folders / "files/notes").mkdir()
    (own_folders / "files/notes/mine").touch()
    age(own_folders / "files/notes/mine", 10)
    spared = {orphan(0.5), orphan(40), "notes/mine"}
    orphan(10)
    assert tidy_shared()["orphaned files"] == 1
    assert stored() == names_in_use(apps) | spared


def test_files_outlive_their_rows_until_a_running_backup_ends(queued, host, django_capture_on_commit_callbacks):
    MigrationRecorder.Migration.objects.update(applied=days_ago(30))
    needed = stored()
    for name in needed:
        age(store.path(name), 10)
    Hold.objects.create(expires_at=days_ago(-1))
    with django_capture_on_commit_callbacks(execute=True):
        host.call("DELETE", "/competitions/toy")
    tidy_shared()
    assert stored() == needed
    Hold.objects.update(expires_at=days_ago(1))  # the backup was killed
    tidy_shared()
    assert not stored()


def test_finished_jobs_go_after_a_week_and_failed_ones_after_a_month(queued):
    def job(state, days):
        fields = {"competition": Competition.objects.get(), "state": state, "finished_at": days_ago(days)}
        return Job.objects.create(kind="score", queue="score", subject_id=0, **fields)

    kept = {*Job.objects.all(), job("done", 6), job("failed", 29)}
    job("done", 8), job("cancelled", 8), job("failed", 31)
    tidy_shared()
    assert set(Job.objects.all()) == kept


def test_first_releases_automatic_refits_stay_as_scores_and_its_entries_keep_their_test_predictions(queued):
    competition = Competition.objects.get()
    team = competition.teams.get()
    for number in range(1, 8):
        fields = {"trigger": "automatic", "effort": "quick", "progress": "done", "used_at": days_ago(10 - number)}
        arrays = {name: store_array(np.ones(2)) for name in ("oof_array", "test_array")}
        competition.stacks.create(team=team, number=number, **fields, **arrays)
    Stack.objects.filter(number=1).update(current=True)
    Stack.objects.filter(number=2).update(trigger="manual")
    Entry.objects.create(competition=competition, team=team, stack=Stack.objects.get(number=3))
    assert tidy_shared()["arrays of superseded refits"] == 3
    assert Stack.objects.count() == 7
    assert {stack.number for stack in Stack.objects.exclude(oof_array="")} == {1, 2, 6, 7}
    assert {stack.number for stack in Stack.objects.exclude(test_array="")} == {1, 2, 3, 6, 7}


def test_machine_drops_abandoned_scratch_and_copies_of_deleted_files(queued, own_folders):
    submission = Submission.objects.get()
    wanted, deleted = local_copy(submission.oof_file), local_copy(submission.test_file)
    Submission.objects.update(test_file="")
    for name in ("abandoned", "in use"):
        (own_folders / "tmp" / name).mkdir()
        (own_folders / "tmp" / name / "copy").touch()
    age(own_folders / "tmp/abandoned", 2)
    tidy_this_machine()
    assert (wanted.exists(), deleted.exists()) == (True, False)
    assert [path.name for path in (own_folders / "tmp").iterdir()] == ["in use"]


def test_cache_stays_within_its_limit_and_mapped_arrays_stay_readable(settings, own_folders, monkeypatch):
    monkeypatch.setattr("foldstack_platform.files.cache.is_read_in_place", lambda name: False)  # as from a bucket
    settings.CACHE_BYTES = 30_000
    arrays = []
    for value in range(10):
        file = Submission(oof_array=store_array(np.full(1000, float(value)))).oof_array
        arrays.append(load_array(file))
        age(local_copy(file), 10 - value)
        assert sum(path.stat().st_size for path in (own_folders / "cache").iterdir()) <= settings.CACHE_BYTES
    assert local_copy(file).exists()
    assert [array.mean() for array in arrays] == list(range(10))
