"""Foldstack's roles as separate processes, each of which can be killed, paused and started again."""

import contextlib
import os
import signal
import socket
import sqlite3
import subprocess
import sys
from pathlib import Path

import httpx
import psycopg2

from foldstack_workers.supervisor import LIFELINE
from tests.support.server import Caller, free_port, wait_for

FOLDSTACK = (sys.executable, "-m", "foldstack")
# `foldstack user add` for each would spend its time starting Python and hashing passwords.
ADD_USERS = """
import sys
from foldstack_platform.startup import set_up, upgrade_database
set_up()
upgrade_database()
from foldstack_platform.accounts.models import User
from foldstack_platform.accounts.tokens import create_token
for name in sys.argv[1:]:
    print(create_token(actor=User.objects.create(username=name), name="rig")[1])
"""


def environment_for(home, **variables):
    """This process's environment, less anything that could point a server at someone's real data."""
    ours = ("FOLDSTACK_", "DJANGO_", "AWS_", "DATABASE_URL", "REDIS_URL")
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    return {**inherited, "FOLDSTACK_HOME": str(home), **variables}


def run_command(environment, *arguments, status=0):
    done = subprocess.run([*FOLDSTACK, *map(str, arguments)], env=environment, capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def add_users(environment, url, names):
    done = subprocess.run([sys.executable, "-c", ADD_USERS, *names], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return [Caller(url, token, name) for name, token in zip(names, done.stdout.split(), strict=True)]


def query(environment, sql):
    """Rows straight from a server's database, past everything that the API might hide."""
    url, file = environment.get("DATABASE_URL"), Path(environment["FOLDSTACK_HOME"], "foldstack.sqlite3")
    with contextlib.closing(psycopg2.connect(url) if url else sqlite3.connect(file, timeout=30)) as connection:
        cursor = connection.cursor()
        cursor.execute(sql)
        rows = cursor.fetchall() if cursor.description else []
        connection.commit()
        return rows


def children_of(pid):
    listing = subprocess.run(["ps", "-A", "-o", "pid=,ppid=,stat="], capture_output=True, text=True, check=True)
    rows = (line.split() for line in listing.stdout.splitlines())
    return [int(child) for child, parent, state in rows if int(parent) == pid and not state.startswith("Z")]


def begin_upload(port, token, slug, sent=200_000):
    """An open connection that has sent the start of an upload, and nothing more."""
    head = (
        f"POST /api/v1/competitions/{slug}/submissions HTTP/1.1\r\nHost: 127.0.0.1\r\n"
        f"Authorization: Bearer {token}\r\nContent-Type: multipart/form-data; boundary=b\r\n"
        f"Content-Length: {10 * sent}\r\n\r\n"
        '--b\r\nContent-Disposition: form-data; name="name"\r\n\r\nunfinished\r\n'
        '--b\r\nContent-Disposition: form-data; name="oof"; filename="oof.csv"\r\n\r\n'
    )
    connection = socket.create_connection(("127.0.0.1", port))
    connection.sendall(head.encode() + b"0.5\n" * (sent // 4))
    return connection


class Cluster:
    def __init__(self, logs, environment):
        self.logs, self.environment, self.port = Path(logs), environment, free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.roles = {"web": (["web", "--port", str(self.port)], {})}
        self.processes = {}

    def __enter__(self):
        self.logs.mkdir(parents=True, exist_ok=True)
        self._lifeline = os.pipe()  # the roles end with this process, however it ends
        return self

    def __exit__(self, *_):
        self.kill(*self.processes)
        for end in self._lifeline:
            os.close(end)

    def define(self, name, *arguments, **variables):
        self.roles[name] = (list(arguments), variables)

    def start(self, *names):
        for name in names or self.roles:
            arguments, variables = self.roles[name]
            with (self.logs / f"{name}.log").open("ab") as log:
                self.processes[name] = subprocess.Popen(
                    [*FOLDSTACK, *arguments],
                    env={**self.environment, **variables, LIFELINE: str(self._lifeline[0])},
                    pass_fds=self._lifeline[:1],
                    start_new_session=True,
                    stdout=log,
                    stderr=log,
                )
        if "web" in (names or self.roles):
            wait_for(self._answers)

    def _answers(self):
        assert self.processes["web"].poll() is None, self.log("web")
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return httpx.get(f"{self.url}/healthz", timeout=60, verify=False).is_success

    def signal(self, name, number):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.processes[name].pid, number)

    def kill(self, *names):
        for name in names:
            self.signal(name, signal.SIGKILL)
        for name in names:
            self.processes.pop(name).wait()

    def dead(self):
        return [name for name, process in self.processes.items() if process.poll() is not None]

    def log(self, name):
        return (self.logs / f"{name}.log").read_text()

    def query(self, sql):
        return query(self.environment, sql)

    def add_users(self, *names):
        return add_users(self.environment, self.url, names)
