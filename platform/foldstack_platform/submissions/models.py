from collections.abc import Iterable
from functools import cached_property
from typing import Any

from django.conf import settings
from django.core.validators import MaxLengthValidator, URLValidator
from django.db import models
from django.db.models import Case, Exists, F, OuterRef, Q, Value, When
from django.db.models.functions import Concat

from foldstack_platform.competitions.models import Competition
from foldstack_platform.fields import StrictJSONField
from foldstack_platform.jobs.models import PENDING, UNSUCCESSFUL, Job, Processed, Progress
from foldstack_platform.jobs.waiting import why_waiting
from foldstack_platform.teams.models import Team
from foldstack_stacking.problems import Problem

# What counts as a submission. A rejected or failed upload is listed with its reasons until it is removed.
COUNTED = ~Q(progress__in=UNSUCCESSFUL)
# A bulk upload's models past the quota, which were never read.
UNTRIED = Q(problems__0__code__in=["quota_used", "attempts_used"])


class Scope(models.TextChoices):
    TEAM = "team"
    GRAND = "grand"


class Upload(Processed):
    """A pair of files as a contributor sent them, and how they asked for them to be read."""

    oof_file = models.FileField(blank=True)
    oof_name = models.CharField(max_length=255, blank=True)
    test_file = models.FileField(blank=True)
    test_name = models.CharField(max_length=255, blank=True)
    options = StrictJSONField(default=dict, blank=True)
    idempotency_key = models.CharField(max_length=200, blank=True)

    class Meta:
        abstract = True
        ordering = ["-pk"]
        constraints = [
            models.UniqueConstraint(
                fields=["competition", "author", "idempotency_key"],
                condition=~Q(idempotency_key=""),
                name="%(class)s_sent_once",
            )
        ]


class Landing(models.Model):
    """An upload that beat the deadline and is still being stored. The close waits for it."""

    competition = models.ForeignKey(Competition, models.CASCADE, related_name="landings")
    expires_at = models.DateTimeField()  # in case the web server dies meanwhile


class Batch(Upload):
    """Many models in one upload. Each becomes a submission with its own verdict and files, and then these go."""

    competition = models.ForeignKey(Competition, models.CASCADE, related_name="batches")
    team = models.ForeignKey(Team, models.CASCADE, related_name="batches")
    author = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="batches")


class Portion(Processed):
    """Some of a batch's submissions, which one job judges together. They share that job's failure, and its retry."""

    batch = models.ForeignKey(Batch, models.CASCADE, related_name="portions")

    def finish(self, progress: Progress = Progress.DONE, problems: Iterable[Problem] = (), **results: object) -> None:
        problems = list(problems)
        super().finish(progress, problems, **results)
        if progress != Progress.DONE:
            for submission in self.submissions.filter(progress__in=PENDING):
                submission.finish(progress, problems)

    def reopen(self) -> None:
        super().reopen()
        for submission in self.submissions.filter(progress=Progress.FAILED):
            submission.reopen()


class RemovedUpload(models.Model):
    """What stays of a rejected upload that was removed: it still counts against the day's limit of rejections."""

    team = models.ForeignKey(Team, models.CASCADE, related_name="removed_uploads")
    created_at = models.DateTimeField()


class Trial(Upload):
    """A dry run. Its files go as soon as it is judged, and its verdict within the hour."""

    competition = models.ForeignKey(Competition, models.CASCADE, related_name="trials")
    team = models.ForeignKey(Team, models.CASCADE, related_name="trials")
    author = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="trials")
    result = StrictJSONField(default=dict, blank=True)

    @property
    def state(self) -> str:
        if self.progress != Progress.DONE:
            return self.progress
        return "held" if self.problems else "accepted"


