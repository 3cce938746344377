"""A competition's tabs: which ones a visitor gets, and which one they are on."""

from dataclasses import dataclass

from django import template
from django.urls import reverse

from foldstack_platform.competitions.models import Competition
from foldstack_platform.teams.models import Membership

register = template.Library()

# A page belongs to the tab whose route name starts its own, or else to the one named here.
TAB_OF_PAGE = {"batch": "upload", "dry_run": "upload", "submission": "submissions", "stack": "stacks"}


@dataclass(frozen=True)
class Tab:
    label: str
    url: str
    current: bool


@register.simple_tag(takes_context=True)
def competition_tabs(context: template.RequestContext, competition: Competition, seat: Membership | None) -> list[Tab]:
    ready, hosted = competition.state == "ready", competition.hosted
    member, host = bool(seat), bool(seat and seat.is_host)
    offered = [
        ("competition", "Overview", member or (competition.open_to_join and context.request.user.is_authenticated)),
        ("upload", "Upload", member and ready),
        ("train", "Train", member and ready and bool(competition.features_file)),
        ("submissions", "Submissions", member and ready),
        ("stacks", "Stack", member and ready),
        ("leaderboard", "Leaderboard", ready and (member or competition.public_leaderboard)),
        ("entries", "Entries", member and ready and bool(competition.public_labels)),
        ("team", "Team", member and not (hosted and host)),
        ("teams", "Teams", member and hosted),
        ("settings", "Settings", host),
        ("audit", "Audit log", host),
    ]
    match = context.request.resolver_match
    current = _tab_of(match.url_name or "") if match else ""
    return [
        Tab(label, reverse(name, args=[competition.slug]), name == current) for name, label, shown in offered if shown
    ]


def _tab_of(page: str) -> str:
    subject = page.partition("_")[0]
    return TAB_OF_PAGE.get(page) or TAB_OF_PAGE.get(subject, subject)
