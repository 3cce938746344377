"""API tokens: shown once, stored hashed, revocable."""

import secrets
from datetime import timedelta

from django.utils import timezone

from foldstack_platform.accounts.models import ApiToken, User, digest_of
from foldstack_platform.errors import found, validate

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


def user_for_token(secret: str) -> User | None:
    try:
        token = ApiToken.objects.select_related("user").get(digest=digest_of(secret), user__is_active=True)
    except ApiToken.DoesNotExist:
        return None
    now = timezone.now()
    if token.last_used_at is None or now - token.last_used_at > LAST_USED_PRECISION:
        ApiToken.objects.filter(pk=token.pk).update(last_used_at=now)
    return token.user
