"""What any template may ask about this server."""

from django.conf import settings
from django.http import HttpRequest


def server(request: HttpRequest) -> dict[str, bool]:
    return {"sends_mail": bool(settings.EMAIL_HOST), "open_signup": settings.OPEN_SIGNUP}
