"""What a stack's page shows. All of it comes from the database: no array is loaded."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from django.core.paginator import Paginator
from django.http import HttpRequest

from foldstack_platform.competitions.models import Competition
from foldstack_platform.jobs.models import PENDING, Progress
from foldstack_platform.pages.tables import Column, Row, largest, table_of_rows
from foldstack_platform.stacks.arrays import decides_labels
from foldstack_platform.stacks.credit import DELETED
from foldstack_platform.stacks.defaults import RULE
from foldstack_platform.stacks.models import Stack
from foldstack_platform.stacks.queries import stacks_of
from foldstack_platform.stacks.staleness import staleness
from foldstack_platform.stacks.wording import renamed_details, renamed_summary, sentences
from foldstack_platform.submissions.queries import admitted_submissions
from foldstack_platform.teams.models import Team
from foldstack_stacking import charts
from foldstack_stacking.report.sections import render_sections
from foldstack_stacking.report.words import published_member

MEMBERS_A_PAGE = 20
HISTORY_A_PAGE = 8
CHARTED_STACKS = 300


def activity(competition: Competition, team: Team | None) -> dict[str, Any]:
    """The refits under way, and a token that changes when one is added or ends."""
    pending = list(stacks_of(competition, team).filter(progress__in=PENDING).defer("summary"))
    return {"pending": pending, "pending_token": "-".join(str(stack.pk) for stack in pending)}


def history(request: HttpRequest, competition: Competition, team: Team | None) -> dict[str, Any]:
    stacks = stacks_of(competition, team).defer("summary").select_related("entry")
    return {"history": Paginator(stacks, HISTORY_A_PAGE).get_page(request.GET.get("history"))}


def results(request: HttpRequest, stack: Stack) -> dict[str, Any]:
    """The figures, charts and members of a published stack."""
    competition, metric = stack.competition, stack.competition.scorer
    admitted = set(admitted_submissions(competition, stack.team).values_list("pk", flat=True))
    summary = renamed_summary(stack)
    best = summary["best_single"]
    rows = list(_member_rows(stack, admitted))
    people: defaultdict[str, float] = defaultdict(float)
    for row in rows:
        people[row["person"]] += row["share"]
    columns = [
        Column("name", "Submission", text=True),
        Column("person", "By", text=True, wide=True),
        Column("cv_score", "Score", metric.greater_is_better),
        Column("share", "Contribution", descending=True),
        Column("weight", "Weight", descending=True, wide=True),
        Column("loss_without", "Loss without it", descending=True, wide=True),
        Column("neighbour", "Closest neighbour", text=True, wide=True),
    ]
    return {
        "summary": summary,
        "sentences": sentences(summary),
        "is_best_single": published_member(summary) == best and best not in summary.get("replaced", {}),
        "stale": staleness(stack),
        "rule": RULE,
        "decides_labels": decides_labels(competition),
        "members": len(rows),
        "people": len(people),
        "lapsed": any(row["lapsed"] for row in rows),
        "table": table_of_rows(request, rows, columns, "share", MEMBERS_A_PAGE),
        "largest_share": largest(rows, "share"),
        "sections": render_sections(summary, len(rows), stack.diagnostics),
        "charts": {
            "history": _history_chart(stack),
            "members": charts.contribution_chart(rows),
            "people": charts.people_chart(list(people.items())),
            "correlations": charts.correlation_chart(summary["correlations"], rows),
            "diversity": charts.diversity_chart(metric, rows),
            "fit": charts.fit_chart(stack.diagnostics.get("fit")),
        },
    }


def _member_rows(stack: Stack, admitted: set[int]) -> Iterator[Row]:
    """Read as plain values: building a thousand members with their authors would take most of the page's time."""
    whose = ("submission__author__username", "submission__team__name")
    members = stack.members.values_list("submission", "key", "share", "weight", "details", *whose)
    for pk, key, share, weight, details, author, team in members:
        person = f"{author} ({team})" if author and not stack.team_id else author or DELETED
        yield renamed_details(details, stack.names) | {
            "id": pk,
            "name": stack.names[key],
            "person": person,
            "share": share,
            "weight": weight,
            "lapsed": pk not in admitted,
        }


def _history_chart(stack: Stack) -> charts.Chart | None:
    published = stacks_of(stack.competition, stack.team).filter(progress=Progress.DONE)
    latest = published.values_list("number", "finished_at", "cv_score", "best_single_score")[:CHARTED_STACKS]
    zone = stack.competition.zone
    points = [(number, time.astimezone(zone), score, single) for number, time, score, single in latest if time]
    return charts.history_chart(stack.competition.scorer, points[::-1])
