"""A class shares one address, and guessing passwords stays limited."""

from django.test import Client

from foldstack_platform.accounts import guessing
from foldstack_platform.accounts.users import add_user, reset_password
from tests.server.test_pages_accounts import NEW_PASSWORDS, PASSWORD, signs_in


def test_a_class_of_a_hundred_signs_up_mistypes_and_signs_in_from_one_address(host, toy):
    host.create(toy, mode="hosted")
    link = f"/join/{host.call('POST', '/competitions/toy/invitations', {'kind': 'participant'})['secret']}/"
    names = [f"student{number}" for number in range(100)]
    assert all(Client().post(link, {"username": name, **NEW_PASSWORDS}).status_code == 302 for name in names)
    assert not any(signs_in(name, "mistyped") for name in names[:20])
    assert all(signs_in(name, PASSWORD) for name in names)


def test_a_lock_holds_in_any_letter_case_and_from_any_address_until_the_password_is_reset(db):
    _, password = add_user(username="Member")
    for number, name in enumerate(("member", "MEMBER", "Member", "mEmber", "membeR")):
        Client(REMOTE_ADDR=f"192.0.2.{number}").post("/accounts/login/", {"login": name, "password": "guess"})
    assert not signs_in("Member", password)
    assert signs_in("member", reset_password(username="MEMBER")[1])


def test_one_address_cannot_try_a_password_on_every_account(db, monkeypatch):
    monkeypatch.setattr(guessing, "WRONG_PER_ADDRESS", 3)
    monkeypatch.setattr(guessing, "PERIOD_SECONDS", 10**9)  # so that none ends during the test
    _, password = add_user(username="member")
    assert not any(signs_in(f"someone{number}", "guess") for number in range(3))
    assert not signs_in("member", password)
    elsewhere = Client(REMOTE_ADDR="192.0.2.1").post("/accounts/login/", {"login": "member", "password": password})
    assert elsewhere.status_code == 302
