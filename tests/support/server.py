"""A real `foldstack serve` in a data folder of its own, and a caller of its REST API."""

import contextlib
import html
import os
import re
import signal
import socket
import subprocess
import sys
import time
import uuid
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import psycopg2

# Set both to run the suite on PostgreSQL and Redis. Each server gets a database of its own in each.
POSTGRES = os.environ.get("FOLDSTACK_TEST_POSTGRES")
REDIS = os.environ.get("FOLDSTACK_TEST_REDIS")
PENDING = ("queued", "running", "preparing")
_redis_databases = iter(range(1, 10_000))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_for(condition, timeout=120, pause=0.05):
    deadline = time.monotonic() + timeout
    while not (outcome := condition()):
        assert time.monotonic() < deadline, f"still waiting after {timeout} s"
        time.sleep(pause)
    return outcome


def backend_environment():
    """Variables for an empty PostgreSQL database and Redis database, or none for the embedded default."""
    if not POSTGRES:
        return {}
    name = f"foldstack_{uuid.uuid4().hex[:12]}"
    with contextlib.closing(psycopg2.connect(POSTGRES)) as connection:
        connection.autocommit = True
        connection.cursor().execute(f"CREATE DATABASE {name}")
    return {
        "DATABASE_URL": urlsplit(POSTGRES)._replace(path=f"/{name}").geturl(),
        "REDIS_URL": f"{REDIS}/{next(_redis_databases)}",
    }


class Caller(httpx.Client):
    """One person's calls. Paths are relative to /api/v1."""

    def __init__(self, url, token, name=""):
        super().__init__(base_url=f"{url}/api/v1", headers={"Authorization": f"Bearer {token}"}, timeout=120)
        self.token, self.name = token, name

    def call(self, method, path, **arguments):
        response = self.request(method, path, **arguments)
        assert response.is_success, (response.status_code, response.text)
        return response.json() if response.content else None

    def settled(self, path, timeout=120, pause=0.05):
        def poll():
            body = self.call("GET", path)
            return None if body["state"] in PENDING else body

        return wait_for(poll, timeout, pause)


class Forms(httpx.Client):
    """A signed-in browser that runs no script."""

    def __init__(self, url, caller):
        super().__init__(base_url=url, follow_redirects=True, timeout=120)
        self.fill("/accounts/login/", {"login": caller.name, "password": caller.password})

    def fill(self, page, fields, files=None, action=""):
        hidden = re.findall(r'<input type="hidden" name="(\w+)" value="([^"]*)"', self.get(page).text)
        fields = {name: html.unescape(value) for name, value in hidden} | fields
        return self.post(action or page, data=fields, files=files).raise_for_status()


class Server:
    def __init__(self, home, command=(sys.executable, "-m", "foldstack"), **environment):
        self.home, self.command, self.port = Path(home), list(command), free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        ours = ("DATABASE_URL", "REDIS_URL", "DJANGO_SETTINGS_MODULE")
        inherited = {name: value for name, value in os.environ.items() if name not in ours}
        self.environment = {**inherited, **backend_environment(), "FOLDSTACK_HOME": str(home), **environment}
        self.log = self.home / "serve.log"

    def __enter__(self):
        self.home.mkdir(parents=True, exist_ok=True)
        with self.log.open("ab") as log:
            command = [*self.command, "serve", "--port", str(self.port)]
            self.process = subprocess.Popen(command, env=self.environment, cwd=self.home, stdout=log, stderr=log)
        wait_for(self.is_up)
        return self

    def __exit__(self, *_):
        self.process.send_signal(signal.SIGINT)
        self.process.wait(60)

    def is_up(self):
        assert self.process.poll() is None, self.log.read_text()
        with contextlib.suppress(httpx.TransportError):
            return httpx.get(f"{self.url}/healthz", verify=False).status_code == 200

    def run(self, *arguments):
        done = subprocess.run([*self.command, *arguments], env=self.environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def add_user(self, name, *flags):
        """A caller, with the generated `password`."""
        lines = self.run("user", "add", name, *flags).splitlines()
        caller = Caller(self.url, lines[-1], name)
        caller.password = lines[1].removeprefix("Password: ")
        return caller
