"""Every form is safe to send twice: the second send gets the first one's answer, and does nothing.

Django masks the CSRF token anew for each page that it draws. So the same token, address, fields and files are the
same form sent again, by a double click or a reload, and no template or view has to take part.
"""

import base64
import contextlib
import hashlib
import json
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from http import HTTPStatus

from cryptography.fernet import Fernet
from django.conf import settings
from django.db import Error as DatabaseError
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils import timezone
from django.utils.crypto import salted_hmac

from foldstack_platform.errors import Conflict
from foldstack_platform.outages import outage_behind, outage_status
from foldstack_platform.pages.failures import BackWithRefusal, failure
from foldstack_platform.pages.models import SentForm
from foldstack_stacking.problems import Refusal

# A reload never resends a form that redirected. Whoever goes back to such a button much later means it anew.
BUTTON_KEPT = timedelta(minutes=10)
# A page that answers a form can be reloaded for as long as its tab is open, and a large upload is slow to resend.
PAGE_KEPT = timedelta(days=14)
PATIENCE_SECONDS, POLL_SECONDS = 60, 0.05
STILL_HANDLING = "This form was sent already, and has no answer yet. See whether it took effect, then reload it."


def answer_once(respond: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    """Outside the session's middleware, so that the answer has its cookies: a browser drops the first of two."""

    def middleware(request: HttpRequest) -> HttpResponse:
        try:
            form = Form.of(request)
            earlier = form and _await_turn(form)
        except Conflict as refusal:
            return failure(request, refusal, HTTPStatus.CONFLICT)
        except (DatabaseError, OSError) as error:
            if outage := outage_behind(error):
                return failure(request, Refusal([outage]), outage_status(outage))
            raise
        if form is None:
            return respond(request)
        if earlier:
            return _replay(form, earlier) or respond(request)
        response = respond(request)
        with contextlib.suppress(DatabaseError):  # the work is done, and its sender must hear so
            _remember(request, form, response)
        return response

    return middleware


@dataclass(frozen=True)
class Form:
    digest: str
    browser: str
    # An answer may hold a new token, an invitation or a session. Its key comes from the form, and is never stored.
    cipher: Fernet

    @classmethod
    def of(cls, request: HttpRequest) -> "Form | None":
        if request.method != "POST" or request.path.startswith("/api/"):
            return None
        token = request.POST.get("csrfmiddlewaretoken") or request.headers.get("X-CSRFToken")
        if not token or token == request.COOKIES.get(settings.CSRF_COOKIE_NAME):  # the cookie names no one page
            return None
        content = hashlib.sha256(json.dumps([token, request.get_full_path(), sorted(request.POST.lists())]).encode())
        for field in sorted(request.FILES):
            for file in request.FILES.getlist(field):
                content.update(json.dumps([field, file.name, file.size]).encode())
                for chunk in file.chunks():
                    content.update(chunk)
                file.seek(0)
        key = base64.urlsafe_b64encode(bytes.fromhex(_digest("key", content.hexdigest())))
        return cls(_digest("form", content.hexdigest()), _browser(request.COOKIES), Fernet(key))


def _digest(purpose: str, text: str) -> str:
    return salted_hmac(f"resending.{purpose}", text, algorithm="sha256").hexdigest()


def _browser(cookies: Mapping[str, str]) -> str:
    names = (settings.SESSION_COOKIE_NAME, settings.CSRF_COOKIE_NAME)
    return _digest("browser", json.dumps([cookies.get(name, "") for name in names]))


def _await_turn(form: Form) -> SentForm | None:
    """An earlier send with its answer, or None once this send has the right to be handled."""
    SentForm.objects.filter(expires_at__lt=timezone.now()).delete()
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        claim = {"browser": form.browser, "expires_at": timezone.now() + BUTTON_KEPT}
        sent, first = SentForm.objects.get_or_create(digest=form.digest, defaults=claim)
        if first:
            return None
        if sent.answer:
            return sent
        time.sleep(POLL_SECONDS)
    raise Conflict.of("form_in_progress", STILL_HANDLING)


def _changed_nothing(response: HttpResponse) -> bool:
    """Such a form may succeed at the next try. allauth answers 200 to a form with errors."""
    shown = (getattr(response, "context_data", None) or {}).get("form")
    refused = response.status_code >= HTTPStatus.BAD_REQUEST or isinstance(response, BackWithRefusal)
    return refused or response.streaming or bool(shown and shown.errors)


def _remember(request: HttpRequest, form: Form, response: HttpResponse) -> None:
    sent = SentForm.objects.filter(digest=form.digest)
    if _changed_nothing(response):
        sent.delete()
        return
    led_to = _digest("address", response["Location"]) if "Location" in response else ""
    if led_to:  # Withdraw, Restore, back, back, Withdraw: the second form has overtaken the first
        SentForm.objects.filter(browser=form.browser, led_to=led_to).delete()
    answer = {
        "status": response.status_code,
        "headers": dict(response.items()),
        "cookies": [cookie.OutputString() for cookie in response.cookies.values()],
        "content": response.content.decode("latin-1"),
        "browser": _browser(request.COOKIES | {name: cookie.value for name, cookie in response.cookies.items()}),
    }
    sent.update(
        led_to=led_to,
        answer=form.cipher.encrypt(json.dumps(answer).encode()).decode(),
        expires_at=timezone.now() + (BUTTON_KEPT if led_to and not request.FILES else PAGE_KEPT),
    )


def _replay(form: Form, sent: SentForm) -> HttpResponse | None:
    """Only for the browser that sent it, with its cookies from before or after: not once it has signed out."""
    answer = json.loads(form.cipher.decrypt(sent.answer))
    if form.browser not in (sent.browser, answer["browser"]):
        return None
    location = answer["headers"].pop("Location", None)
    parts = {"content": answer["content"].encode("latin-1"), "status": answer["status"], "headers": answer["headers"]}
    response = HttpResponseRedirect(location, **parts) if location else HttpResponse(**parts)
    for cookie in answer["cookies"]:
        response.cookies.load(cookie)
    return response
