"""Reading submissions, batches and dry runs, always starting from the actor."""

from datetime import datetime

from django.db.models import Q, QuerySet

from foldstack_platform.accounts.models import User
from foldstack_platform.competitions.models import Competition
from foldstack_platform.errors import found
from foldstack_platform.jobs.models import PENDING, Progress
from foldstack_platform.submissions.models import Batch, Scope, Submission, Trial, label_of
from foldstack_platform.teams.access import require_host, require_member, team_work_visible_to
from foldstack_platform.teams.models import Team


def labelled(submissions: QuerySet, among: str = "team") -> QuerySet[Submission]:
    """Fills in each one's `label`, which would otherwise cost a query."""
    return submissions.annotate(label=label_of(among=among))


def with_details(submissions: QuerySet[Submission]) -> QuerySet[Submission]:
    """Load all that a list shows, in a number of queries that does not grow with it."""
    return (
        labelled(submissions)
        .select_related("author", "team", "entry", "split_into")
        .prefetch_related("admissions", "competition", "parents")
        .defer("diagnostics")
    )


def get_submission(actor: User, submission_id: int) -> Submission:
    visible = with_details(Submission.objects.filter(team_work_visible_to(actor)))
    return found(visible.filter(pk=submission_id).first(), "submission")


def list_submissions(*, actor: User, competition: Competition, scope: str = Scope.TEAM) -> QuerySet[Submission]:
    """The actor's team's submissions or, for hosts, everyone's."""
    if scope == Scope.GRAND:
        require_host(actor, competition)
        return with_details(competition.submissions.all())
    return with_details(require_member(actor, competition).team.submissions.all())


def get_batch(actor: User, batch_id: int) -> Batch:
    return found(Batch.objects.filter(team_work_visible_to(actor), pk=batch_id).first(), "batch")


def get_trial(actor: User, trial_id: int) -> Trial:
    return found(actor.trials.filter(team_work_visible_to(actor), pk=trial_id).first(), "dry run")


def scored_submissions(competition: Competition, team: Team | None) -> QuerySet[Submission]:
    """What one scope's stack may draw on, in order of arrival. No team means the grand stack."""
    scored = competition.submissions.filter(progress=Progress.DONE, withdrawn_at=None).order_by("pk")
    return scored.filter(team=team) if team else scored.filter(team__disqualified_reason="")


def admitted_submissions(competition: Competition, team: Team | None) -> QuerySet[Submission]:
    scope = Scope.TEAM if team else Scope.GRAND
    return scored_submissions(competition, team).filter(admissions__scope=scope, admissions__admitted=True)


def has_files_waiting(competition: Competition, team: Team | None, sent_by: datetime) -> bool:
    """Whether prediction files sent to one scope by that moment still await their verdict."""
    waiting = Q(progress__in=PENDING, created_at__lte=sent_by) & (Q(team=team) if team else Q())
    files = competition.submissions.filter(source=Submission.Source.PREDICTIONS)
    return files.filter(waiting).exists() or competition.batches.filter(waiting).exists()
