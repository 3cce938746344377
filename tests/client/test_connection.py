"""Retries, errors and logins, against a transport that misbehaves on cue."""

import stat
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

import foldstack
from foldstack import connection, login
from foldstack.connection import Connection

URL, OTHER = "https://stack.example", "https://other.example"


class Script(httpx.BaseTransport):
    def __init__(self, *outcomes):
        self.outcomes, self.requests, self.bodies = list(outcomes), [], []

    def handle_request(self, request):
        self.requests.append(request)
        self.bodies.append(b"".join(request.stream))
        if isinstance(outcome := self.outcomes.pop(0), Exception):
            raise outcome
        return outcome

    def connect(self, **settings):
        return Connection(URL, "token", transport=self, **settings)


def ok(**body):
    return httpx.Response(200, json=body)


def refusal(status, **headers):
    return httpx.Response(status, json={"problems": [{"code": "why", "message": "Because."}]}, headers=headers)


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    monkeypatch.setattr(connection.time, "sleep", (pauses := []).append)
    return pauses


@pytest.fixture
def files():
    Path("oof.csv").write_text("id,prediction\n1,0.5\n")
    return {"oof": Path("oof.csv")}


def test_upload_whose_answer_is_lost_goes_again_whole_under_the_same_key(files, pauses):
    script = Script(httpx.ReadTimeout("lost"), httpx.Response(502), ok(id=1), ok(id=2))
    assert script.connect().upload("/x", {}, files, keyed=True) == {"id": 1}
    script.connect().upload("/x", {}, files, keyed=True)
    first, second, third, another = (request.headers["Idempotency-Key"] for request in script.requests)
    assert first == second == third != another
    assert script.bodies[0] == script.bodies[2] and b"1,0.5" in script.bodies[2]
    assert pauses == [0.5, 1]


def test_write_with_no_key_is_repeated_only_if_it_cannot_have_arrived():
    script = Script(httpx.ConnectError("refused"), httpx.ReadTimeout("lost"), ok())
    with pytest.raises(foldstack.Unreachable, match="took effect"):
        script.connect().call("POST", "/x")
    assert len(script.requests) == 2


def test_retry_after_is_obeyed_unless_it_is_long(pauses):
    script = Script(refusal(429, **{"Retry-After": "7"}), refusal(429, **{"Retry-After": "9000"}))
    with pytest.raises(foldstack.QuotaExceeded):
        script.connect().call("POST", "/x")
    assert pauses == [7]


def test_retries_end():
    script = Script(*[httpx.ConnectError("refused")] * 9)
    with pytest.raises(foldstack.Unreachable):
        script.connect(retries=2).get("/x")
    assert len(script.requests) == 3


@pytest.mark.parametrize(
    ("response", "error"),
    [
        (refusal(422), foldstack.Rejected),
        (refusal(401), foldstack.NotAllowed),
        (refusal(404), foldstack.NotFound),
        (refusal(429), foldstack.QuotaExceeded),
        (refusal(500), foldstack.ServerError),
        (httpx.Response(413, text="<html>"), foldstack.Rejected),
        (httpx.Response(200, text="<html>"), foldstack.Unreachable),
        (httpx.Response(307, headers={"Location": OTHER}), foldstack.Unreachable),
    ],
)
def test_each_failure_is_one_kind_of_foldstack_error_and_is_not_retried(response, error):
    with pytest.raises(foldstack.FoldstackError) as raised:
        Script(response).connect().get("/x")
    assert type(raised.value) is error and raised.value.problems


def test_download_that_breaks_off_leaves_the_old_file_until_it_is_whole():
    def broken():
        yield b"half"
        raise httpx.ReadError("cut")

    target = Path("submission.csv")
    target.write_text("old")
    script = Script(*(httpx.Response(200, content=body) for body in (broken(), broken(), b"whole")))
    with pytest.raises(foldstack.Unreachable):
        script.connect(retries=0).download("/x", target)
    assert target.read_text() == "old"
    assert script.connect().download("/x", target).read_text() == "whole"
    assert list(Path().iterdir()) == [target]


def test_lists_are_read_to_the_end_with_no_item_twice(monkeypatch):
    monkeypatch.setattr(connection, "PAGE", 2)
    script = Script(ok(items=[{"id": 3}, {"id": 2}], count=3), ok(items=[{"id": 2}, {"id": 1}], count=4))
    assert [item["id"] for item in script.connect().items("/x")] == [3, 2, 1]


def test_wait_gives_up_at_its_timeout_and_says_where_to_look():
    queued = {"id": 7, "name": "slow", "state": "queued"}
    submission = foldstack.Submission(Script(ok(**queued)).connect(), queued)
    with pytest.raises(foldstack.StillRunning, match=f"{URL}/submissions/7/"):
        submission.wait(timeout=0)


def test_saved_token_is_private_and_never_offered_to_another_server(monkeypatch):
    login.save_login(URL, "secret")
    assert stat.S_IMODE((login.client_home() / "login.json").stat().st_mode) == 0o600
    assert Connection().http.headers["Authorization"] == "Bearer secret"
    assert login.find_token(login.find_url("https://STACK.example/")) == "secret"
    for url in (OTHER, "http://stack.example", f"{URL}:8443"):
        monkeypatch.setenv("FOLDSTACK_URL", url)
        with pytest.raises(foldstack.NotAllowed):
            Connection()


def test_exported_token_is_never_offered_to_another_server(monkeypatch):
    monkeypatch.setenv("FOLDSTACK_URL", URL)
    monkeypatch.setenv("FOLDSTACK_TOKEN", "secret")
    with pytest.raises(foldstack.NotAllowed):
        Connection(OTHER)


def test_importing_the_package_and_its_commands_loads_no_heavy_library():
    code = "import sys, foldstack, foldstack.cli; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"django", "celery", "pandas", "numpy", "httpx", "rich", "pyarrow"} & set(loaded)


def test_every_exported_name_exists():
    assert [getattr(foldstack, name).__name__ for name in foldstack.__all__] == foldstack.__all__
