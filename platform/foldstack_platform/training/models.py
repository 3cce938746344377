from collections.abc import Iterable
from functools import cached_property
from typing import ClassVar

from django.conf import settings
from django.db import models

from foldstack_platform.fields import StrictJSONField
from foldstack_platform.jobs.models import PENDING, UNSUCCESSFUL, Job, Processed, Progress
from foldstack_platform.jobs.queue import cancel, enqueue
from foldstack_platform.jobs.waiting import why_waiting
from foldstack_platform.stacks.models import Stack
from foldstack_platform.submissions.models import Submission
from foldstack_stacking.problems import Problem
from foldstack_submissions.models.assembly import REFIT


class WorkerReport(models.Model):
    """What a training worker found when it started. The web server may run on another kind of machine."""

    host = models.CharField(max_length=200, unique=True)
    libraries = StrictJSONField(default=dict)
    limits = StrictJSONField(default=dict)
    sandbox_fault = models.TextField(blank=True)
    reported_at = models.DateTimeField(auto_now=True)


class Training(models.Model):
    """The model behind a submission. Which kind it is, is the submission's `source`."""

    class TestFrom(models.TextChoices):
        FOLDS = "folds", "The mean of the fold models"
        REFIT = "refit", "A refit on all rows"

    submission = models.OneToOneField(Submission, models.CASCADE, related_name="training")
    catalogue = models.CharField(max_length=40, blank=True)
    parameters = StrictJSONField(default=dict, blank=True)
    model_file = models.FileField(blank=True)
    model_name = models.CharField(max_length=255, blank=True)
    test_from = models.CharField(max_length=5, choices=TestFrom, default=TestFrom.FOLDS)

    @cached_property
    def steps(self) -> list["Fit"]:
        return list(self.fits.defer("log"))

    @property
    def steps_done(self) -> int:
        return sum(fit.progress == Progress.DONE for fit in self.steps)

    @cached_property
    def log(self) -> str:
        """Folds mostly print the same, so one is shown: the one that failed, or else the latest."""
        failed = [fit.pk for fit in self.steps if fit.problems]
        fit = (self.fits.filter(pk__in=failed) if failed else self.fits).exclude(log="").last()
        return f"[{fit.label}]\n{fit.log}" if fit else ""

    @property
    def jobs(self) -> models.QuerySet[Job]:
        """Those of its unfinished fits, and the one that assembles them."""
        fits = models.Q(kind="fit", subject_id__in=self.fits.filter(progress__in=PENDING).values("pk"))
        return Job.objects.filter(fits | models.Q(kind="assemble", subject_id=self.submission_id))

    @property
    def waiting(self) -> str:
        """Why no worker is on it. Empty while one is, and once it has ended."""
        return why_waiting(self.jobs)

    def stop(self, progress: Progress, problems: Iterable[Problem]) -> None:
        """End the submission and whatever of it still runs. Call it under the competition's lock."""
        cancel(self.jobs)
        self.fits.filter(progress__in=PENDING).update(progress=Progress.REJECTED)
        Output.objects.filter(fit__training=self).delete()
        KeptModel.objects.filter(fit__training=self).delete()
        self.submission.finish(progress, problems)


class Fit(Processed):
    """One fold of one repeat, or the refit on all rows: one job, and one subprocess."""

    training = models.ForeignKey(Training, models.CASCADE, related_name="fits")
    repeat = models.SmallIntegerField()
    fold = models.IntegerField()
    log = models.TextField(blank=True)
    method = models.CharField(max_length=20, blank=True)
    fit_seconds = models.FloatField(null=True)
    predict_seconds = models.FloatField(null=True)

    class Meta:
        ordering = ["pk"]

    @property
    def label(self) -> str:
        if self.fold == REFIT:
            return "Refit on all rows"
        return f"Fold {self.fold}" + (f", repeat {self.repeat + 1}" if self.repeat else "")

    @property
    def state(self) -> str:
        """A fit is stopped, rather than rejected or failed, when nothing was wrong with the fit itself."""
        blameless = all(problem["code"] == "cancelled" for problem in self.problems)
        return "stopped" if self.progress in UNSUCCESSFUL and blameless else self.progress

    def finish(self, progress: Progress = Progress.DONE, problems: Iterable[Problem] = (), **results: object) -> None:
        """However a fit ends, be it by the sweeper giving up on it, its submission moves on."""
        problems = tuple(problems)
        super().finish(progress, problems, **results)
        training = Training.objects.select_related("submission").get(pk=self.training_id)
        submission = training.submission
        if not submission.pending:
            return
        if progress != Progress.DONE:
            training.stop(progress, problems)
        elif not training.fits.exclude(progress=Progress.DONE).exists():
            enqueue("assemble", submission, competition_id=submission.competition_id, team_id=submission.team_id)

    def reopen(self) -> None:
        """Its failure stopped the other fits and dropped their results, so they all run again."""
        super().reopen()
        submission = self.training.submission
        submission.reopen()
        self.training.fits.update(log="", fit_seconds=None, predict_seconds=None)
        for other in self.training.fits.exclude(pk=self.pk):
            Processed.reopen(other)
            enqueue("fit", other, competition_id=submission.competition_id, team_id=submission.team_id)


class Output(models.Model):
    """A fit's predictions, until they are assembled into the submission's."""

    fit = models.OneToOneField(Fit, models.CASCADE, related_name="output")
    valid_array = models.FileField()
    test_array = models.FileField(blank=True)


class KeptModel(models.Model):
    """A fitted model as opaque bytes, good for as long as the workers have the same libraries."""

    fit = models.OneToOneField(Fit, models.CASCADE, related_name="kept")
    file = models.FileField()
    libraries = StrictJSONField(default=dict)


class StackRun(Processed):
    """Applies a stack of trained models to rows that it has not seen."""

    job_kind: ClassVar[str]

    stack = models.ForeignKey(Stack, models.CASCADE, related_name="%(class)s_runs")
    author = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    trainable_only = models.BooleanField(default=False)  # refit the stack without its prediction files
    members = StrictJSONField(default=list)  # the name and weight of each that was used
    cv_score = models.FloatField(null=True)
    result_file = models.FileField(blank=True)

    class Meta:
        abstract = True
        ordering = ["-pk"]

    @property
    def state(self) -> str:
        return self.progress

    @property
    def shown_state(self) -> str:
        return "cancelled" if any(problem["code"] == "cancelled" for problem in self.problems) else self.state

    @property
    def jobs(self) -> models.QuerySet[Job]:
        return Job.objects.filter(kind=self.job_kind, subject_id=self.pk)

    @property
    def waiting(self) -> str:
        """Why no worker is on it. Empty while one is, and once it has ended."""
        return why_waiting(self.jobs) if self.pending else ""


class Prediction(StackRun):
    job_kind = "predict"

    rows_file = models.FileField()
    rows_name = models.CharField(max_length=255)
    n_rows = models.PositiveIntegerField(null=True)
    remarks = StrictJSONField(default=list)  # sentences on how the file was read


class Boundary(StackRun):
    job_kind = "boundary"

    x = models.TextField()
    y = models.TextField()
