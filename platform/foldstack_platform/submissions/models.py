from functools import cached_property
from typing import Any

from django.conf import settings
from django.core.validators import MaxLengthValidator, URLValidator
from django.db import models

from foldstack_platform.competitions.models import Competition
from foldstack_platform.fields import StrictJSONField
from foldstack_platform.jobs.models import Processed, Progress
from foldstack_platform.teams.models import Team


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
                condition=~models.Q(idempotency_key=""),
                name="%(class)s_sent_once",
            )
        ]


class Landing(models.Model):
    """An upload that beat the deadline and is still being stored. The close waits for it."""

    competition = models.ForeignKey(Competition, models.CASCADE, related_name="landings")
    expires_at = models.DateTimeField()  # in case the web server dies meanwhile


class Batch(Upload):
    """Many models in one upload. Each becomes a submission with its own verdict."""

    competition = models.ForeignKey(Competition, models.CASCADE, related_name="batches")
    team = models.ForeignKey(Team, models.CASCADE, related_name="batches")
    author = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="batches")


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
    source = models.CharField(max_length=12, choices=Source, default=Source.PREDICTIONS)
    name = models.CharField(max_length=200)
    notes = models.TextField(blank=True, validators=[MaxLengthValidator(20_000)])
    code_url = models.CharField(max_length=500, blank=True, validators=[URLValidator(["http", "https"])])
    parents = models.ManyToManyField("self", symmetrical=False, blank=True, related_name="children")
    withdrawn_at = models.DateTimeField(null=True, blank=True)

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
        return self.admission.reasons if self.admission else self.problems

    @property
    def lacks_test(self) -> bool:
        return bool(self.competition.facts["n_test"]) and not self.test_array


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
