"""The jobs that read, score and screen an upload."""

from pathlib import Path

from foldstack_platform.competitions.data import load_labels, load_layout
from foldstack_platform.fields import finite
from foldstack_platform.files.cache import store_array
from foldstack_platform.files.sources import optional_source, source_of
from foldstack_platform.files.storage import discard, scratch_folder
from foldstack_platform.jobs.leases import Lease
from foldstack_platform.jobs.models import Progress
from foldstack_platform.leaderboards.hidden import score_on
from foldstack_platform.leaderboards.models import Entry
from foldstack_platform.stacks.requests import refresh_team
from foldstack_platform.submissions.models import Admission, Scope, Submission, Trial
from foldstack_platform.submissions.screening import screen_arrival
from foldstack_stacking.diagnostics import diagnose_member
from foldstack_stacking.problems import Refusal
from foldstack_stacking.scoring import score_oof
from foldstack_submissions.predictions import Reading, read_submission


def _read(upload: Submission | Trial, folder: Path) -> Reading:
    oof = source_of(upload.oof_file, upload.oof_name, folder)
    test = optional_source(upload.test_file, upload.test_name, folder)
    return read_submission(load_layout(upload.competition), oof, test, upload.options)


def score_submission(submission: Submission, lease: Lease) -> None:
    with scratch_folder() as folder:
        reading = _read(submission, folder)
    judge(submission, reading, lease)


def judge(submission: Submission, reading: Reading, lease: Lease, **results: object) -> None:
    """Score and screen aligned predictions, from a file or a trained model, and finish the lease's job."""
    competition, predictions = submission.competition, reading.predictions
    truth = load_layout(competition).truth
    scores = score_oof(truth, predictions.oof)
    public = load_labels(competition.public_labels)
    parents = list(submission.parents.values_list("pk", flat=True))
    verdict = screen_arrival(submission.team, reading, scores.overall, parents, public)
    is_entry = public is not None and predictions.test is not None
    public_score = score_on(competition, public, predictions.test)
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
    with lease.finishing():
        submission.refresh_from_db(fields=["team"])  # teams may have merged meanwhile
        submission.finish(Progress.DONE, (), **results)
        Admission(
            submission=submission,
            scope=Scope.TEAM,
            findings=[problem.as_dict() for problem in verdict.problems],
            public_outcome=verdict.public or "",
            duplicate_of=Submission.objects.filter(pk=verdict.duplicate_of).first() if verdict.duplicate_of else None,
        ).settle()
        if is_entry:
            Entry.objects.create(
                competition=competition,
                team=submission.team,
                submission=submission,
                progress=Progress.DONE,
                created_at=submission.created_at,
                public_score=public_score,
            )
        refresh_team(submission.team)


def score_trial(trial: Trial, lease: Lease) -> None:
    files = (trial.oof_file.name, trial.test_file.name)
    try:
        with scratch_folder() as folder:
            reading = _read(trial, folder)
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
