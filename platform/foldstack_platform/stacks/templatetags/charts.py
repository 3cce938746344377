import re
from functools import cache

from django import template

from foldstack_stacking.charts import plotly_bundle

register = template.Library()


@register.simple_tag
@cache
def plotly_style_ids() -> str:
    """The ids, different in each release, of the inline styles that plotly.js adds as it loads. See charts.js."""
    return b" ".join(re.findall(rb'getElementById\("([0-9a-f]{64})"\)', plotly_bundle().read_bytes())).decode()
