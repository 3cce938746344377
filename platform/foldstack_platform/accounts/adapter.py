"""Where allauth's defaults do not fit."""

from typing import Any

from django.conf import settings
from django.http import HttpRequest
from django.urls import reverse

from foldstack_platform.accounts.guessing import GuessLimitingAdapter
from foldstack_platform.pages.helpers import site_url


class AccountAdapter(GuessLimitingAdapter):
    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return settings.OPEN_SIGNUP

    def get_password_change_redirect_url(self, request: HttpRequest) -> str:
        return reverse("account")

    def get_reset_password_from_key_url(self, key: str) -> str:
        """Behind a proxy, the request does not know the address that people use."""
        link = super().get_reset_password_from_key_url(key)
        return site_url(self.request) + link[link.index("/accounts/") :]

    def add_message(self, request: HttpRequest, level: int, message_template: str = "", *args: Any, **kw: Any) -> None:
        """The page that follows already shows that someone signed in or out."""
        if not message_template.endswith(("logged_in.txt", "logged_out.txt")):
            super().add_message(request, level, message_template, *args, **kw)
