"""The demo, run as a newcomer runs it."""

import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from urllib.parse import urlsplit

import httpx
import pytest

import foldstack

TESTS_OWN = ("DATABASE_URL", "REDIS_URL", "DJANGO_SETTINGS_MODULE")


@contextmanager
def demo(home, port):
    inherited = {name: value for name, value in os.environ.items() if name not in TESTS_OWN}
    command = [sys.executable, "-m", "foldstack", "demo", "--port", str(port), "--json"]
    environment = {**inherited, "FOLDSTACK_HOME": str(home)}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            printed = ""
            while not printed.endswith("\n}\n") and (line := process.stdout.readline()):
                printed += line
            yield json.loads(printed)
        finally:
            process.send_signal(signal.SIGINT)
    assert process.returncode == 0


def can_sign_in(login):
    with httpx.Client(base_url=login["address"]) as browser:
        page = browser.get("/", follow_redirects=True)
        form = {"login": login["username"], "password": login["password"]}
        browser.post(page.url, data={**form, "csrfmiddlewaretoken": browser.cookies["csrftoken"]})
        return browser.get("/operations/jobs/").is_success


def test_demo_fills_a_server_on_a_free_port_stops_cleanly_and_runs_again(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken, demo(tmp_path / "home", taken.getsockname()[1]) as login:
        port = urlsplit(login["address"]).port
        assert port != taken.getsockname()[1] and can_sign_in(login)
        client = foldstack.Client(login["address"], login["token"])
        workspace, hosted = client.competition("digits"), client.competition("diagnosis")
        submissions, stack = workspace.status(), workspace.stack()
        assert list(submissions.query("state != 'accepted'")[["name", "state"]].values.flat) == [
            "in-sample-forest",
            "held",
        ]
        assert stack.cv_score < stack.best_single_score and len(stack.people) == 2
        assert list(hosted.leaderboard()["rank"]) == [1, 2, 3]
    with pytest.raises(foldstack.Unreachable):
        foldstack.Client(login["address"], login["token"], retries=0).me()

    with demo(tmp_path / "home", port) as again:
        assert can_sign_in(again) and again["password"] != login["password"]
        assert foldstack.Client(again["address"], again["token"]).competition("digits").status().equals(submissions)
