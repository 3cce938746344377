"""What a submission's page shows. All of it comes from the database: no array is loaded."""

from typing import Any

from django.db.models import Count, Q, QuerySet

from foldstack_platform.jobs.models import PENDING, UNSUCCESSFUL, Progress
from foldstack_platform.stacks.credit import latest_place
from foldstack_platform.stacks.showing import activity
from foldstack_platform.submissions.models import Admission, Scope, Submission
from foldstack_platform.teams.models import Membership
from foldstack_stacking import charts

_ADMITTED = Q(pk__in=Admission.objects.filter(scope=Scope.TEAM, admitted=True).values("submission"))
STATES = {
    "accepted": Q(withdrawn_at=None, progress=Progress.DONE) & _ADMITTED,
    "held": Q(withdrawn_at=None, progress=Progress.DONE) & ~_ADMITTED,
    "pending": Q(withdrawn_at=None, progress__in=PENDING),
    "unsuccessful": Q(withdrawn_at=None, progress__in=UNSUCCESSFUL),
    "withdrawn": ~Q(withdrawn_at=None),
}


def count_states(submissions: QuerySet[Submission]) -> dict[str, int]:
    """The states that occur, each with its count."""
    counts = submissions.aggregate(**{state: Count("pk", filter=condition) for state, condition in STATES.items()})
    return {state: count for state, count in counts.items() if count}


def rulings(submission: Submission, seat: Membership) -> list[dict[str, Any]]:
    """Its standing in each scope that the visitor may know of. The grand stack's is the hosts' alone."""
    if submission.progress != Progress.DONE:
        return []
    may_rule = {Scope.TEAM: seat.is_owner and seat.team_id == submission.team_id}
    if seat.is_host and submission.competition.hosted:
        may_rule[Scope.GRAND] = True
    return [
        {"scope": scope, "admission": submission.admission_to(scope), "may_rule": allowed}
        for scope, allowed in may_rule.items()
    ]


def results(submission: Submission, seat: Membership) -> dict[str, Any]:
    """Its charts and its part in the team's stack, or the refit that will tell."""
    competition = submission.competition
    place = latest_place(submission) if submission.state == "accepted" else None
    stack_folds = (place.stack.name, place.stack.summary["fold_scores"]) if place else ("", ())
    context: dict[str, Any] = {
        "place": place,
        "fold_chart": charts.fold_chart(competition.scorer, ("This submission", submission.fold_scores), stack_folds),
        "fit_chart": charts.fit_chart(submission.diagnostics.get("fit")),
    }
    if place:
        members = place.stack.members
        context["neighbour"] = members.filter(key=place.details["neighbour"] or "").first()
        context["standing"] = members.aggregate(of=Count("pk"), rank=Count("pk", filter=Q(share__gt=place.share)) + 1)
    elif submission.state == "accepted" and seat.team_id == submission.team_id:
        context |= activity(competition, submission.team)
    return context
