"""The Compose file's own commands and settings, run as plain processes that share no folder."""

import json
import os
import re
import shutil
import subprocess
import time
import zipfile
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest
from sklearn.metrics import log_loss

from tests.operations.rig.cluster import Cluster, environment_for, run_command
from tests.operations.rig.services import Missing, ObjectStore, Postgres, Redis
from tests.operations.rig.stream import open_competition, submit
from tests.support.problems import Toy
from tests.support.server import wait_for

DOCKER = Path(__file__).parents[2] / "docker"
SECRETS = {"FOLDSTACK_SECRET_KEY": "a-key-for-this-test", "POSTGRES_PASSWORD": "first", "REDIS_PASSWORD": "second"}
OLDEST_COMPOSE = (2, 24)
WORKERS = ("score-worker", "refit-worker", "train-worker")


def compose_command():
    """Docker's client is often installed without Compose, and the old `docker-compose` cannot read these files."""
    for command in (["docker-compose"], ["docker", "compose"]):
        if shutil.which(command[0]):
            version = subprocess.run([*command, "version", "--short"], capture_output=True, text=True).stdout
            number = tuple(map(int, re.findall(r"\d+", version)[:2]))
            if number >= OLDEST_COMPOSE or version.strip() == "dev":  # conda-forge's build has no number
                return command
    raise Missing("Docker Compose 2.24 or later is not installed")


@pytest.fixture(scope="module")
def compose(once, tmp_path_factory):
    """Runs `docker compose config`, which needs no engine, on a copy with no operator's .env beside it."""
    command = compose_command()
    folder = shutil.copytree(DOCKER, tmp_path_factory.mktemp("compose") / "docker", ignore=lambda *_: [".env"])

    def configure(*files, **variables):
        arguments = [f"--file={folder / name}" for name in ("compose.yaml", *files)]
        environment = {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ} | variables
        return subprocess.run([*command, *arguments, "config", "--format=json"], env=environment, capture_output=True)

    return configure


@pytest.mark.parametrize("missing", SECRETS)
def test_compose_has_no_default_secret(compose, missing):
    refused = compose(**SECRETS | {missing: ""})
    assert refused.returncode
    assert missing.encode() in refused.stderr


def test_compose_publishes_only_the_web_server_on_loopback_or_else_the_proxy(compose):
    def published(done):
        services = json.loads(done.stdout)["services"]
        return [
            (name, port.get("host_ip"), port["published"])
            for name in services
            for port in services[name].get("ports", ())
        ]

    assert published(compose(**SECRETS)) == [("web", "127.0.0.1", "8000")]
    behind_tls = compose("compose.tls.yaml", **SECRETS, FOLDSTACK_PUBLIC_URL="https://foldstack.test")
    assert published(behind_tls) == [("proxy", None, "80"), ("proxy", None, "443")]


