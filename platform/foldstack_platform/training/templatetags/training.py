from django import template

from foldstack_platform.competitions.models import Competition
from foldstack_platform.training.requests import may_cancel
from foldstack_platform.training.tables import varying_features

register = template.Library()
register.filter(may_cancel)


@register.filter
def can_draw_boundary(competition: Competition) -> bool:
    return len(varying_features(competition)) >= 2
