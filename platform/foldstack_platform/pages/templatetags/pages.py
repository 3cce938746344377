"""`{% load pages %}`: numbers, times, Markdown and icons, written the same way on every page."""

import re
from datetime import UTC, datetime, tzinfo
from typing import Any

import nh3
from django import template
from django.contrib.humanize.templatetags.humanize import naturaltime
from django.core.paginator import Page
from django.template.defaulttags import querystring
from django.templatetags.static import static
from django.utils.html import escape, format_html
from django.utils.safestring import SafeString, mark_safe
from markdown_it import MarkdownIt

from foldstack_platform.times import local_time
from foldstack_stacking.report.words import MISSING, percent, score

register = template.Library()

# Images are left out: the content security policy would block any from another site.
_MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"]).disable("image")
_TAGS = nh3.ALLOWED_TAGS - {"img", "map", "area", "header", "footer", "nav", "aside"}


register.filter(score)
register.filter(percent)


@register.filter
def signed(value: object) -> str:
    """A difference of scores, with its sign."""
    return f"+{score(value)}" if isinstance(value, int | float) and value > 0 else score(value)


@register.filter
def stamp(moment: datetime | None, zone: tzinfo = UTC) -> str:
    """An exact time: `{{ competition.ends_at|stamp:competition.zone }}`."""
    if not moment:
        return MISSING
    return format_html('<time datetime="{}">{}</time>', moment.isoformat(), local_time(moment, zone))


@register.filter
def ago(moment: datetime | None, zone: tzinfo = UTC) -> str:
    """A time relative to now, with the exact one on hover."""
    if not moment:
        return MISSING
    roughly = naturaltime(moment).split(", ")
    words = roughly[0] if len(roughly) == 1 else roughly[0] + (" ago" if roughly[1].endswith("ago") else " from now")
    exact = local_time(moment, zone)
    return format_html('<time datetime="{}" title="{}">{}</time>', moment.isoformat(), exact, words)


@register.filter
def markdown(text: str) -> SafeString:
    """A user's Markdown as safe HTML. Put it inside `<div class="prose">`."""
    html = nh3.clean(
        _MARKDOWN.render(text),
        tags=_TAGS,
        link_rel="noopener noreferrer nofollow",
        set_tag_attribute_values={"pre": {"tabindex": "0"}},  # long lines scroll, so the keyboard must reach them
    )
    return mark_safe(html)


@register.filter
def with_code(message: str) -> SafeString:
    """A problem's message, with what it puts in backticks set as code."""
    return mark_safe(re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(message)))


@register.simple_tag
def icon(name: str) -> SafeString:
    """A decorative symbol from static/icons.svg."""
    return format_html('<svg class="icon" aria-hidden="true"><use href="{}#{}"/></svg>', static("icons.svg"), name)


@register.simple_tag(takes_context=True)
def page_link(context: template.RequestContext, number: int) -> str:
    change: dict[str, Any] = {str(context.get("parameter", "page")): number}
    return querystring(context, **change)


@register.filter
def page_numbers(page: Page) -> list[int | str]:
    return list(page.paginator.get_elided_page_range(page.number, on_each_side=1, on_ends=1))
