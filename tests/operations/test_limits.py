import pytest
from django.test import Client

from foldstack_platform.api import api
from foldstack_platform.listening import listen
from foldstack_stacking.problems import Refusal
from tests.support.server import free_port


@pytest.fixture
def next_minute(monkeypatch):
    def begin():
        monkeypatch.setattr(api.throttle, "_window_ends", 0.0)

    begin()
    return begin


def test_api_limit_answers_429_to_that_account_alone_until_the_minute_ends(host, person, settings, next_minute):
    settings.API_CALLS_PER_MINUTE = {"reads": 3, "writes": 1}
    assert [host.request("GET", "/me").status_code for _ in range(4)] == [200, 200, 200, 429]
    refused = host.request("GET", "/me")
    assert refused.json()["problems"][0]["code"] == "rate_limited"
    assert 1 <= int(refused["Retry-After"]) <= 60
    assert host.browser.get("/api/v1/me").status_code == 429
    assert [host.request("POST", "/tokens", {"name": "t"}).status_code for _ in range(2)] == [201, 429]
    assert person("rival").request("GET", "/me").status_code == 200
    next_minute()
    assert host.request("GET", "/me").status_code == 200


def test_visitors_are_limited_by_address(db, settings, next_minute):
    settings.API_CALLS_PER_MINUTE = {"reads": 1, "writes": 1}
    addresses = ("127.0.0.2", "127.0.0.2", "127.0.0.3")
    answers = [Client(REMOTE_ADDR=address).get("/api/v1/competitions/any/leaderboard") for address in addresses]
    assert [answer.status_code for answer in answers] == [404, 429, 404]


def test_five_wrong_passwords_lock_the_account_from_every_address(host):
    def signs_in(password, address):
        client = Client(REMOTE_ADDR=address)
        client.post("/accounts/login/", {"login": "host", "password": password})
        return "_auth_user_id" in client.session

    host.user.set_password("the right one")
    host.user.save()
    assert signs_in("the right one", "127.0.0.1")
    assert not any(signs_in("mistyped", f"127.0.0.{number}") for number in range(2, 7))
    assert not signs_in("the right one", "127.0.0.9")


@pytest.mark.parametrize(
    ("address", "names", "status"), [("127.0.0.1", [], 400), ("0.0.0.0", [], 200), ("0.0.0.0", ["named.test"], 400)]
)
def test_server_on_a_lan_answers_to_any_name_unless_it_was_given_some(db, client, settings, address, names, status):
    settings.HOST_NAMES = names
    listen(address, free_port()).close()
    assert client.get("/accounts/login/", headers={"Host": "workstation.test:8000"}).status_code == status


def test_server_that_mails_reset_links_must_know_its_own_address(settings):
    settings.EMAIL_HOST = "127.0.0.1"
    with pytest.raises(Refusal, match="FOLDSTACK_PUBLIC_URL"):
        listen("0.0.0.0", free_port())
