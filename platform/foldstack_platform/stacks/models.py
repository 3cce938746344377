from collections.abc import Iterable

from django.conf import settings
from django.db import models

from foldstack_platform.competitions.models import Competition
from foldstack_platform.fields import StrictJSONField
from foldstack_platform.jobs.models import Processed, Progress
from foldstack_platform.submissions.models import Scope, Submission
from foldstack_platform.teams.models import Team


class Effort(models.TextChoices):
    QUICK = "quick"
    FULL = "full"


class Stack(Processed):
    """One refit. Once published, only `current` ever changes."""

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
    current = models.BooleanField(default=False)  # its scope's default download

    inputs = models.CharField(max_length=64, blank=True)  # see requests.fingerprint_inputs
    cv_score = models.FloatField(null=True)
    best_single_score = models.FloatField(null=True)
    fit_seconds = models.FloatField(null=True)
    summary = StrictJSONField(default=dict)  # the engine's, less the members
    diagnostics = StrictJSONField(default=dict)
    model_file = models.FileField(blank=True)
    oof_array = models.FileField(blank=True)
    test_array = models.FileField(blank=True)
    oof_csv = models.FileField(blank=True)
    submission_csv = models.FileField(blank=True)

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


class Member(models.Model):
    """A submission's part in one stack. It stays when the submission is deleted with its author's account."""

    stack = models.ForeignKey(Stack, models.CASCADE, related_name="members")
    submission = models.ForeignKey(Submission, models.SET_NULL, null=True, related_name="stack_places")
    key = models.CharField(max_length=250)  # its name in the fitted model and the summary
    weight = models.FloatField()
    share = models.FloatField()
    details = StrictJSONField(default=dict)  # the rest of the engine's row: loss_without, neighbour...

    class Meta:
        ordering = ["pk"]


def member_keys(submissions: Iterable[Submission]) -> dict[str, Submission]:
    """Submissions under their own names; a name that is already taken gets the id added."""
    keyed: dict[str, Submission] = {}
    for submission in submissions:
        key = submission.name
        while key in keyed:
            key = f"{key} #{submission.pk}"
        keyed[key] = submission
    return keyed
