"""`serve` and `web` as an operator runs them."""

import os
import signal
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import httpx
import pytest

from tests.operations.rig.cluster import Cluster, add_users, children_of, environment_for, run_command
from tests.operations.rig.services import SmallDisk
from tests.operations.rig.stream import open_competition, submit
from tests.support.server import Server, wait_for

pytestmark = pytest.mark.usefixtures("once")
PUBLIC = {"FOLDSTACK_PUBLIC_URL": "https://foldstack.test"}


def family_of(pid):
    return [member for child in children_of(pid) for member in (child, *family_of(child))]


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return state[:1] not in ("", "Z")


def test_serve_restarts_dead_children_and_ctrl_c_leaves_nothing_behind(tmp_path, toy):
    with Server(tmp_path) as server:
        (host,) = add_users(server.environment, server.url, ["host"])
        open_competition(host, toy, "toy")
        assert "Cannot listen" in run_command(server.environment, "serve", "--port", server.port, status=1)
        first = family_of(server.process.pid)
        for child in children_of(server.process.pid):
            os.kill(child, signal.SIGKILL)
        wait_for(lambda: not any(map(is_running, first)) and server.is_up())
        assert submit(host, "toy", toy.model(1))["state"] == "accepted"
        second = family_of(server.process.pid)
    assert server.process.returncode == 0
    wait_for(lambda: not any(map(is_running, second)), timeout=10)
    assert "Traceback" not in server.log.read_text()


def test_children_end_when_serve_is_killed(tmp_path):
    with Server(tmp_path) as server:
        family = family_of(server.process.pid)
        server.process.kill()
        wait_for(lambda: not any(map(is_running, family)), timeout=60)


def test_deployment_checks_are_clean_behind_tls(tmp_path):
    check = [sys.executable, Path(__file__).parents[2] / "manage.py", "check", "--deploy", "--fail-level=WARNING"]
    done = subprocess.run(check, env=environment_for(tmp_path, **PUBLIC), capture_output=True, text=True)
    assert "no issues (0 silenced)" in done.stdout, done.stderr


def test_behind_tls_only_the_proxy_can_vouch_for_a_request(tmp_path):
    forwarded = {"Host": "foldstack.test", "X-Forwarded-Proto": "https"}
    environment = environment_for(tmp_path, **PUBLIC)
    with Cluster(tmp_path, environment) as cluster:
        run_command(environment, "migrate")
        cluster.start()
        login = f"{cluster.url}/accounts/login/"
        page = httpx.get(login, headers=forwarded)
        assert (page.status_code, "Secure" in page.headers["Set-Cookie"]) == (200, True)
        assert "max-age" in page.headers["Strict-Transport-Security"]
        assert httpx.get(login).headers["Location"] == "https://foldstack.test/accounts/login/"
        # All of 127/8 is loopback on Linux, so this is another sender on the same machine.
        with httpx.Client(transport=httpx.HTTPTransport(local_address="127.0.0.2")) as not_the_proxy:
            assert not_the_proxy.get(login, headers=forwarded).status_code == 301


def test_probes_answer_to_any_host_and_pages_do_not(client, db, settings):
    settings.ALLOWED_HOSTS, settings.METRICS_TOKEN = ["localhost", "foldstack.test"], "scraper"
    headers = {"Host": "web:8000", "Authorization": "Bearer scraper"}
    statuses = [client.get(path, headers=headers).status_code for path in ("/metrics", "/healthz", "/accounts/login/")]
    assert statuses == [200, 200, 400]


def test_request_under_way_is_answered_though_the_server_was_told_to_stop_long_before(tmp_path, toy):
    with Cluster(tmp_path, environment_for(tmp_path)) as cluster, ThreadPoolExecutor(1) as pool:
        (host,) = cluster.add_users("host")
        cluster.start()
        host.call("GET", "/me")
        with closing(sqlite3.connect(tmp_path / "foldstack.sqlite3")) as database:
            database.execute("BEGIN IMMEDIATE")  # the request stores its files, and then waits for this
            sent = pool.submit(host.post, "/competitions", data=toy.form("toy"), files=toy.files())
            wait_for(lambda: list(tmp_path.glob("files/*/*")))
            cluster.processes["web"].terminate()
            time.sleep(6)  # waitress alone would allow five seconds
            with pytest.raises(httpx.ConnectError):
                httpx.get(f"{cluster.url}/healthz")
        assert sent.result().status_code == 202
        assert cluster.processes["web"].wait(60) == 0


def test_uploads_that_beat_the_deadline_count_though_they_queue_past_it(tmp_path, toy):
    with Cluster(tmp_path, environment_for(tmp_path)) as cluster, ThreadPoolExecutor(8) as pool:
        cluster.define("worker", "worker", "--queue", "refit")
        (host,) = cluster.add_users("host")
        cluster.start()
        open_competition(host, toy, "toy")
        upload = partial(host.post, "/competitions/toy/submissions", data={"name": "model"}, files=toy.model(1))
        deadline = datetime.now(UTC) + timedelta(seconds=5)
        host.call("PATCH", "/competitions/toy", json={"ends_at": deadline.isoformat()})
        with closing(sqlite3.connect(tmp_path / "foldstack.sqlite3")) as database:
            database.execute("BEGIN IMMEDIATE")  # every upload thread now waits, and the other uploads wait for those
            sent = [pool.submit(upload) for _ in range(8)]
            wait_for(lambda: datetime.now(UTC) > deadline)
        assert [answer.result().status_code for answer in sent] == [202] * 8
        assert upload().json()["problems"][0]["code"] == "closed"


@pytest.fixture
def small_disk():
    with SmallDisk(48) as disk:
        yield disk


def test_full_disk_refuses_an_upload_clearly_and_takes_it_later(small_disk, tmp_path, toy):
    with Cluster(tmp_path, environment_for(small_disk.folder / "home")) as cluster:
        (host,) = cluster.add_users("host")
        cluster.start()

        def create(train):
            return host.post("/competitions", data=toy.form("toy"), files={"train": ("train.csv", train)})

        host.call("GET", "/me")
        with small_disk.full():
            # The first stays in memory until it is stored; the second is spooled to disk as it arrives.
            for refused in (create(b"id,target\n" * 1000), create(b"id,target\n" * 1_000_000)):
                assert (refused.status_code, refused.json()["problems"][0]["code"]) == (507, "disk_full")
                assert refused.headers["Retry-After"]
        assert not cluster.query("SELECT id FROM competitions_competition")
        assert not list((small_disk.folder / "home/files").glob("*/*"))
        assert create(toy.files()["train"][1]).status_code == 202


def test_worker_goes_on_after_its_idle_children_are_killed(tmp_path, toy):
    with Cluster(tmp_path, environment_for(tmp_path)) as cluster:
        cluster.define("worker", "worker", "--queue", "refit", "--concurrency", "2")
        (host,) = cluster.add_users("host")
        cluster.start()
        open_competition(host, toy, "before")
        for child in children_of(cluster.processes["worker"].pid):
            os.kill(child, signal.SIGKILL)
        cluster.define("beat", "beat")  # its sweeps replace a message that a dying child took
        cluster.start("beat")
        open_competition(host, toy, "after")
        cluster.processes["worker"].terminate()
        assert cluster.processes["worker"].wait(60) == 0
