from django.urls import include, path

from foldstack_platform.api import api
from foldstack_platform.health import healthz

urlpatterns = [
    path("healthz", healthz, name="healthz"),
    path("api/v1/", api.urls),
    path("accounts/", include("allauth.urls")),
]
