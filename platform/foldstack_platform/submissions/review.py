"""A person's ruling on a submission, which outlives whatever the screen says later."""

from django.db.models import QuerySet

from foldstack_platform.accounts.models import User
from foldstack_platform.competitions.audit import record
from foldstack_platform.competitions.models import AuditEvent
from foldstack_platform.errors import Conflict, Forbidden, validate
from foldstack_platform.jobs.models import Progress
from foldstack_platform.stacks.requests import refresh_team
from foldstack_platform.submissions.models import Admission, Scope, Submission
from foldstack_platform.submissions.queries import get_submission
from foldstack_platform.teams.access import locked, require_host, require_member, require_open, require_owner

_LOGGED_AS = {"admit": "admitted", "exclude": "excluded", "": "left to the screen"}


def review_submission(
    *, actor: User, submission: Submission, decision: str, scope: str = Scope.TEAM, reason: str = ""
) -> Submission:
    """Admit it, exclude it, or (with no decision) hand it back to the screen."""
    with locked(submission.competition) as competition:
        submission = get_submission(actor, submission.pk)
        if scope == Scope.GRAND:
            require_host(actor, competition)
        elif require_owner(actor, competition).team_id != submission.team_id:
            raise Forbidden.of("owner_only", "Only that team's owner decides for its stack. Use the grand scope.")
        require_open(competition)
        if submission.progress != Progress.DONE:
            raise Conflict.of("not_scored", "Only a submission that has been scored can be admitted or excluded.")
        if decision == Admission.Decision.ADMIT and submission.lacks_test:
            raise Conflict.of("no_test_file", "A stack needs test predictions. Upload it again with its test file.")
        admission = submission.admission_to(scope) or Admission(submission=submission, scope=scope)
        admission.decision, admission.decision_reason = decision, reason.strip()
        validate(admission)
        admission.settle()
        detail = f"{submission.label}, {scope} stack. {reason}".strip()
        record(competition, actor, _LOGGED_AS[decision], detail, f"submission {submission.pk} {scope}")
        refresh_team(submission.team)
    return get_submission(actor, submission.pk)


def history_of(*, actor: User, submission: Submission) -> QuerySet[AuditEvent]:
    """Withdrawals and rulings. Those for the grand stack are the hosts' alone."""
    scopes = Scope.values if require_member(actor, submission.competition).is_host else [Scope.TEAM]
    subjects = [f"submission {submission.pk}", *(f"submission {submission.pk} {scope}" for scope in scopes)]
    return submission.competition.events.filter(subject__in=subjects).select_related("actor")
