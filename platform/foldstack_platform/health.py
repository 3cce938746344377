"""Whether this server can take work."""

from django.db import Error as DatabaseError
from django.http import HttpRequest, JsonResponse

from foldstack_platform.jobs.models import Job


def healthz(request: HttpRequest) -> JsonResponse:
    try:
        Job.objects.exists()
    except DatabaseError:
        return JsonResponse({"status": "the database is unreachable"}, status=503)
    return JsonResponse({"status": "ok"})
