"""The jobs that read, score and screen an upload."""

from contextlib import suppress
from dataclasses import dataclass

from foldstack_platform.competitions.data import load_labels, load_layout
from foldstack_platform.fields import finite
from foldstack_platform.files.cache import store_array
from foldstack_platform.files.sources import optional_source, source_of
from foldstack_platform.files.storage import discard, scratch_folder
from foldstack_platform.jobs.leases import Lease
from foldstack_platform.jobs.models import PENDING, Progress
from foldstack_platform.leaderboards.hidden import score_on
from foldstack_platform.leaderboards.models import Entry
from foldstack_platform.stacks.requests import refresh_team
from foldstack_platform.submissions.intake import queue_job
from foldstack_platform.submissions.models import Admission, Portion, Scope, Submission, Trial
from foldstack_platform.submissions.screening import is_built_in, screen_arrival, screen_arrivals
from foldstack_platform.teams.models import Team
from foldstack_stacking.diagnostics import diagnose_member
from foldstack_stacking.problems import Refusal
from foldstack_stacking.scoring import decide_test, score_oof
from foldstack_stacking.screen import Verdict
from foldstack_stacking.truth import HiddenLabels
from foldstack_submissions.predictions import Reading, read_submission


@dataclass(frozen=True)
class Scored:
    """A submission that lacks only the screen's verdict. Its arrays are stored, but no row names them yet."""

    submission: Submission
    reading: Reading
    cv_score: float
    public_score: float | None
    is_entry: bool
    results: dict[str, object]


def _read(upload: Submission | Trial) -> Reading:
    with scratch_folder() as folder:
        oof = source_of(upload.oof_file, upload.oof_name, folder)
        test = optional_source(upload.test_file, upload.test_name, folder)
        return read_submission(load_layout(upload.competition), oof, test, upload.options)


def score_submission(submission: Submission, lease: Lease) -> None:
    judge(submission, _read(submission), lease)


def judge(submission: Submission, reading: Reading, lease: Lease, **results: object) -> None:
    """Score and screen aligned predictions, from a file or a trained model, and finish the lease's job."""
    public = load_labels(submission.competition.public_labels)
    parents = list(submission.parents.values_list("pk", flat=True))
    scored = _score(submission, reading, public, **results)
    verdict = screen_arrival(
        submission.team, reading, scored.cv_score, parents, public, built_in=is_built_in(submission)
    )
    with lease.finishing():
        submission.refresh_from_db(fields=["team"])  # teams may have merged meanwhile
        _record(scored, verdict, submission.team)
        refresh_team(submission.team)


def score_portion(portion: Portion, lease: Lease) -> None:
    """Judge some of a bulk upload's models with one screen and one transaction, which cost the most."""
    if lease.job.attempts == 1:
        with suppress(MemoryError):  # which gets no second attempt, and may be one file's doing
            return _score_together(portion, lease)
    _score_apart(portion, lease)


def _score_together(portion: Portion, lease: Lease) -> None:
    batch = portion.batch
    with lease.writing():
        portion.submissions.filter(progress=Progress.QUEUED).update(progress=Progress.RUNNING)
    public = load_labels(batch.competition.public_labels)
    scored: dict[str, Scored] = {}
    rejected = []
    for submission in portion.submissions.filter(progress=Progress.RUNNING).order_by("pk"):
        submission.competition = batch.competition
        try:
            scored[str(submission.pk)] = _score(submission, _read(submission), public)
        except Refusal as refusal:
            rejected.append((submission, refusal.problems))
    readings = {key: one.reading for key, one in scored.items()}
    verdicts = screen_arrivals(batch.team, readings, {key: one.cv_score for key, one in scored.items()}, public)
    with lease.finishing():
        batch.refresh_from_db(fields=["team"])
        for submission, problems in rejected:
            submission.finish(Progress.REJECTED, problems)
        for key, one in scored.items():
            _record(one, verdicts[key], batch.team)
        portion.finish()
        refresh_team(batch.team)


def _score_apart(portion: Portion, lease: Lease) -> None:
    """After a crash each gets a job of its own, so that the file which caused it stops no other."""
    with lease.finishing():
        waiting = portion.submissions.filter(progress__in=PENDING)
        for submission in waiting.order_by("pk"):
            queue_job("score", submission)
        waiting.update(progress=Progress.QUEUED, portion=None)
        portion.finish()


def _score(submission: Submission, reading: Reading, public: HiddenLabels | None, **results: object) -> Scored:
    competition, predictions = submission.competition, reading.predictions
    truth = load_layout(competition).truth
    scores = score_oof(truth, predictions.oof)
    is_entry = public is not None and predictions.test is not None
    public_score = score_on(competition, public, decide_test(truth, predictions)) if is_entry else None
    results |= {
        "oof_array": store_array(predictions.oof),
        "test_array": store_array(predictions.test),
        "cv_score": finite(scores.overall),
        "cv_spread": finite(scores.spread),
        "fold_scores": scores.per_fold,
        "diagnostics": diagnose_member(truth, predictions.oof),
        "report": reading.report,
        "holds": [problem.as_dict() for problem in reading.holds],
    }
    return Scored(submission, reading, scores.overall, public_score, is_entry, results)


def _record(scored: Scored, verdict: Verdict, team: Team) -> None:
    submission = scored.submission
    submission.finish(Progress.DONE, (), **scored.results)
    Admission(
        submission=submission,
        scope=Scope.TEAM,
        findings=[problem.as_dict() for problem in verdict.problems],
        public_outcome=verdict.public or "",
        duplicate_of=Submission.objects.filter(pk=verdict.duplicate_of).first() if verdict.duplicate_of else None,
    ).settle()
    if scored.is_entry:
        Entry.objects.create(
            competition=submission.competition,
            team=team,
            submission=submission,
            progress=Progress.DONE,
            created_at=submission.created_at,
            public_score=scored.public_score,
        )


def score_trial(trial: Trial, lease: Lease) -> None:
    files = (trial.oof_file.name, trial.test_file.name)
    try:
        reading = _read(trial)
    except Refusal as refusal:
        progress, problems, result = Progress.REJECTED, refusal.problems, {}
    else:
        scores = score_oof(load_layout(trial.competition).truth, reading.predictions.oof)
        verdict = screen_arrival(trial.team, reading, scores.overall, (), public=None)
        progress, problems = Progress.DONE, (*reading.holds, *verdict.problems)
        result = {
            "cv_score": scores.overall,
            "cv_spread": scores.spread,
            "fold_scores": scores.per_fold,
            "report": reading.report,
            "duplicate_of": int(verdict.duplicate_of) if verdict.duplicate_of else None,
        }
    with lease.finishing():
        trial.finish(progress, problems, result=result, oof_file="", test_file="")
    discard(*files)
