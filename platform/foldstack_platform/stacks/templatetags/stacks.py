"""`{% load stacks %}`: for any page or mail that shows figures of a team's stack."""

from typing import Any

from django import template

from foldstack_platform.competitions.models import Competition
from foldstack_platform.stacks.queries import current_stack, has_work_to_stack
from foldstack_platform.stacks.staleness import staleness, why_no_stack
from foldstack_platform.teams.models import Team

register = template.Library()
register.filter(staleness)


@register.inclusion_tag("stacks/notice.html")
def stack_notice(competition: Competition, team: Team, only_if_stale: bool = False) -> dict[str, Any]:
    """Names the team's stack, or says why it is stale or missing."""
    stack = current_stack(competition, team)
    if stack is None:
        return {"warnings": [why_no_stack(competition, team)] if has_work_to_stack(competition, team) else []}
    warnings = [problem.message for problem in staleness(stack)]
    return {"stack": stack, "warnings": warnings, "explain": not only_if_stale}
