"""What the training workers can do, as they report it."""

import socket
from dataclasses import asdict, dataclass
from typing import Any

from django.conf import settings

from foldstack_platform.accounts.models import User
from foldstack_platform.competitions.models import Competition
from foldstack_platform.errors import Forbidden
from foldstack_platform.teams.access import require_member
from foldstack_platform.training.models import WorkerReport
from foldstack_stacking.problems import Problem, Refusal
from foldstack_submissions.models.catalogue import CATALOGUE, Entry
from foldstack_submissions.models.libraries import installed_libraries
from foldstack_submissions.sandbox.selftest import sandbox_fault, unavailable
from foldstack_submissions.sandbox.workspace import remove_abandoned


def report_worker() -> WorkerReport:
    """Run the sandbox's self-test on this machine and publish the result. A worker does so as it starts."""
    remove_abandoned()
    findings = {
        "libraries": installed_libraries(),
        "limits": asdict(settings.MODEL_LIMITS),
        "sandbox_fault": sandbox_fault([settings.HOME]) or "",
    }
    return WorkerReport.objects.update_or_create(host=socket.gethostname(), defaults=findings)[0]


def latest_report() -> WorkerReport | None:
    return WorkerReport.objects.order_by("-reported_at").first()


def worker_libraries() -> dict[str, str]:
    """Until a worker has reported, this process's own are the best guess."""
    report = latest_report()
    return report.libraries if report else installed_libraries()


def code_refusal(competition: Competition) -> Refusal | None:
    """Why .py and .skops files are not taken. The worker tests its sandbox again before it runs one."""
    if not competition.allow_code:
        return Forbidden.of(
            "code_disabled",
            "The host has switched off .py and .skops models. Choose a built-in model, or upload predictions.",
        )
    report = latest_report()
    return unavailable(report.sandbox_fault) if report and report.sandbox_fault else None


@dataclass(frozen=True)
class Offer:
    """What a contributor needs to know before handing over a model."""

    catalogue: list[Entry]
    libraries: dict[str, str]
    limits: dict[str, Any]
    self_test: str
    code_problems: list[Problem]


def offer_for(*, actor: User, competition: Competition) -> Offer:
    require_member(actor, competition)
    report, libraries, refusal = latest_report(), worker_libraries(), code_refusal(competition)
    return Offer(
        catalogue=[entry for entry in CATALOGUE.values() if entry.library in libraries],
        libraries=libraries,
        limits=report.limits if report else asdict(settings.MODEL_LIMITS),
        self_test="not run" if report is None else "failed" if report.sandbox_fault else "passed",
        code_problems=list(refusal.problems) if refusal else [],
    )