@pytest.fixture(scope="module")
def site(compose, tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    with ExitStack() as undo:
        postgres, redis, bucket = (undo.enter_context(service()) for service in (Postgres, Redis, ObjectStore))
        passwords = {"POSTGRES_PASSWORD": postgres.password, "REDIS_PASSWORD": redis.password}
        services = json.loads(compose(**SECRETS | passwords).stdout)["services"]
        variables = services["web"]["environment"]
        variables["DATABASE_URL"] = variables["DATABASE_URL"].replace(
            "postgres:5432/foldstack", f"127.0.0.1:{postgres.port}/postgres"
        )
        variables["REDIS_URL"] = variables["REDIS_URL"].replace("redis:6379", f"127.0.0.1:{redis.port}")
        environment = environment_for(
            folder / "operator", **variables, **bucket.environment, FOLDSTACK_S3_PREFIX="site"
        )
        cluster = undo.enter_context(Cluster(folder / "logs", environment))
        on_loopback = {"0.0.0.0": "127.0.0.1", "8000": str(cluster.port)}
        for role in ("web", "beat", *WORKERS):
            arguments = [on_loopback.get(word, word) for word in services[role]["command"][1:]]
            own = {"FOLDSTACK_HOME": str(folder / role), "FOLDSTACK_PULSE_FILE": str(folder / role / "pulse")}
            cluster.define(role, *arguments, **own)
        run_command(environment, *services["migrate"]["command"][1:])
        cluster.start()
        cluster.folder, cluster.bucket, cluster.redis, cluster.services = folder, bucket, redis, services
        (cluster.host,) = cluster.add_users("host")
        open_competition(cluster.host, Toy(features=True), "toy", n_folds="2")
        yield cluster


def test_every_roles_health_check_passes_and_can_fail(site):
    def passes(role, **variables):
        kind, *words = (word.replace("$$", "$") for word in site.services[role]["healthcheck"]["test"])
        assert kind == "CMD-SHELL"
        return not subprocess.run(
            ["sh", "-c", *words], env=site.environment | site.roles[role][1] | variables
        ).returncode

    for role in ("beat", *WORKERS):
        wait_for(lambda role=role: passes(role), pause=0.5)
    (stale := site.folder / "stale").touch()
    os.utime(stale, (time.time() - 120,) * 2)
    assert not passes("beat", FOLDSTACK_PULSE_FILE=str(stale))
    assert httpx.get(f"{site.url}/readyz").json() == {"status": "ok"}


def test_workers_share_nothing_but_the_database_the_broker_and_the_bucket(site):
    host, toy = site.host, Toy(features=True)
    assert submit(host, "toy", toy.model(1))["cv_score"] == pytest.approx(log_loss(toy.y, toy.arrays(1)[0]))
    trained = host.call("POST", "/competitions/toy/submissions", data={"name": "trained", "catalogue": "linear"})
    assert host.settled(f"/submissions/{trained['id']}")["state"] == "accepted"
    stack = host.settled(f"/stacks/{host.call('POST', '/competitions/toy/stacks', json={'effort': 'quick'})['id']}")
    assert {"model", "trained"} <= {member["name"] for member in stack["members"]}
    assert len(host.get(f"/stacks/{stack['id']}/submission.csv").text.splitlines()) == toy.rows + 1
    assert not list(site.folder.glob("*/files/*")) + list(site.folder.glob("*/*.sqlite3"))
    assert all(list((site.folder / worker / "cache").iterdir()) for worker in WORKERS)


def test_uploads_are_taken_while_redis_is_down_and_wait_out_the_bucket(site):
    def upload(seed):
        return site.host.post("/competitions/toy/submissions", data={"name": f"m{seed}"}, files=Toy().model(seed))

    site.redis.stop()
    taken = upload(2).raise_for_status().json()["id"]
    assert httpx.get(f"{site.url}/readyz").json() == {"status": "degraded", "down": ["broker"]}
    site.bucket.stop()
    refused = upload(3)
    assert (refused.status_code, refused.json()["problems"][0]["code"]) == (503, "storage_unavailable")
    site.redis.start()
    job = f"SELECT attempts FROM jobs_job WHERE kind = 'score' AND subject_id = {taken} AND error != ''"
    wait_for(lambda: site.query(job))
    site.bucket.start()
    assert site.host.settled(f"/submissions/{taken}")["state"] == "accepted"
    assert site.query(job) == [(1,)]


def test_bucket_is_examined_backed_up_and_restored_into(site, tmp_path):
    assert "and has all" in run_command(site.environment, "doctor")
    run_command(site.environment, "backup", tmp_path / "backup.zip")
    copy = environment_for(tmp_path, **site.bucket.environment, FOLDSTACK_S3_PREFIX="copy")
    run_command(copy, "restore", tmp_path / "backup.zip")
    with zipfile.ZipFile(tmp_path / "backup.zip") as archive:
        files = [name for name in archive.namelist() if name.startswith("files/")]
        for name in files:
            stored = site.bucket.client.get_object(Bucket=site.bucket.bucket, Key=name.replace("files", "copy"))
            assert stored["Body"].read() == archive.read(name)
    assert files


def test_logs_are_json_and_hold_no_secret(site):
    secret = site.host.call("POST", "/competitions/toy/invitations", json={"kind": "teammate"})["secret"]
    httpx.get(f"{site.url}/join/{secret}/")
    logs = "".join(site.log(role) for role in site.roles)
    lines = [json.loads(line) for line in logs.splitlines()]
    assert any("/join/" in line.get("route", "") for line in lines)
    assert not [each for each in (secret, site.host.token, site.redis.password, site.bucket.password) if each in logs]
