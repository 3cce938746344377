"""PostgreSQL, Redis, an S3 server and a small disk, each made for one run and removed after it."""

import contextlib
import json
import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import boto3
import botocore.config
import botocore.exceptions
import psycopg2
import redis
import trustme

from tests.support.server import free_port, wait_for


class Missing(Exception):
    """This machine lacks a program or a privilege. The message says which."""


def program(name, *folders):
    path = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *map(str, folders)]))
    if path is None:
        raise Missing(f"{name} is not installed")
    return path


class Service:
    user = None
    stop_signal = signal.SIGKILL

    def __enter__(self):
        with contextlib.ExitStack() as undo:
            self.folder = Path(undo.enter_context(tempfile.TemporaryDirectory(prefix="foldstack-rig-")))
            self.port, self.password, self.process = free_port(), secrets.token_hex(8), None
            undo.callback(self.stop)
            self.prepare()
            self.start()
            self._undo = undo.pop_all()
        return self

    def __exit__(self, *_):
        self._undo.close()

    def prepare(self):
        pass

    def start(self):
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(self.command(), cwd=self.folder, user=self.user, stdout=log, stderr=log)
        wait_for(self._is_up)

    def stop(self):
        """Without warning, as in a crash."""
        if self.process:
            self.process.send_signal(self.stop_signal)
            self.process.wait()

    def _is_up(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()[-2000:]
        with contextlib.suppress(*self.not_yet):
            self.ping()
            return True


class Postgres(Service):
    user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    stop_signal = signal.SIGQUIT  # no checkpoint, so the next start is a crash recovery
    not_yet = (psycopg2.OperationalError,)

    def prepare(self):
        self.programs = Path(program("initdb", *sorted(Path("/usr/lib/postgresql").glob("*/bin")))).resolve().parent
        self.url = f"postgresql://foldstack:{self.password}@127.0.0.1:{self.port}/postgres"
        (self.folder / "password").write_text(self.password)
        if self.user:
            for path in (self.folder, self.folder / "password"):
                shutil.chown(path, self.user)
        options = ["--username=foldstack", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--no-sync"]
        initdb = [self.programs / "initdb", *options, "data"]
        subprocess.run(initdb, cwd=self.folder, user=self.user, check=True, capture_output=True)

    def command(self):
        return [self.programs / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", ""]

    def ping(self):
        psycopg2.connect(self.url).close()

    def new_database(self):
        name = f"foldstack_{secrets.token_hex(4)}"
        with contextlib.closing(psycopg2.connect(self.url)) as connection:
            connection.autocommit = True
            connection.cursor().execute(f"CREATE DATABASE {name}")
        return self.url.removesuffix("postgres") + name


class PgBouncer(Service):
    """In transaction mode, and otherwise as it comes."""

    user, not_yet, ping = Postgres.user, Postgres.not_yet, Postgres.ping

    def __init__(self, postgres):
        self.postgres = postgres

    def prepare(self):
        self.url = self.postgres.url.replace(f":{self.postgres.port}/", f":{self.port}/")
        (self.folder / "users").write_text(f'"foldstack" "{self.postgres.password}"\n')
        (self.folder / "pgbouncer.ini").write_text(
            f"[databases]\npostgres = host=127.0.0.1 port={self.postgres.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            "auth_type = scram-sha-256\nauth_file = users\npool_mode = transaction\n"
        )
        if self.user:
            shutil.chown(self.folder, self.user)

    def command(self):
        return [program("pgbouncer", "/usr/sbin"), "pgbouncer.ini"]


class Redis(Service):
    """Keeps nothing on disk, so a restart loses every message."""

    not_yet = (redis.ConnectionError,)

    def prepare(self):
        self.url = f"redis://:{self.password}@127.0.0.1:{self.port}/0"

    def command(self):
        address = ["--bind", "127.0.0.1", "--port", str(self.port)]
        return [program("redis-server"), *address, "--requirepass", self.password, "--save", ""]

    def ping(self):
        with redis.Redis.from_url(self.url) as client:
            client.ping()


class TlsRedis(Redis):
    """Its certificate is for 127.0.0.1, from an authority of its own."""

    def prepare(self):
        self.url, self.authority = f"rediss://:{self.password}@127.0.0.1:{self.port}/0", self.folder / "ca.pem"
        authority = trustme.CA()
        authority.cert_pem.write_to_path(self.authority)
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(self.folder / "own.pem")

    def command(self):
        files = ["--tls-cert-file", "own.pem", "--tls-key-file", "own.pem", "--tls-auth-clients", "no"]
        return [*super().command(), "--port", "0", "--tls-port", str(self.port), *files]

    def ping(self):
        with redis.Redis.from_url(self.url, ssl_ca_certs=self.authority) as client:
            client.ping()


class ObjectStore(Service):
    """SeaweedFS, with one bucket."""

    not_yet = (botocore.exceptions.BotoCoreError, botocore.exceptions.ClientError)
    bucket = "foldstack"

    def prepare(self):
        credentials = [{"accessKey": "foldstack", "secretKey": self.password}]
        identity = {"name": "foldstack", "credentials": credentials, "actions": ["Admin", "Read", "List", "Write"]}
        (self.folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        self.ports = {
            f"{part}.port{grpc}": free_port() for part in ("master", "volume", "filer", "s3") for grpc in ("", ".grpc")
        }
        self.ports |= {"s3.port": self.port, "s3.port.iceberg": 0}
        self.environment = {
            "FOLDSTACK_S3_BUCKET": self.bucket,
            "FOLDSTACK_S3_ENDPOINT": f"http://127.0.0.1:{self.port}",
            "FOLDSTACK_S3_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": "foldstack",
            "AWS_SECRET_ACCESS_KEY": self.password,
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        self.client = boto3.client(
            "s3",
            endpoint_url=self.environment["FOLDSTACK_S3_ENDPOINT"],
            region_name="us-east-1",
            aws_access_key_id="foldstack",
            aws_secret_access_key=self.password,
            config=botocore.config.Config(retries={"total_max_attempts": 1}),
        )

    def command(self):
        ports = [f"-{name}={port}" for name, port in self.ports.items()]
        local = ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.volumeSizeLimitMB=64"]
        return [program("weed"), "server", "-dir=.", "-s3", "-s3.config=s3.json", "-volume.max=20", *local, *ports]

    def ping(self):
        if not self.client.list_buckets().get("Buckets"):
            self.client.create_bucket(Bucket=self.bucket)
        self.client.put_object(Bucket=self.bucket, Key="ping", Body=b"ping")


class SmallDisk:
    """A tmpfs of its own, so that filling it harms nothing else."""

    def __init__(self, megabytes):
        self.megabytes = megabytes

    def __enter__(self):
        mount = [program("mount"), "-t", "tmpfs", "-o", f"size={self.megabytes}m", "tmpfs"]
        self.folder = Path(tempfile.mkdtemp(prefix="foldstack-disk-"))
        if subprocess.run([*mount, self.folder], capture_output=True).returncode:
            self.folder.rmdir()
            raise Missing("mounting a tmpfs to fill needs root")
        return self

    def __exit__(self, *_):
        subprocess.run([program("umount"), "--lazy", self.folder], check=True)
        self.folder.rmdir()

    @contextlib.contextmanager
    def full(self):
        assert self.folder.is_mount()
        ballast = self.folder / "ballast"
        try:
            with ballast.open("wb", buffering=0) as file, contextlib.suppress(OSError):
                for _ in range(self.megabytes + 1):
                    file.write(bytes(2**20))
            yield
        finally:
            ballast.unlink()
