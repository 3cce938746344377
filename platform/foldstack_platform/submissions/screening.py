"""Running the leak screen over one scope, and remembering its verdicts.

A team's screen sees that team's submissions and the reference models alone. The public rows are consulted
once for it, when a submission is charged; only the grand stack, which is the hosts', consults them at a refit.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence

from django.db.models import QuerySet

from foldstack_platform.competitions.data import load_labels, load_layout, load_references
from foldstack_platform.competitions.models import Competition
from foldstack_platform.files.cache import load_predictions
from foldstack_platform.submissions.models import Admission, Scope, Submission
from foldstack_platform.submissions.queries import admitted_submissions
from foldstack_platform.teams.models import Team
from foldstack_stacking.screen import Verdict, screen_members, screen_newcomer
from foldstack_stacking.truth import HiddenLabels, Predictions
from foldstack_submissions.predictions import Reading

MAX_WITNESSES = 96


def predictions_of(submission: Submission) -> Predictions:
    return load_predictions(submission.oof_array, submission.test_array)


def _by_id(submissions: Iterable[Submission]) -> dict[str, Predictions]:
    return {str(submission.pk): predictions_of(submission) for submission in submissions}


def _witnesses(team: Team, arriving: Collection[float], parents: Sequence[int] = ()) -> QuerySet[Submission]:
    """The team's members or, of a great many: those that score most like the newcomers, the best, and a spread.

    Opening them all would make a bulk upload's time grow with the square of its size. The refit hears them all.
    """
    members = admitted_submissions(team.competition, team).only("competition", "oof_array", "test_array")
    scores = {pk: value for pk, value in members.values_list("pk", "cv_score") if value is not None}
    if len(scores) <= MAX_WITNESSES:
        return members
    third = MAX_WITNESSES // 3
    alike = sorted(scores, key=lambda pk: min(abs(scores[pk] - score) for score in arriving))[:third]
    best = sorted(scores, key=lambda pk: team.competition.loss(scores[pk]))[:third]
    return members.filter(pk__in=[*alike, *best, *list(scores)[:: len(scores) // third], *parents])


def screen_arrival(
    team: Team,
    reading: Reading,
    score: float,
    parents: Sequence[int],
    public: HiddenLabels | None,
    built_in: bool = False,
) -> Verdict:
    competition = team.competition
    others = _by_id(_witnesses(team, [score], parents))
    return screen_newcomer(
        load_layout(competition).truth,
        reading.predictions,
        others,
        references=load_references(competition),
        public=public,
        built_in=built_in,
        by_position=bool(reading.report.get("by_position")),
        parents=[key for key in map(str, parents) if key in others],
        classes=competition.facts["classes"],
    )


def screen_arrivals(
    team: Team, readings: Mapping[str, Reading], scores: Mapping[str, float], public: HiddenLabels | None
) -> dict[str, Verdict]:
    """Judge several uploads of one team in one pass. The keys are their ids as text, in order of arrival."""
    if not readings:
        return {}
    competition = team.competition
    verdicts = screen_members(
        load_layout(competition).truth,
        _by_id(_witnesses(team, scores.values())) | {key: reading.predictions for key, reading in readings.items()},
        references=load_references(competition),
        public=public,
        by_position=[key for key, reading in readings.items() if reading.report.get("by_position")],
        classes=competition.facts["classes"],
    )
    return {key: verdicts[key] for key in readings}


def is_built_in(submission: Submission) -> bool:
    """Our own code, trained on the shared folds. A contributor's code could carry the labels inside it."""
    return submission.source == Submission.Source.CATALOGUE


def _is_settled_out(submission: Submission, scope: str) -> bool:
    """Kept out for a reason that screening it again could not lift."""
    admission = submission.admission_to(scope)
    if admission and admission.decision:
        return admission.decision == Admission.Decision.EXCLUDE
    failed_in_public = bool(admission and admission.public_outcome == "held")
    return bool(submission.holds) or (failed_in_public and not is_built_in(submission))


def _is_trusted(submission: Submission, scope: str) -> bool:
    admission = submission.admission_to(scope)
    return bool(admission and (admission.decision or admission.public_outcome == "cleared"))


def screen_again(competition: Competition, scope: str, submissions: Sequence[Submission]) -> dict[str, Verdict]:
    """Judge a scope's submissions together, so that a leak that came first, or twice, is caught."""
    open_cases = [submission for submission in submissions if not _is_settled_out(submission, scope)]
    if not open_cases:
        return {}
    members = _by_id(open_cases)
    return screen_members(
        load_layout(competition).truth,
        members,
        references=load_references(competition),
        public=load_labels(competition.public_labels) if scope == Scope.GRAND else None,
        trusted=[str(submission.pk) for submission in open_cases if _is_trusted(submission, scope)],
        built_in=[str(submission.pk) for submission in open_cases if is_built_in(submission)],
        by_position=[str(submission.pk) for submission in open_cases if submission.report.get("by_position")],
        parents=parents_among({str(submission.pk): submission for submission in open_cases}),
        classes=competition.facts["classes"],
    )


def parents_among(members: Mapping[str, Submission]) -> dict[str, list[str]]:
    key_of = {submission.pk: key for key, submission in members.items()}
    declared = {
        key: [key_of[parent.pk] for parent in submission.parents.all() if parent.pk in key_of]
        for key, submission in members.items()
    }
    return {key: parents for key, parents in declared.items() if parents}


def record_verdicts(scope: str, submissions: Sequence[Submission], verdicts: Mapping[str, Verdict]) -> bool:
    """Whether any changed. Call it under the competition's lock: a reviewer may have decided while the screen ran."""
    changed = False
    present = Submission.objects.filter(pk__in=[submission.pk for submission in submissions])
    current = present.only("holds").prefetch_related("admissions").in_bulk()
    for submission in current.values():
        admission = submission.admission_to(scope) or Admission(submission=submission, scope=scope)
        before = (admission.findings, admission.duplicate_of_id)
        if verdict := verdicts.get(str(submission.pk)):
            original = int(verdict.duplicate_of or 0)
            admission.duplicate_of_id = original if original in current else None
            if not admission.decision:  # the evidence that a reviewer overruled stays on show
                admission.findings = [problem.as_dict() for problem in verdict.problems]
        if admission.pk is None or before != (admission.findings, admission.duplicate_of_id):
            admission.settle()
            changed = True
    return changed
