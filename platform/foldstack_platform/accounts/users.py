"""Adding and deleting accounts."""

import secrets

from allauth.account.models import EmailAddress
from django.db import transaction

from foldstack_platform.accounts.models import User
from foldstack_platform.competitions.models import lock_competition
from foldstack_platform.errors import Conflict, found, storable, validate
from foldstack_platform.teams.erasing import erase_name
from foldstack_platform.teams.membership import vacate_seat


def add_user(*, username: str, email: str = "", admin: bool = False) -> tuple[User, str]:
    """For the operator: a new account and its generated password."""
    user = User(username=username, email=email, is_staff=admin, is_superuser=admin)
    password = _set_generated_password(user)
    save_new_user(user)
    return user, password


def save_new_user(user: User) -> None:
    user.email = user.email.lower()  # as a password reset looks it up
    validate(user)
    with transaction.atomic():
        if User.objects.filter(username__iexact=user.username).exists():
            raise Conflict.of("name_taken", f"There is already a user named {user.username}. Choose another name.")
        user.save()


@transaction.atomic
def change_contact(*, actor: User, email: str, wants_digest: bool) -> None:
    actor.email, actor.wants_digest = email.lower(), wants_digest
    validate(actor)
    actor.save(update_fields=["email", "wants_digest"])
    # Sign-up keeps its own copy of the address, to which a reset link could still be sent.
    EmailAddress.objects.filter(user=actor).delete()


def reset_password(*, username: str) -> tuple[User, str]:
    """For the operator, where there is no mail server to send a reset link."""
    user = found(User.objects.filter(username__iexact=storable(username), is_active=True).first(), "user")
    password = _set_generated_password(user)
    user.save(update_fields=["password"])
    return user, password


def _set_generated_password(user: User) -> str:
    password = secrets.token_urlsafe(12)
    user.set_password(password)
    return password


@transaction.atomic
def delete_account(*, actor: User) -> None:
    """Remove the person, and leave their teams' work as it is.

    The row that the work points to stays, emptied and inactive, under a name that nobody can register.
    """
    competitions = actor.memberships.order_by("competition_id").values_list("competition", flat=True)
    if not [lock_competition(pk) for pk in competitions]:
        actor.delete()
        return
    alias = f"(deleted account {actor.pk})"
    for seat in actor.memberships.select_related("competition", "team"):
        if seat.left_at is None:
            vacate_seat(seat)
        erase_name(seat, alias)
    actor.memberships.update(removed_reason="", past_removal_reason="", allowed_back_at=None)
    for personal in (actor.tokens, actor.trials, EmailAddress.objects.filter(user=actor)):
        personal.all().delete()
    emptied = User(pk=actor.pk, username=alias, is_active=False, wants_digest=False)
    emptied.set_unusable_password()
    emptied.save()
