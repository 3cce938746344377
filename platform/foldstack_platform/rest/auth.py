"""Who is calling: a bearer token or, for the pages' own links and uploads, the browser's session."""

from django.contrib.auth.models import AnonymousUser
from django.http import HttpRequest
from ninja.security import HttpBearer, SessionAuth

from foldstack_platform.accounts.models import User
from foldstack_platform.accounts.tokens import user_for_token


class ApiRequest(HttpRequest):
    auth: User


class Token(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> User | None:
        return user_for_token(token)


class Session(SessionAuth):
    def __call__(self, request: HttpRequest) -> User | None:
        # Without this, a caller with no credentials at all would be told about CSRF.
        return super().__call__(request) if request.user.is_authenticated else None


def visitor(request: HttpRequest) -> AnonymousUser | None:
    return None if "Authorization" in request.headers else AnonymousUser()


SIGNED_IN = [Token(), Session()]
ANYONE = [*SIGNED_IN, visitor]
