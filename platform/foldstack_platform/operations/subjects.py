"""What each job on the jobs page works on: its name, who asked for it, and its page."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from django.apps import apps
from django.urls import reverse

from foldstack_platform.accounts.models import User
from foldstack_platform.jobs.kinds import KINDS
from foldstack_platform.jobs.models import Job
from foldstack_platform.leaderboards.models import Round
from foldstack_platform.stacks.models import Stack
from foldstack_platform.submissions.models import Batch, Submission, Trial
from foldstack_platform.teams.access import seats_of
from foldstack_platform.training.models import Fit


@dataclass(frozen=True)
class Described:
    job: Job
    action: str
    name: str = ""
    author: User | None = None
    url: str = ""  # empty where the administrator, who need not be a member, could not open it
    competition_url: str = ""


def describe_jobs(*, actor: User, jobs: Iterable[Job]) -> list[Described]:
    jobs = list(jobs)
    subjects = _subjects_of(jobs)
    seats = {seat.competition_id: seat for seat in seats_of(actor)}

    def describe(job: Job) -> Described:
        kind, subject, seat = KINDS[job.kind], subjects[job.kind].get(job.subject_id), seats.get(job.competition_id)
        competition_url = reverse("competition", args=[job.competition.slug]) if seat else ""
        if subject is None:
            return Described(job, kind.action, "(deleted)", competition_url=competition_url)
        shown = attrgetter(kind.belongs_to.replace("__", "."))(subject) if kind.belongs_to else subject
        name, url = _name_and_page(shown)
        if isinstance(subject, Fit):
            name += f", {subject.label.lower()}"
        author = (
            getattr(subject, "author", None) or getattr(shown, "author", None) or getattr(shown, "requested_by", None)
        )
        may_open = seat and (seat.is_host or seat.team_id == job.team_id)
        return Described(job, kind.action, name, author, url if may_open else "", competition_url)

    return list(map(describe, jobs))


def _subjects_of(jobs: list[Job]) -> dict[str, dict[int, Any]]:
    ids = defaultdict(list)
    for job in jobs:
        ids[job.kind].append(job.subject_id)
    return {
        name: apps.get_model(KINDS[name].subject).objects.select_related(KINDS[name].belongs_to or None).in_bulk(own)
        for name, own in ids.items()
    }


def _name_and_page(shown: object) -> tuple[str, str]:
    match shown:
        case Submission():
            return shown.name, reverse("submission", args=[shown.pk])
        case Stack():
            return shown.name, reverse("stack", args=[shown.pk])
        case Batch():
            return shown.oof_name, reverse("batch", args=[shown.pk])
        case Trial():
            return shown.oof_name, ""
        case Round():
            return "the close" if shown.final else f"the night of {shown.date:%d %b}", ""
    return "", ""
