import re

from django.test import Client

from foldstack_platform.accounts.models import User
from foldstack_platform.accounts.users import add_user
from tests.support.pages import link_in, press, read, text_of

PASSWORD = "folds-and-stacks-7"
NEW_PASSWORDS = {"password1": PASSWORD, "password2": PASSWORD}


def signs_in(name, password):
    return Client().post("/accounts/login/", {"login": name, "password": password}).status_code == 302


def test_a_stranger_is_sent_to_sign_in_and_cannot_sign_up(client, db):
    assert client.get("/").url == "/accounts/login/?next=/"
    assert "Sign-up is closed" in text_of(client.post("/accounts/signup/", {"username": "stranger", **NEW_PASSWORDS}))
    assert not User.objects.exists()


def test_open_sign_up_needs_no_email(client, db, settings):
    settings.OPEN_SIGNUP = True
    response = client.post("/accounts/signup/", {"username": "stranger", **NEW_PASSWORDS}, follow=True)
    assert "Start with your training file" in text_of(response)


def test_guessing_a_password_is_cut_short(db):
    _, password = add_user(username="member")
    assert signs_in("member", password)
    assert not any(signs_in("member", f"guess-{attempt}") for attempt in range(6))
    assert not signs_in("member", password)


def test_with_no_mail_server_the_reset_page_names_the_operators_command(client, db):
    page = text_of(client.get("/accounts/password/reset/"))
    assert "foldstack user reset NAME" in page and "Send the link" not in page


def test_a_reset_link_goes_to_the_public_address_and_works_once(client, db, settings, mailoutbox):
    settings.EMAIL_HOST, settings.PUBLIC_URL = "mail", "https://stack.example.org"
    add_user(username="member", email="Member@Example.org")
    for address in ("member@example.org", "nobody@example.org"):
        assert "Check your email" in text_of(client.post("/accounts/password/reset/", {"email": address}, follow=True))
    (mail,) = mailoutbox
    assert "https://stack.example.org/accounts/password/reset/key/" in mail.body
    client.post(client.get(link_in(mail.body)).url, NEW_PASSWORDS)
    assert signs_in("member", PASSWORD)
    assert "This link has expired" in text_of(Client().get(link_in(mail.body)))


def test_a_replaced_address_gets_no_reset_link(client, db, settings, mailoutbox):
    settings.OPEN_SIGNUP = True
    client.post("/accounts/signup/", {"username": "member", "email": "old@example.org", **NEW_PASSWORDS})
    client.post("/account/email/", {"email": "new@example.org"})
    for address in ("old@example.org", "new@example.org"):
        Client().post("/accounts/password/reset/", {"email": address})
    assert [mail.to for mail in mailoutbox] == [["new@example.org"]]
    assert not User.objects.get().wants_digest


def test_a_token_is_shown_once_and_can_be_revoked_by_its_owner_alone(host, person):
    response = host.browser.post("/account/", {"name": "laptop"})
    assert "no-store" in response["Cache-Control"]
    secret = re.search(r"FOLDSTACK_TOKEN=(fs_[\w-]+)", response.content.decode())[1]
    assert secret not in read(host, "/account/")
    caller = Client(headers={"Authorization": f"Bearer {secret}"})
    revoke = f"/account/tokens/{host.user.tokens.get(name='laptop').pk}/revoke/"
    assert person("outsider").browser.post(revoke).status_code == 404
    assert caller.get("/api/v1/me").status_code == 200
    press(host, revoke)
    assert caller.get("/api/v1/me").status_code == 401


def test_deleting_an_account_takes_its_password_and_leaves_no_competition_without_a_host(host, toy):
    host.user.set_password(PASSWORD)
    host.user.save()
    host.browser.force_login(host.user)
    host.create(toy)
    assert "This is not your password" in press(host, "/account/delete/", {"password": "wrong"})
    assert "would have no host" in press(host, "/account/delete/", {"password": PASSWORD})
    host.call("DELETE", "/competitions/toy")
    assert "Your account is deleted" in press(host, "/account/delete/", {"password": PASSWORD})
    assert not User.objects.exists()
