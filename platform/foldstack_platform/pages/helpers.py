"""The first and last lines of most views."""

from typing import Any

from django.conf import settings
from django.core.paginator import Page, Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django_htmx.middleware import HtmxDetails

from foldstack_platform.accounts.models import User
from foldstack_platform.teams.access import get_competition, require_host, require_member
from foldstack_platform.teams.models import Membership

PER_PAGE = 50


class PageRequest(HttpRequest):
    """A request to a view behind `login_required`."""

    user: User
    htmx: HtmxDetails


def seat_in(request: PageRequest, slug: str) -> Membership:
    """The visitor's seat, with its `competition` and `team`. Refuses whoever has none."""
    return require_member(request.user, get_competition(request.user, slug))


def host_seat_in(request: PageRequest, slug: str) -> Membership:
    return require_host(request.user, get_competition(request.user, slug))


def render_tab(
    request: HttpRequest, template: str, seat: Membership, context: dict[str, Any], status: int = 200
) -> HttpResponse:
    """Render a template that extends competitions/base.html."""
    return render(request, template, {"competition": seat.competition, "seat": seat, **context}, status=status)


def paginate(request: HttpRequest, items: Any, per_page: int = PER_PAGE, parameter: str = "page") -> Page:
    """The page that `?page=` asks for, or the nearest one. Show its links with pages/pagination.html."""
    return Paginator(items, per_page).get_page(request.GET.get(parameter))


def site_url(request: HttpRequest) -> str:
    """The address at which people reach this server, with no trailing slash."""
    return settings.PUBLIC_URL or request.build_absolute_uri("/").rstrip("/")
