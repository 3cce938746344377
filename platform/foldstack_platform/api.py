"""The REST API: every app's routes, under one authentication and one error shape."""

from ninja import NinjaAPI

from foldstack_platform.rest.auth import SIGNED_IN
from foldstack_platform.rest.failures import add_error_handlers
from foldstack_platform.rest.throttle import PerMinute

api = NinjaAPI(
    title="Foldstack",
    version="1",
    urls_namespace="api",
    auth=SIGNED_IN,
    throttle=PerMinute(),
    description="Send `Authorization: Bearer TOKEN`. Work that is queued answers 202 with an id and a state.",
)
add_error_handlers(api)
for app in ("accounts", "competitions", "teams", "submissions", "stacks", "leaderboards", "training"):
    api.add_router("", f"foldstack_platform.{app}.api.router", tags=[app])
