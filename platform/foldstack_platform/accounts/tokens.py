"""API tokens: shown once, stored hashed, revocable."""

import secrets
from datetime import timedelta

from django.db.models import QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from foldstack_platform.accounts.models import ApiToken, User, digest_of
from foldstack_platform.errors import found, validate
from foldstack_platform.prepared import first_row

# Recording every use would turn each read into a write.
LAST_USED_PRECISION = timedelta(minutes=10)


def create_token(*, actor: User, name: str) -> tuple[ApiToken, str]:
    """The stored token and its secret, which cannot be recovered later."""
    secret = f"fs_{secrets.token_urlsafe(32)}"
    token = ApiToken(user=actor, name=name.strip(), prefix=secret[:8], digest=digest_of(secret))
    validate(token)
    token.save()
    return token, secret


def revoke_token(*, actor: User, token_id: int) -> None:
    found(actor.tokens.filter(pk=token_id).first(), "token").delete()


@first_row
def _recent_user(digest: str) -> QuerySet[User]:
    recently = Now() - LAST_USED_PRECISION
    return User.objects.filter(is_active=True, tokens__digest=digest, tokens__last_used_at__gt=recently)


def user_for_token(secret: str) -> User | None:
    if user := _recent_user(digest_of(secret)):
        return user
    token = ApiToken.objects.select_related("user").filter(digest=digest_of(secret), user__is_active=True).first()
    if token is None:
        return None
    ApiToken.objects.filter(pk=token.pk).update(last_used_at=timezone.now())
    return token.user
