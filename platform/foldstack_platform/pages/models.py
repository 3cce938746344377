from django.db import models


class SentForm(models.Model):
    """A form that has reached the server, and the answer that it got. See resending.py."""

    digest = models.CharField(max_length=64, unique=True)
    browser = models.CharField(max_length=64, db_index=True)  # a digest of its cookies
    led_to = models.CharField(max_length=64, blank=True)  # a digest of the address that the answer redirects to
    answer = models.TextField(blank=True)  # encrypted, and empty while the form is being handled
    expires_at = models.DateTimeField(db_index=True)
