from django.db import models
from django.utils import timezone


class Hold(models.Model):
    """While one lasts, no stored file is deleted: a running backup may still need it."""

    expires_at = models.DateTimeField()  # so that a backup that was killed does not hold them for ever

    @classmethod
    def in_force(cls) -> bool:
        return cls.objects.filter(expires_at__gt=timezone.now()).exists()
