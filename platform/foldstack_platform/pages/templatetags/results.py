"""`{% load results %}`: the small figures of the results pages, and the sentences that explain them."""

from django import template
from django.utils.html import format_html

from foldstack_stacking.report import words

register = template.Library()
register.filter(words.brief)
register.filter(words.change)
register.filter(words.weight)


@register.simple_tag
def meaning(term: str) -> str:
    return words.MEANINGS[term]


@register.filter
def share_bar(share: float | None, largest: float) -> str:
    if not isinstance(share, int | float):
        return words.MISSING
    return format_html(
        '<span class="share"><progress value="{}" aria-hidden="true"></progress><span>{}</span></span>',
        f"{max(0, share) / (largest or 1):.3f}",
        words.percent(share),
    )


@register.filter
def duration(seconds: float | None) -> str:
    if not isinstance(seconds, int | float):
        return words.MISSING
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    return f"{seconds:.1f} s" if seconds < 120 else f"{seconds / 60:.0f} min"


@register.filter
def movement(places: int | None) -> str:
    """Places gained, where None marks a newcomer."""
    if places is None:
        return format_html('<span class="badge accent">{}</span>', "new")
    tone, arrow, word = ("good", "▲", "up") if places > 0 else ("bad", "▼", "down")
    if not places:
        return format_html('<span class="muted" role="img" aria-label="unchanged">{}</span>', words.MISSING)
    return format_html(
        '<span class="{0}" role="img" aria-label="{1} {3}">{2} {3}</span>', tone, word, arrow, abs(places)
    )
