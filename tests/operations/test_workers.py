"""What a worker has room for, and what it says when memory runs out."""

import os
import signal
import subprocess
import sys

import numpy as np
import pytest
from django.utils import timezone

from foldstack_platform.jobs.leases import claim, leases_of, process_name
from foldstack_platform.jobs.models import Job
from foldstack_platform.jobs.waiting import why_waiting
from foldstack_stacking.memory import memory_limit
from foldstack_workers import runner
from foldstack_workers.sizing import GB, default_concurrency
from foldstack_workers.sweeper import take_back_from_killed
from tests.operations.rig.cluster import Cluster, environment_for
from tests.operations.rig.stream import open_competition, submit
from tests.support.problems import Toy
from tests.support.server import wait_for
from tests.support.training import needs_sandbox

ENDLESS = b"import time\n\n\ndef build():\n    time.sleep(600)\n"


def write_files(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


@pytest.mark.parametrize(
    "files",
    [
        {"proc/self/cgroup": "0::/\n", "sys/fs/cgroup/memory.max": f"{GB}\n"},
        {
            "proc/self/cgroup": "0::/a/b\n",
            "sys/fs/cgroup/a/memory.max": f"{GB}\n",
            "sys/fs/cgroup/a/b/memory.max": "max\n",
        },
        {"proc/self/cgroup": "5:cpu:/c\n4:memory:/docker/c\n", "sys/fs/cgroup/memory/memory.limit_in_bytes": f"{GB}\n"},
    ],
    ids=["container", "systemd slice", "cgroup v1"],
)
def test_memory_limit_is_the_control_groups(files, tmp_path):
    assert memory_limit(write_files(tmp_path, files)) == GB


def test_concurrency_is_what_memory_allows_and_never_none():
    assert [default_concurrency(("refit",), gigabytes * GB) for gigabytes in (1, 4, 6)] == [1, 1, 2]
    assert default_concurrency(("score", "train"), 6 * GB) == 1


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="only Linux confines a process to some cores")
def test_concurrency_follows_the_cores_that_the_process_may_use(tmp_path):
    script = (
        "import os; os.cpu_count = lambda: 64; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])\n"
        "from foldstack_workers.sizing import GB, default_concurrency\n"
        "print(default_concurrency(('score',), 100 * GB))"
    )
    environment = environment_for(tmp_path, DJANGO_SETTINGS_MODULE="foldstack_platform.settings")
    assert subprocess.check_output([sys.executable, "-c", script], env=environment, text=True).strip() == "2"


def test_job_that_runs_out_of_memory_says_so_and_is_not_repeated(queued, host, monkeypatch):
    monkeypatch.setattr(runner, "handler_of", lambda kind: lambda *_: np.empty(2**62, np.uint8))
    runner.run_next("score")
    failed = host.get(f"/submissions/{queued}")
    assert (failed["state"], failed["problems"][0]["code"]) == ("failed", "out_of_memory")
    assert Job.objects.get(kind="score").attempts == 1


def test_job_that_is_killed_twice_running_is_blamed_on_memory(queued, host):
    states = []
    for _ in range(2):
        assert claim("score")
        take_back_from_killed(process_name(os.getpid()))
        assert not leases_of(process_name(os.getpid()))
        states.append(host.get(f"/submissions/{queued}"))
    assert [state["state"] for state in states] == ["queued", "failed"]
    assert states[1]["problems"][0]["code"] == "out_of_memory"


def test_job_whose_competition_is_deleted_under_it_logs_no_error(queued, host, monkeypatch, caplog):
    def delete_then_read(submission, lease):
        host.call("DELETE", "/competitions/toy")
        submission.refresh_from_db()

    monkeypatch.setattr(runner, "handler_of", lambda kind: delete_then_read)
    assert runner.run_next("score")
    assert not [record for record in caplog.records if record.exc_info]


def test_waiting_job_says_why(queued, host, toy):
    for seed in (2, 3):
        host.call("POST", "/competitions/toy/submissions", form={"name": f"m{seed}"}, files=toy.model(seed))
    first, second, third = (Job.objects.filter(pk=job.pk) for job in Job.objects.filter(kind="score").order_by("pk"))
    Job.objects.update(run_after=timezone.now() - timezone.timedelta(minutes=5))
    assert "foldstack worker --queue score" in why_waiting(first)
    claim("score")
    assert why_waiting(first) == ""
    assert why_waiting(second).endswith("1 job is running, and this one is next.")
    assert why_waiting(third).endswith("1 more is ahead of this one.")


@pytest.fixture(scope="module")
def spawning(once, tmp_path_factory):
    """One worker for every queue, whose children are spawned, as on macOS."""
    home = tmp_path_factory.mktemp("spawning")
    with Cluster(home, environment_for(home, FOLDSTACK_START_METHOD="spawn")) as cluster:
        cluster.define("worker", "worker", "--concurrency", "1")
        (cluster.host,) = cluster.add_users("host")
        cluster.start()
        yield cluster


def train(host, slug, files=None, **form):
    return host.call("POST", f"/competitions/{slug}/submissions", data={"name": "trained", **form}, files=files)["id"]


def test_spawned_children_score_and_stack(spawning, toy):
    open_competition(spawning.host, toy, "plain")
    assert submit(spawning.host, "plain", toy.model(1))["state"] == "accepted"
    stack = spawning.host.call("POST", "/competitions/plain/stacks", json={"effort": "quick"})
    assert spawning.host.settled(f"/stacks/{stack['id']}")["state"] == "published"


@needs_sandbox
def test_endless_model_holds_up_nobody_else_and_its_killing_is_noticed(spawning):
    host, toy = spawning.host, Toy(features=True)
    running = "SELECT id, worker FROM jobs_job WHERE kind = 'fit' AND state = 'running'"
    for slug in ("slow", "other"):
        open_competition(host, toy, slug, n_folds="3")
    train(host, "slow", {"model": ("endless.py", ENDLESS)})
    wait_for(lambda: spawning.query(running))

    trained = host.settled(f"/submissions/{train(host, 'other', catalogue='linear')}")
    assert trained["state"] == "accepted", trained["problems"]
    stack = host.call("POST", "/competitions/other/stacks", json={"effort": "quick"})
    host.settled(f"/stacks/{stack['id']}")
    train(host, "other", {"model": ("endless.py", ENDLESS)})
    wait_for(lambda: len(spawning.query(running)) == 2)
    prediction = host.call("POST", f"/stacks/{stack['id']}/predictions", files={"rows": toy.files()["test"]})
    assert host.settled(f"/predictions/{prediction['id']}")["state"] == "done"
    (job, worker), _ = spawning.query(running)

    os.kill(int(worker.rpartition(":")[2]), signal.SIGKILL)
    wait_for(lambda: spawning.query(f"SELECT 1 FROM jobs_job WHERE id = {job} AND error LIKE '%killed%memory runs%'"))
    assert "Traceback" not in spawning.log("worker")
