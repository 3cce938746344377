"""Limits on guessing passwords. Only wrong guesses add up, so a whole class can sign in from one address."""

import time
from typing import Any

from allauth.account.adapter import DefaultAccountAdapter
from allauth.core import ratelimit
from django.contrib.auth.base_user import AbstractBaseUser
from django.core.cache import cache
from django.http import HttpRequest

from foldstack_platform.accounts.models import User
from foldstack_platform.errors import storable

ACTION = "login_failed"  # its rate, in ACCOUNT_RATE_LIMITS, is the limit for one account
PERIOD_SECONDS = 300
# Against trying a few passwords on every account. It lets each of a class of 100 mistype five times.
WRONG_PER_ADDRESS = 500


def _guessed(credentials: dict[str, Any]) -> str:
    """Guesses count against an account's present password, so a new one lifts the lock, however it was set."""
    name = storable(credentials.get("username", ""))
    stored = User.objects.filter(username__iexact=name).values_list("password", flat=True).first()
    return stored or f"nobody:{name.lower()}"


class GuessLimitingAdapter(DefaultAccountAdapter):
    """allauth's own limit for an address takes a lock, and refuses whoever waits a second for it in a crowd."""

    def _address_key(self, request: HttpRequest) -> str:
        return f"wrong-passwords:{self.get_client_ip(request)}:{int(time.time() // PERIOD_SECONDS)}"

    def pre_authenticate(self, request: HttpRequest, **credentials: Any) -> None:
        address_allowed = cache.get(self._address_key(request), 0) < WRONG_PER_ADDRESS
        if not (address_allowed and ratelimit.consume(request, action=ACTION, key=_guessed(credentials))):
            raise self.validation_error("too_many_login_attempts")

    def authenticate(self, request: HttpRequest, **credentials: Any) -> AbstractBaseUser | None:
        user = super().authenticate(request, **credentials)
        if user:
            ratelimit.clear(request, action=ACTION, key=_guessed(credentials))
        return user

    def authentication_failed(self, request: HttpRequest, **credentials: Any) -> None:
        key = self._address_key(request)
        cache.set(key, cache.get(key, 0) + 1, PERIOD_SECONDS)
