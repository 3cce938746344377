from collections.abc import Iterable
from functools import cached_property
from importlib.metadata import version

from django.conf import settings
from django.db import models

from foldstack_platform.competitions.models import Competition
from foldstack_platform.fields import StrictJSONField
from foldstack_platform.jobs.models import Processed, Progress
from foldstack_platform.submissions.models import Scope, Submission, label_of
from foldstack_platform.teams.models import Team

VERSION = version("foldstack")


class Effort(models.TextChoices):
    QUICK = "quick"
    FULL = "full"


class Stack(Processed):
    """One refit. Once published, its members, model and scores never change."""

    class Trigger(models.TextChoices):
        MANUAL = "manual"
        AUTOMATIC = "automatic"  # after a submission was accepted, withdrawn or reviewed
        NIGHTLY = "nightly"
        FINAL = "final"

    competition = models.ForeignKey(Competition, models.CASCADE, related_name="stacks")
    team = models.ForeignKey(Team, models.CASCADE, null=True, related_name="stacks")  # none: the grand stack
    number = models.PositiveIntegerField()
    effort = models.CharField(max_length=5, choices=Effort)
    trigger = models.CharField(max_length=10, choices=Trigger)
    requested_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    round = models.ForeignKey("leaderboards.Round", models.SET_NULL, null=True, related_name="stacks")
    options = StrictJSONField(default=dict)  # further arguments of the engine's fit_stack
    current = models.BooleanField(default=False)  # its scope's default download: see defaults.py

    inputs = models.CharField(max_length=64, blank=True)  # see repeats.fingerprint_inputs; blank until it has begun
    fitted_by = models.CharField(max_length=50, blank=True)  # the version of Foldstack; blank for the first release
    member_count = models.PositiveIntegerField(default=0)
    cv_score = models.FloatField(null=True)
    best_single_score = models.FloatField(null=True)
    fit_seconds = models.FloatField(null=True)
    summary = StrictJSONField(default=dict)  # the engine's, less the members
    diagnostics = StrictJSONField(default=dict)
    model_file = models.FileField(blank=True)
    # What is scored and handed in, which under a label metric is labels. An old quick stack has none: see arrays.py.
    oof_array = models.FileField(blank=True)
    test_array = models.FileField(blank=True)
    # Under a label metric, what those labels were decided from.
    oof_probabilities = models.FileField(blank=True)
    test_probabilities = models.FileField(blank=True)
    used_at = models.DateTimeField(null=True)  # when it was last asked for, or became the up-to-date default

    class Meta:
        ordering = ["-number"]
        constraints = [
            models.UniqueConstraint(fields=["team", "number"], name="stack_number_unique"),
            models.UniqueConstraint(
                fields=["competition", "number"], condition=models.Q(team=None), name="grand_stack_number_unique"
            ),
        ]

    @property
    def scope(self) -> str:
        return Scope.TEAM if self.team_id else Scope.GRAND

    @property
    def name(self) -> str:
        return f"Stack {self.number}" if self.team_id else f"Grand stack {self.number}"

    @property
    def is_custom(self) -> bool:
        """Fitted with learners or levels of someone's choosing, so no stand-in for the default refit."""
        return bool(self.options.keys() - {"budget"})

    @property
    def state(self) -> str:
        if self.pending:
            return self.progress
        return "published" if self.progress == Progress.DONE else "failed"

    @cached_property
    def names(self) -> dict[str, str]:
        """What each member is called today, by its key. A submission may have been renamed since the refit."""
        label = label_of("submission__", among="team" if self.team_id else "competition")
        return {key: name or key for key, name in self.members.values_list("key", label)}


class Repeat(models.Model):
    """A queued refit whose members turned out to be fitted already. Its id now leads to that stack."""

    id = models.BigIntegerField(primary_key=True)
    stack = models.ForeignKey(Stack, models.CASCADE, related_name="repeats")


class Upgrade(Processed):
    """Work on a competition's stored results that a migration leaves to a worker: see upgrading.py."""

    competition = models.ForeignKey(Competition, models.CASCADE, related_name="+")


class Member(models.Model):
    """A submission's part in one stack. It has no submission where the first release deleted that with an account."""

    stack = models.ForeignKey(Stack, models.CASCADE, related_name="members")
    submission = models.ForeignKey(Submission, models.SET_NULL, null=True, related_name="stack_places")
    key = models.CharField(max_length=250)  # its name in the fitted model and the summary
    weight = models.FloatField()
    share = models.FloatField()
    details = StrictJSONField(default=dict)  # the rest of the engine's row: loss_without, neighbour...

    class Meta:
        ordering = ["pk"]

    @property
    def name(self) -> str:
        return self.stack.names[self.key]

    @property
    def copy_of(self) -> str | None:
        return self.stack.names.get(self.details.get("copy_of"))

    @property
    def neighbour(self) -> str | None:
        return self.stack.names.get(self.details.get("neighbour"))


def member_keys(submissions: Iterable[Submission]) -> dict[str, Submission]:
    """Submissions under their own names; a name that is already taken gets the id added."""
    keyed: dict[str, Submission] = {}
    for submission in submissions:
        key = submission.name
        while key in keyed:
            key = f"{key} #{submission.pk}"
        keyed[key] = submission
    return keyed
