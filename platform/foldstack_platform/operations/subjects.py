"""What each job on the jobs page works on: its name, who asked for it, and its page."""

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
    authors = User.objects.in_bulk({_author_id(job, subject) for job, subject in zip(jobs, subjects, strict=True)})

    def describe(job: Job, subject: Any) -> Described:
        action, seat = KINDS[job.kind].action, seats.get(job.competition_id)
        competition_url = reverse("competition", args=[job.competition.slug]) if seat else ""
        if subject is None:
            return Described(job, action, "(deleted)", competition_url=competition_url)
        name, url = _name_and_page(_known_as(job, subject))
        if isinstance(subject, Fit):
            name += f", {subject.label.lower()}"
        may_open = seat and (seat.is_host or seat.team_id == job.team_id)
        author = authors.get(_author_id(job, subject))
        return Described(job, action, name, author, url if may_open else "", competition_url)

    return list(map(describe, jobs, subjects))


def _subjects_of(jobs: list[Job]) -> list[Any]:
    """One query for each kind. None where a subject has been deleted."""
    found = {}
    for name in {job.kind for job in jobs}:
        rows = apps.get_model(KINDS[name].subject).objects.select_related(KINDS[name].belongs_to or None)
        found[name] = rows.in_bulk([job.subject_id for job in jobs if job.kind == name])
    return [found[job.kind].get(job.subject_id) for job in jobs]


def _known_as(job: Job, subject: Any) -> Any:
    path = KINDS[job.kind].belongs_to
    return attrgetter(path.replace("__", "."))(subject) if path and subject else subject


def _author_id(job: Job, subject: Any) -> int | None:
    shown = _known_as(job, subject)
    return getattr(subject, "author_id", None) or getattr(shown, "author_id", getattr(shown, "requested_by_id", None))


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
