"""Digests and reset links, through a real SMTP server."""

import json
import re
import ssl
import subprocess
import sys
from contextlib import contextmanager
from email import message_from_bytes, policy

import pytest
import trustme
from aiosmtpd.controller import Controller
from django.core.mail import get_connection, send_mail

from tests.operations.rig.cluster import environment_for
from tests.support.hosted import run_night
from tests.support.server import free_port, wait_for

REFUSED = "gone@example.org"
RESET = "/accounts/password/reset/"


class Inbox(list):
    refusals = 0

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address == REFUSED:
            self.refusals += 1
            return "550 No such mailbox"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"


@contextmanager
def smtp_server(**options):
    controller = Controller(Inbox(), hostname="127.0.0.1", port=free_port(), ready_timeout=60, **options)
    controller.start()
    try:
        yield controller
    finally:
        controller.stop()


@pytest.fixture
def inbox(settings):
    with smtp_server() as server:
        settings.EMAIL_BACKEND, settings.EMAIL_USE_TLS = "foldstack_platform.mail.Backend", False
        settings.EMAIL_HOST, settings.EMAIL_PORT = server.hostname, server.port
        yield server.handler


def test_refused_address_stops_nobody_elses_digest(inbox, host, person, toy):
    host.create(toy)
    host.submit(toy.model(1))
    for name in ("first", "gone", "last"):
        host.invite(person(name, email=f"{name}@example.org"))
    run_night()
    assert inbox.refusals == 1
    assert sorted(message["To"] for message in inbox) == ["first@example.org", "last@example.org"]
    assert inbox[0]["Subject"] == "[toy] Nightly leaderboard"


def test_reset_page_answers_alike_whatever_becomes_of_the_mail(inbox, person, client):
    for name in ("member", "gone"):
        person(name, email=f"{name}@example.org")
    answers = [client.post(RESET, {"email": f"{name}@example.org"}) for name in ("gone", "nobody", "member")]
    assert {(answer.status_code, answer.url) for answer in answers} == {(302, f"{RESET}done/")}
    wait_for(lambda: inbox and inbox.refusals)
    link = re.search(r"/accounts/password/reset/key/\S+", inbox[0].get_content())[0]
    assert "password1" in client.get(link, follow=True).text


def test_mail_server_that_is_down_is_tried_once_and_fails_nothing(inbox, settings, caplog):
    settings.EMAIL_PORT = free_port()
    send_mail("Subject", "Text", None, ["member@example.org"], connection=get_connection(wait=True))
    assert "Could not reach 127.0.0.1" in caplog.text


def run_with(tmp_path, code, **variables):
    environment = environment_for(tmp_path, DJANGO_SETTINGS_MODULE="foldstack_platform.settings", **variables)
    return subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)


@pytest.mark.parametrize(("tls", "trusted"), [("true", True), ("implicit", True), ("true", False)])
def test_mail_goes_over_tls_and_only_to_a_trusted_server(tls, trusted, tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    (authority if trusted else trustme.CA()).cert_pem.write_to_path(tmp_path / "ca.pem")
    options = {"ssl_context": context} if tls == "implicit" else {"tls_context": context, "require_starttls": True}
    with smtp_server(**options) as server:
        done = run_with(
            tmp_path,
            "from django.core.mail import send_mail; send_mail('Subject', 'Text', None, ['member@example.org'])",
            FOLDSTACK_EMAIL_HOST=server.hostname,
            FOLDSTACK_EMAIL_PORT=str(server.port),
            FOLDSTACK_EMAIL_TLS=tls,
            SSL_CERT_FILE=str(tmp_path / "ca.pem"),
        )
    assert (done.returncode, len(server.handler)) == (0, trusted), done.stderr


def test_port_465_starts_in_tls_and_an_unknown_switch_stops_the_start(tmp_path):
    code = "import json; from django.conf import settings as s; print(json.dumps([s.EMAIL_USE_SSL, s.EMAIL_USE_TLS]))"
    assert json.loads(run_with(tmp_path, code, FOLDSTACK_EMAIL_PORT="465").stdout) == [True, False]
    assert "FOLDSTACK_EMAIL_TLS is 'maybe'" in run_with(tmp_path, code, FOLDSTACK_EMAIL_TLS="maybe").stderr
