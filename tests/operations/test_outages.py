import errno
import socket
import sqlite3
from datetime import timedelta

import pytest
from django.utils import timezone

from foldstack_platform.files.backends import DurableStorage
from foldstack_platform.jobs import broker
from foldstack_platform.jobs.leases import LONGEST_OUTAGE, MAX_ATTEMPTS
from foldstack_platform.jobs.models import Job
from foldstack_platform.outages import DATABASE_DOWN, outage_behind
from foldstack_platform.submissions.models import Submission
from foldstack_workers.runner import run_next


def break_store(monkeypatch, error):
    def fail(*_):
        raise error

    monkeypatch.setattr(DurableStorage, "_save", fail)


def attempt(times):
    for _ in range(times):
        Job.objects.filter(kind="score").update(run_after=timezone.now())
        run_next("score")
    return Submission.objects.get().state


def test_full_disk_uses_up_no_attempts(queued, monkeypatch):
    break_store(monkeypatch, OSError(errno.ENOSPC, "No space left on device"))
    assert attempt(2 * MAX_ATTEMPTS) == "queued"
    monkeypatch.undo()
    assert attempt(1) == "accepted"


@pytest.mark.parametrize(
    ("error", "age"), [(ValueError("a bug"), timedelta()), (OSError(errno.ENOSPC, "No space"), 2 * LONGEST_OUTAGE)]
)
def test_crash_or_endless_outage_still_ends_in_a_verdict(queued, monkeypatch, error, age):
    Job.objects.update(created_at=timezone.now() - age)
    break_store(monkeypatch, error)
    assert attempt(MAX_ATTEMPTS) == "failed"


def test_locked_database_is_an_outage_and_a_bad_query_is_not(tmp_path):
    writer, other = (sqlite3.connect(tmp_path / "database", timeout=0) for _ in range(2))
    writer.execute("BEGIN IMMEDIATE")
    for statement, outage in (("BEGIN IMMEDIATE", DATABASE_DOWN), ("SELECT * FROM nowhere", None)):
        with pytest.raises(sqlite3.OperationalError) as raised:
            other.execute(statement)
        assert outage_behind(raised.value) == outage


def test_uploads_do_not_each_wait_for_a_redis_that_hangs(settings, caplog):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        settings.REDIS_URL = f"redis://127.0.0.1:{silent.getsockname()[1]}"
        sender = broker.Sender()
        for _ in range(20):
            sender.send(broker.WORK_TASK, "score")
    assert len([record for record in caplog.records if record.name == broker.__name__]) == 1


def test_sweeps_do_not_pile_messages_up_for_a_busy_worker(settings, own_folders):
    settings.REDIS_URL = ""
    (own_folders / "broker").mkdir()
    sender = broker.Sender()
    for _ in range(5):
        sender.top_up("train", 3)
    assert (sender.waiting("train"), sender.waiting("score")) == (3, 0)
