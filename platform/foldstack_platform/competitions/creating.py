"""Creating and deleting competitions."""

from collections.abc import Mapping
from typing import Any

from django.core.files import File
from django.db import IntegrityError, transaction

from foldstack_platform.accounts.models import User
from foldstack_platform.competitions.audit import record
from foldstack_platform.competitions.hosting import apply_settings
from foldstack_platform.competitions.models import Competition, OriginalFile
from foldstack_platform.errors import Conflict, storable
from foldstack_platform.files.storage import discard, store_upload
from foldstack_platform.jobs.models import UNSUCCESSFUL, Job
from foldstack_platform.jobs.queue import enqueue
from foldstack_platform.teams.access import locked, require_host
from foldstack_platform.teams.models import Membership, Role, Team
from foldstack_stacking.metrics import DEFAULT_METRIC, get_metric
from foldstack_stacking.problems import Refusal
from foldstack_stacking.truth import TASKS


def create_competition(
    *,
    actor: User,
    slug: str,
    setup: Mapping[str, Any],
    files: Mapping[str, File | None],
    mode: str = Competition.Mode.WORKSPACE,
    settings: Mapping[str, Any] | None = None,
) -> Competition:
    """Keep the host's files and queue their preparation.

    `setup` holds the arguments of `dataset.Setup`, and `files` is keyed train, test, solution, folds, sample.
    """
    task = setup["task"]
    if task not in TASKS:
        raise Refusal.of("invalid_field", f"task: Choose one of {', '.join(TASKS)}.")
    metric = get_metric(setup.get("metric") or DEFAULT_METRIC[task], task).name
    competition = Competition(
        slug=slug, title=slug, mode=mode, task=task, metric=metric, setup={**setup, "metric": metric}
    )
    apply_settings(competition, settings or {})
    if competition.hosted and files.get("solution") is None:
        raise Refusal.of(
            "solution_needed",
            "A hosted competition ranks its teams on hidden rows. Add a solution file with the test rows' labels.",
        )
    # The host is waiting, so compressing these is left to housekeeping.
    originals = [
        OriginalFile(role=role, name=storable(file.name or role), file=store_upload(file, compress=False))
        for role, file in files.items()
        if file is not None
    ]
    try:
        _save(actor, competition, originals)
    except IntegrityError:
        discard(*(original.file.name for original in originals))
        raise Conflict.of("slug_taken", f"The short name {slug} is taken. Choose another.") from None
    return competition


@transaction.atomic
def _save(actor: User, competition: Competition, originals: list[OriginalFile]) -> None:
    # A host who has corrected a rejected file gets the same name back.
    Competition.objects.filter(
        slug=competition.slug, progress__in=UNSUCCESSFUL, memberships__user=actor, memberships__role=Role.HOST
    ).delete()
    competition.save()
    competition.originals.add(*originals, bulk=False)
    team = Team.objects.create(competition=competition, name="Hosts" if competition.hosted else "Team", house=True)
    Membership.objects.create(competition=competition, team=team, user=actor, role=Role.HOST)
    record(competition, actor, "created")
    enqueue("prepare", competition, competition_id=competition.pk, priority=Job.Priority.AWAITED)


def delete_competition(*, actor: User, competition: Competition) -> None:
    """Remove the competition with every submission, stack and file."""
    require_host(actor, competition)
    with locked(competition):
        competition.delete()
