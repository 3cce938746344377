"""How the API's lists are paged."""

from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest
from ninja.pagination import LimitOffsetPagination

# Past the end of any list, and with room for a limit below the 2**63 at which both databases overflow.
FARTHEST_OFFSET = 2**62


class Pagination(LimitOffsetPagination):
    def paginate_queryset(
        self, queryset: QuerySet, pagination: LimitOffsetPagination.Input, request: HttpRequest, **params: Any
    ) -> Any:
        pagination.offset = min(pagination.offset, FARTHEST_OFFSET)
        return super().paginate_queryset(queryset, pagination, request, **params)
