"""The log of who did what, for hosts."""

from django.db.models import QuerySet

from foldstack_platform.accounts.models import User
from foldstack_platform.competitions.models import AuditEvent, Competition
from foldstack_platform.errors import storable
from foldstack_platform.teams.access import require_host


def record(competition: Competition, actor: User | None, action: str, detail: str = "", subject: str = "") -> None:
    AuditEvent.objects.create(
        competition=competition, actor=actor, action=action, detail=storable(detail), subject=subject
    )


def audit_log(*, actor: User, competition: Competition) -> QuerySet[AuditEvent]:
    require_host(actor, competition)
    return competition.events.select_related("actor")
