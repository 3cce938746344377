"""Foldstack against the real services that an operator puts beside it."""

import contextlib
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from django.core.files.base import ContentFile
from kombu.exceptions import OperationalError
from redis import ConnectionError as RedisError

from foldstack_platform.files.s3 import BucketStorage
from foldstack_platform.jobs.broker import Sender
from tests.operations.rig.cluster import Cluster, environment_for, query, run_command
from tests.operations.rig.services import PgBouncer, Postgres, TlsRedis
from tests.operations.rig.stream import open_competition, submit

pytestmark = pytest.mark.usefixtures("once")


@pytest.fixture(scope="module")
def redis():
    with TlsRedis() as service:
        yield service


def test_redis_over_tls_must_show_a_trusted_certificate_for_its_name(redis, settings, monkeypatch):
    def reaches(url):
        settings.REDIS_URL = url
        with contextlib.suppress(OperationalError, RedisError):
            return Sender().waiting("score") == 0
        return False

    trusting = f"{redis.url}?ssl_ca_certs={redis.authority}"
    assert not reaches(redis.url)
    assert reaches(trusting)
    assert not reaches(trusting.replace("127.0.0.1", "localhost"))
    assert reaches(f"{redis.url}?ssl_cert_reqs=none")
    monkeypatch.setenv("SSL_CERT_FILE", str(redis.authority))
    assert reaches(redis.url)


@pytest.fixture(scope="module")
def pooler():
    with Postgres() as postgres, PgBouncer(postgres) as service:
        yield service


def test_server_migrates_twice_and_works_behind_a_transaction_pooler(pooler, redis, tmp_path, toy):
    services = {"DATABASE_URL": pooler.url, "REDIS_URL": f"{redis.url}?ssl_ca_certs={redis.authority}"}
    machines = [environment_for(tmp_path / name, **services) for name in ("one", "two")]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda machine: run_command(machine, "migrate"), machines))
    assert not query(machines[0], "SELECT 1 FROM pg_locks WHERE locktype = 'advisory'")
    with Cluster(tmp_path, machines[0]) as cluster:
        cluster.define("worker", "worker", "--queue", "score", "--queue", "refit")
        (host,) = cluster.add_users("host")
        cluster.start()
        open_competition(host, toy, "toy")
        assert submit(host, "toy", toy.model(1))["state"] == "accepted"
        run_command(machines[0], "backup", tmp_path / "backup.zip")
    assert cluster.query("SHOW idle_in_transaction_session_timeout") == [("0",)]


FREEZE = """
import time
from foldstack_platform.startup import prepare_to_serve, set_up
set_up()
prepare_to_serve()
from django.db import connection, transaction
with transaction.atomic():
    connection.cursor().execute("SELECT 1")
    time.sleep(1)
    connection.cursor().execute("SELECT 1")
"""


def test_transaction_that_idles_for_a_lease_is_ended_behind_a_pooler_too(pooler, tmp_path):
    environment = environment_for(tmp_path, DATABASE_URL=pooler.url, FOLDSTACK_LEASE_SECONDS="0.3")
    frozen = subprocess.run([sys.executable, "-c", FREEZE], env=environment, capture_output=True, text=True)
    assert frozen.returncode
    assert "idle-in-transaction timeout" in (pooler.postgres.folder / "log").read_text()


class StrictBucket(BaseHTTPRequestHandler):
    """Stands in for the S3 servers that refuse boto3's newer checksums. It holds back a download's second half."""

    protocol_version = "HTTP/1.1"

    def refuses(self):
        newer = [name for name in self.headers if "checksum" in name.lower()]
        if newer:
            self.send_error(501)
        return newer

    def do_PUT(self):
        self.server.stored = self.rfile.read(int(self.headers["Content-Length"]))
        if not self.refuses():
            self.answer(0)

    def do_GET(self):
        if not self.refuses():
            stored, half = self.server.stored, len(self.server.stored) // 2
            self.answer(len(stored))
            self.wfile.write(stored[:half])
            self.server.go_on.wait()
            self.wfile.write(stored[half:])

    def answer(self, length):
        self.send_response(200)
        self.send_header("Content-Length", str(length))
        self.end_headers()

    def log_message(self, *_):
        pass


def test_bucket_is_sent_no_newer_checksum_and_a_download_starts_before_it_is_whole():
    content = os.urandom(1 << 20)
    with ThreadingHTTPServer(("127.0.0.1", 0), StrictBucket) as server:
        server.go_on = threading.Event()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        store = BucketStorage(
            bucket_name="foldstack",
            endpoint_url=f"http://127.0.0.1:{server.server_port}",
            region_name="us-east-1",
            access_key="key",
            secret_key="secret",
        )
        file, size = store.stream(store.save("ab/file", ContentFile(content)))
        start = file.read(1000)
        server.go_on.set()
        assert (start + file.read(), size) == (content, len(content))
        server.shutdown()
