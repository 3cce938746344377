"""The job that trains one fold, and the use of kept models. Both run the model in a subprocess."""

from collections.abc import Callable
from datetime import timedelta

import numpy as np
import pandas as pd
from django.conf import settings
from django.utils import timezone

from foldstack_platform.competitions.data import load_frame, load_layout
from foldstack_platform.files.cache import local_copy, store_array
from foldstack_platform.files.storage import store_written
from foldstack_platform.jobs.leases import Lease, LeaseLost, due_jobs
from foldstack_platform.jobs.models import Job, Progress
from foldstack_platform.submissions.models import Submission
from foldstack_platform.training.models import Fit, KeptModel, Output, Training
from foldstack_platform.training.tables import all_features
from foldstack_platform.training.workers import code_refusal
from foldstack_stacking.truth import Array
from foldstack_submissions.models.assembly import plan_fits, predicts_new_rows
from foldstack_submissions.models.fitting import FoldData, FoldResult, Goal
from foldstack_submissions.models.libraries import installed_libraries
from foldstack_submissions.models.model import Model, from_catalogue, from_file
from foldstack_submissions.models.training import Runner
from foldstack_submissions.sandbox.process import Monitor

# Kept models answer within seconds. It takes an endless predict(), a huge table or training again to pass this.
SHORT_JOB = timedelta(seconds=30)


def train_fit(fit: Fit, lease: Lease) -> None:
    training = fit.training
    with lease.writing():
        waiting = Submission.objects.filter(pk=training.submission_id, progress=Progress.QUEUED)
        waiting.update(progress=Progress.RUNNING)

    def show_log(log: str) -> None:
        with lease.writing():
            Fit.objects.filter(pk=fit.pk).update(log=log)

    predicts = predicts_new_rows(fit.fold, training.test_from)
    test = load_frame(training.submission.competition.test_features_file) if predicts else None
    result = _train(fit, test, _runner(lease, show_log), keep=predicts)
    output = Output(fit=fit, valid_array=store_array(result.valid), test_array=store_array(result.test))
    kept = _store_kept(fit, result)
    with lease.finishing():
        output.save()
        if kept:
            kept.save()
        fit.finish(method=result.method, fit_seconds=result.fit_seconds, predict_seconds=result.predict_seconds)


def predict_member(training: Training, rows: pd.DataFrame, lease: Lease) -> Array:
    """The mean prediction of its fitted models. One that is not kept for these libraries is trained again."""
    give_way_if_slow(lease)
    runner = _runner(lease)
    fits = [fit for fit in training.fits.defer("log") if predicts_new_rows(fit.fold, training.test_from)]
    stored = KeptModel.objects.filter(fit__in=fits)
    kept = {model.fit_id: model for model in stored if model.libraries == installed_libraries()}
    total = sum(_retrain(fit, rows, runner, lease) for fit in fits if fit.pk not in kept)
    if kept:
        contents = (local_copy(model.file).read_bytes() for model in kept.values())
        goal = Goal.of(load_layout(training.submission.competition).truth)
        total = total + len(kept) * runner.predict_rows(_model(training), contents, rows, goal)
    return np.asarray(total) / len(fits)


def give_way_if_slow(lease: Lease) -> None:
    """A prediction that turns out to be long must not hold up short ones. It starts again in training's queue."""
    job = lease.job
    if job.priority != Job.Priority.AWAITED or not job.started_at or timezone.now() - job.started_at < SHORT_JOB:
        return
    if due_jobs(job.queue).filter(priority=Job.Priority.AWAITED).exists():
        lease.demote()
        raise LeaseLost


def _retrain(fit: Fit, rows: pd.DataFrame, runner: Runner, lease: Lease) -> Array:
    result = _train(fit, rows, runner, keep=True)
    if kept := _store_kept(fit, result):
        with lease.writing():
            KeptModel.objects.filter(fit=fit).delete()
            kept.save()
    assert result.test is not None
    return result.test


def _train(fit: Fit, test: pd.DataFrame | None, runner: Runner, *, keep: bool) -> FoldResult:
    competition = fit.training.submission.competition
    truth = load_layout(competition).truth
    split = plan_fits(truth, fit.training.test_from)[fit.repeat, fit.fold]
    data = FoldData.of(truth, all_features(competition), test, split)
    return runner.train_fold(_model(fit.training), data, keep=keep)


def _model(training: Training) -> Model:
    if training.catalogue:
        return from_catalogue(training.catalogue, training.parameters)
    if refusal := code_refusal(training.submission.competition):  # the host may have switched it off since
        raise refusal
    return from_file(training.model_name, local_copy(training.model_file).read_bytes())


def _store_kept(fit: Fit, result: FoldResult) -> KeptModel | None:
    if (content := result.kept) is None:
        return None
    return KeptModel(fit=fit, file=store_written(lambda file: file.write(content)), libraries=installed_libraries())


def _runner(lease: Lease, on_log: Callable[[str], object] = lambda log: None) -> Runner:
    def check_lease() -> None:
        if not lease.is_held():
            raise LeaseLost
        give_way_if_slow(lease)

    return Runner(settings.MODEL_LIMITS, (settings.HOME,), Monitor(check_lease, on_log))
