"""A form that is sent twice has the effect, and the answer, of one."""

import re
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy

import httpx
import pytest
from django.core import serializers
from django.test import Client
from django.utils import timezone

from foldstack_platform.accounts.models import User
from foldstack_platform.accounts.users import add_user
from foldstack_platform.pages import resending
from foldstack_platform.pages.models import SentForm
from foldstack_platform.submissions.models import Submission
from tests.support.pages import attached, text_of
from tests.support.problems import Toy
from tests.support.server import Forms

PASSWORD = "folds-and-stacks-7"
NEWCOMER = {"username": "newcomer", "password1": PASSWORD, "password2": PASSWORD}


def form_on(browser, page, **fields):
    token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', browser.get(page).text)[1]
    return {"csrfmiddlewaretoken": token, **fields}


def secret_in(response):
    return re.search(r"FOLDSTACK_TOKEN=(fs_[\w-]+)", response.text)[1]


def test_reloading_shows_the_same_token_which_is_stored_nowhere(host):
    form = form_on(host.browser, "/account/", name="laptop")
    first, again = (host.browser.post("/account/", form) for _ in range(2))
    assert secret_in(first) == secret_in(again) and "no-store" in again["Cache-Control"]
    assert host.user.tokens.filter(name="laptop").count() == 1
    stored = serializers.serialize("json", SentForm.objects.all())
    assert SentForm.objects.count() == 1
    assert secret_in(first) not in stored and form["csrfmiddlewaretoken"] not in stored

    anew = host.browser.post("/account/", form_on(host.browser, "/account/", name="laptop"))
    assert secret_in(anew) != secret_in(first)


def test_an_answer_goes_to_no_other_browser_and_not_after_signing_out(host, person):
    form = form_on(host.browser, "/account/", name="laptop")
    secret = secret_in(host.browser.post("/account/", form))
    assert secret not in person("other").browser.post("/account/", form).text
    host.browser.post("/accounts/logout/")
    assert host.browser.post("/account/", form).url.startswith("/accounts/login/")


@pytest.mark.parametrize("first_answer_arrived", [False, True])
def test_creating_an_account_twice_signs_the_newcomer_in(host, toy, first_answer_arrived):
    host.create(toy)
    link = f"/join/{host.call('POST', '/competitions/toy/invitations', {})['secret']}/"
    browser = Client(enforce_csrf_checks=True)
    form, cookies = form_on(browser, link, **NEWCOMER), deepcopy(browser.cookies)
    browser.post(link, form)
    if not first_answer_arrived:
        browser.cookies = cookies
    assert "You have joined" in text_of(browser.post(link, form, follow=True))
    assert User.objects.filter(username="newcomer").count() == 1


def test_an_upload_sent_twice_is_one_submission_unless_its_files_changed(host, toy):
    host.create(toy)
    form = form_on(host.browser, "/c/toy/upload/", amount="one")
    first, again, other = (host.browser.post("/c/toy/upload/", form | attached(toy.model(n))).url for n in (1, 1, 2))
    assert first == again != other
    assert Submission.objects.count() == 2


def test_a_button_works_again_once_another_has_undone_it_or_time_has_passed(host, toy):
    host.create(toy)
    path = f"/submissions/{host.submit(toy.model(1))['id']}"
    form = form_on(host.browser, f"{path}/")
    for action, state in (("withdraw", "withdrawn"), ("restore", "accepted"), ("withdraw", "withdrawn")):
        host.browser.post(f"{path}/{action}/", form)
        assert host.get(path)["state"] == state
    host.call("POST", f"{path}/restore")
    host.browser.post(f"{path}/withdraw/", form)
    assert host.get(path)["state"] == "accepted"
    SentForm.objects.update(expires_at=timezone.now())
    host.browser.post(f"{path}/withdraw/", form)
    assert host.get(path)["state"] == "withdrawn"


def test_a_refused_form_may_succeed_when_it_is_sent_again(cast, toy):
    cast.host.call("PATCH", "/competitions/toy", {"daily_quota": 1})
    cast.owner.submit(toy.model(1))
    form = form_on(cast.owner.browser, "/c/toy/upload/", amount="one")
    assert cast.owner.browser.post("/c/toy/upload/", form | attached(toy.model(2))).status_code == 422
    cast.host.call("PATCH", "/competitions/toy", {"daily_quota": 2})
    assert cast.owner.browser.post("/c/toy/upload/", form | attached(toy.model(2))).status_code == 302

    browser = Client()
    form = form_on(browser, "/accounts/login/", login="late", password=PASSWORD)
    assert browser.post("/accounts/login/", form).status_code == 200
    late, _ = add_user(username="late")
    late.set_password(PASSWORD)
    late.save()
    assert browser.post("/accounts/login/", form).status_code == 302


def test_a_form_whose_first_send_never_ends_is_not_run_again(host, monkeypatch):
    form = form_on(host.browser, "/account/", name="laptop")
    host.browser.post("/account/", form)
    SentForm.objects.update(answer="")
    monkeypatch.setattr(resending, "PATIENCE_SECONDS", 0.1)
    assert "was sent already" in text_of(host.browser.post("/account/", form))
    assert host.user.tokens.filter(name="laptop").count() == 1


def test_clicks_that_reach_the_server_together_train_one_model(server):
    caller, toy = server.add_user("double-clicker"), Toy(features=True)
    caller.call("POST", "/competitions", data=toy.form("clicks"), files=toy.files())
    assert caller.settled("/competitions/clicks")["state"] == "ready"
    site, page = Forms(server.url, caller), "/c/clicks/train/?model=linear"
    form = form_on(site, page, built_in="", name="linear", test_from="folds")

    def click(_):
        return httpx.post(server.url + page, data=form, cookies=dict(site.cookies), timeout=120).headers["Location"]

    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(click, range(4)))) == 1
    assert caller.call("GET", "/competitions/clicks/submissions")["count"] == 1
