"""Reading stacks, always starting from the actor."""

from django.db.models import QuerySet

from foldstack_platform.accounts.models import User
from foldstack_platform.competitions.models import Competition
from foldstack_platform.errors import Conflict, found
from foldstack_platform.stacks.models import Stack
from foldstack_platform.submissions.models import Scope
from foldstack_platform.submissions.queries import scored_submissions
from foldstack_platform.teams.access import require_host, require_member, team_work_visible_to
from foldstack_platform.teams.models import Team


def team_for_scope(actor: User, competition: Competition, scope: str) -> Team | None:
    """The actor's team, or None for the grand stack, which is the hosts' alone."""
    if scope == Scope.GRAND:
        require_host(actor, competition)
        return None
    return require_member(actor, competition).team


def stacks_of(competition: Competition, team: Team | None) -> QuerySet[Stack]:
    return competition.stacks.filter(team=team).defer("diagnostics")


def current_stack(competition: Competition, team: Team | None) -> Stack | None:
    return stacks_of(competition, team).filter(current=True).first()


def list_stacks(*, actor: User, competition: Competition, scope: str = Scope.TEAM) -> QuerySet[Stack]:
    team = team_for_scope(actor, competition, scope)
    return stacks_of(competition, team).select_related("entry").defer("summary")


def get_stack(actor: User, stack_id: int) -> Stack:
    visible = Stack.objects.filter(team_work_visible_to(actor)).select_related("competition", "team", "entry")
    stack = visible.filter(pk=stack_id).first() or visible.filter(repeats=stack_id).first()
    return found(stack, "stack")


def require_published(stack: Stack) -> None:
    if stack.state != "published":
        raise Conflict.of("not_published", f"{stack.name} is {stack.state}, and only a published stack has results.")


def has_work_to_stack(competition: Competition, team: Team | None) -> bool:
    return scored_submissions(competition, team).exists()
