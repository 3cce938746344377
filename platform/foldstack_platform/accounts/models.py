import hashlib

from django.contrib.auth.models import AbstractUser
from django.db import models


def digest_of(secret: str) -> str:
    """Secrets are long and random, so a fast hash is enough to make a stolen table useless."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


class User(AbstractUser):
    wants_digest = models.BooleanField("email me the nightly digest", default=True)


class ApiToken(models.Model):
    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=100)
    prefix = models.CharField(max_length=12)
    digest = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(auto_now_add=True)
    last_used_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        ordering = ["-pk"]
