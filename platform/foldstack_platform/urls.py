from django.urls import include, path

from foldstack_platform.api import api
from foldstack_platform.health import healthz
from foldstack_platform.pages import failures

urlpatterns = [
    path("healthz", healthz, name="healthz"),
    path("api/v1/", api.urls),
    path("", include("foldstack_platform.operations.urls")),
    path("", include("foldstack_platform.accounts.urls")),
    path("", include("foldstack_platform.competitions.urls")),
    path("", include("foldstack_platform.teams.urls")),
    path("", include("foldstack_platform.submissions.upload_urls")),
    path("", include("foldstack_platform.leaderboards.urls")),
    path("", include("foldstack_platform.stacks.urls")),
    path("", include("foldstack_platform.submissions.urls")),
    path("", include("foldstack_platform.training.urls")),
]

handler400 = failures.bad_request
handler403 = failures.forbidden
handler404 = failures.not_found
handler500 = failures.server_error