class Submission(Upload):
    class Source(models.TextChoices):
        PREDICTIONS = "predictions"
        PYTHON = "python"
        SKOPS = "skops"
        CATALOGUE = "catalogue"

    competition = models.ForeignKey(Competition, models.CASCADE, related_name="submissions")
    team = models.ForeignKey(Team, models.CASCADE, related_name="submissions")
    author = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="submissions")
    batch = models.ForeignKey(Batch, models.SET_NULL, null=True, blank=True, related_name="submissions")
    portion = models.ForeignKey(Portion, models.SET_NULL, null=True, blank=True, related_name="submissions")
    source = models.CharField(max_length=12, choices=Source, default=Source.PREDICTIONS)
    name = models.CharField(max_length=200)
    notes = models.TextField(blank=True, validators=[MaxLengthValidator(20_000)])
    code_url = models.CharField(max_length=500, blank=True, validators=[URLValidator(["http", "https"])])
    parents = models.ManyToManyField("self", symmetrical=False, blank=True, related_name="children")
    withdrawn_at = models.DateTimeField(null=True, blank=True)
    # An ambiguous upload is settled in one of these two ways, from the same files.
    replaced_by = models.OneToOneField("self", models.SET_NULL, null=True, blank=True, related_name="replaces")
    split_into = models.OneToOneField(Batch, models.SET_NULL, null=True, blank=True, related_name="replaces")

    # One canonical float64 array per file, in the competition's row order, so that a refit parses nothing.
    oof_array = models.FileField(blank=True)
    test_array = models.FileField(blank=True)
    cv_score = models.FloatField(null=True, blank=True)
    cv_spread = models.FloatField(null=True, blank=True)
    fold_scores = StrictJSONField(default=list, blank=True)
    report = StrictJSONField(default=dict, blank=True)  # how the files were read
    holds = StrictJSONField(default=list, blank=True)  # what the files alone show, in every scope
    diagnostics = StrictJSONField(default=dict, blank=True)
    fit_seconds = models.FloatField(null=True, blank=True)
    predict_seconds = models.FloatField(null=True, blank=True)

    class Meta(Upload.Meta):
        indexes = [
            models.Index(fields=["name", "team"], name="submission_namesakes"),
            models.Index(fields=["name", "competition"], name="submission_grand_namesakes"),
        ]

    @cached_property
    def label(self) -> str:
        """What people read: see `label_of`. For a list, use `queries.labelled`."""
        return Submission.objects.values_list(label_of(), flat=True).get(pk=self.pk)

    def admission_to(self, scope: str) -> "Admission | None":
        return next((admission for admission in self.admissions.all() if admission.scope == scope), None)

    @cached_property
    def admission(self) -> "Admission | None":
        """To its own team's stack."""
        return self.admission_to(Scope.TEAM)

    @property
    def state(self) -> str:
        if self.withdrawn_at:
            return "withdrawn"
        if self.progress != Progress.DONE:
            return self.progress
        return "accepted" if self.admission and self.admission.admitted else "held"

    @property
    def open_problems(self) -> list[dict[str, Any]]:
        """Why it was rejected, or why it is kept out of its team's stack."""
        problems = self.admission.reasons if self.admission else self.problems
        return [{**problem, "choices": []} for problem in problems] if self.settled else problems

    @property
    def settled(self) -> bool:
        """Whether its files were read again, or split. A split that made nothing settles nothing."""
        return bool(self.replaced_by_id or (self.split_into and self.split_into.progress not in UNSUCCESSFUL))

    @property
    def waiting(self) -> str:
        """Why no worker has taken it up yet. Empty once one has."""
        if not self.pending:
            return ""
        if self.source != self.Source.PREDICTIONS:
            return self.training.waiting
        own = Q(kind="portion", subject_id=self.portion_id) if self.portion_id else Q(kind="score", subject_id=self.pk)
        return why_waiting(Job.objects.filter(own))

    @property
    def removable(self) -> bool:
        return self.progress in UNSUCCESSFUL

    @property
    def shown_state(self) -> str:
        """On a page, what someone stopped is neither rejected nor failed."""
        stopped = not self.withdrawn_at and any(problem["code"] == "cancelled" for problem in self.problems)
        return "cancelled" if stopped else self.state

    @property
    def lacks_test(self) -> bool:
        return bool(self.competition.facts["n_test"]) and not self.test_array


def label_of(relation: str = "", among: str = "team") -> Case:
    """A submission's name, with its id where another of its team has the same name: `lgbm #12`.

    `relation` leads to it from another model, as "submission__" does. `among` may also be "competition".
    """
    name, pk = f"{relation}name", f"{relation}pk"
    namesakes = Submission.objects.filter(name=OuterRef(name), **{among: OuterRef(f"{relation}{among}")})
    numbered = Concat(name, Value(" #"), pk, output_field=models.CharField())
    return Case(When(Exists(namesakes.exclude(pk=OuterRef(pk))), then=numbered), default=F(name))


class Admission(models.Model):
    """Whether a scored submission may enter one scope's stack."""

    class Decision(models.TextChoices):
        ADMIT = "admit"
        EXCLUDE = "exclude"

    submission = models.ForeignKey(Submission, models.CASCADE, related_name="admissions")
    scope = models.CharField(max_length=5, choices=Scope)
    findings = StrictJSONField(default=list, blank=True)  # the latest screen's
    # "cleared" or "held" where the public rows settled it. A team's refit may not look at them again.
    public_outcome = models.CharField(max_length=7, blank=True)
    duplicate_of = models.ForeignKey(Submission, models.SET_NULL, null=True, related_name="+")
    decision = models.CharField(max_length=7, choices=Decision, blank=True)  # outlives later screening
    decision_reason = models.CharField(max_length=500, blank=True)
    admitted = models.BooleanField(default=False)  # derived by settle(), and stored so that queries can use it

    class Meta:
        constraints = [models.UniqueConstraint(fields=["submission", "scope"], name="one_admission_per_scope")]

    @property
    def evidence(self) -> list[dict[str, Any]]:
        return [*self.submission.holds, *self.findings]

    @property
    def reasons(self) -> list[dict[str, Any]]:
        if self.decision == self.Decision.EXCLUDE:
            message = f"A reviewer excluded this submission. {self.decision_reason}".strip()
            return [{"code": "excluded", "message": message}, *self.evidence]
        return [] if self.admitted else self.evidence

    def settle(self) -> None:
        self.admitted = self.decision == self.Decision.ADMIT if self.decision else not self.evidence
        self.save()
