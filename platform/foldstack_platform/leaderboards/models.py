from typing import Any

from django.db import models
from django.utils import timezone

from foldstack_platform.competitions.models import Competition
from foldstack_platform.fields import StrictJSONField
from foldstack_platform.jobs.models import Processed
from foldstack_platform.stacks.models import Stack
from foldstack_platform.submissions.models import Submission
from foldstack_platform.teams.models import Team


class Entry(Processed):
    """A submission or a stack, scored on hidden rows."""

    competition = models.ForeignKey(Competition, models.CASCADE, related_name="entries")
    team = models.ForeignKey(Team, models.CASCADE, null=True, related_name="entries")  # none: the grand stack
    submission = models.OneToOneField(Submission, models.CASCADE, null=True, related_name="entry")
    stack = models.OneToOneField(Stack, models.CASCADE, null=True, related_name="entry")
    charged = models.BooleanField(default=False)  # a stack entered for a unit of quota
    final = models.BooleanField(default=False)  # picked by its team
    public_score = models.FloatField(null=True)
    # Computed by the close and not before, so that until then there is nothing to leak.
    private_score = models.FloatField(null=True)

    class Meta:
        ordering = ["created_at", "pk"]
        constraints = [
            models.CheckConstraint(
                condition=models.Q(submission=None) ^ models.Q(stack=None), name="entry_is_submission_or_stack"
            )
        ]

    @property
    def subject(self) -> Submission | Stack:
        subject = self.submission or self.stack
        assert subject is not None
        return subject

    @property
    def label(self) -> str:
        return self.submission.label if self.submission else self.subject.name


class Round(Processed):
    """One night's run, or the close: refit every scope, then publish a leaderboard that is kept."""

    competition = models.ForeignKey(Competition, models.CASCADE, related_name="rounds")
    date = models.DateField()
    final = models.BooleanField(default=False)
    planned = models.BooleanField(default=False)  # its refits have been queued

    class Meta:
        ordering = ["-pk"]
        constraints = [
            models.UniqueConstraint(fields=["competition"], condition=models.Q(final=True), name="one_close"),
        ]


class Leaderboard(models.Model):
    """A published snapshot, whole in one row, so that nobody ever sees half of one."""

    class Kind(models.TextChoices):
        LIVE = "live"  # replaced by the next one
        NIGHTLY = "nightly"
        PUBLIC = "public"  # the last live one, kept at the close
        FINAL = "final"

    competition = models.ForeignKey(Competition, models.CASCADE, related_name="leaderboards")
    kind = models.CharField(max_length=7, choices=Kind)
    published_at = models.DateTimeField(auto_now_add=True)
    rows = StrictJSONField(default=list)
    benchmarks = StrictJSONField(default=list)  # shown, never ranked
    changes = StrictJSONField(default=dict)  # since the previous nightly one
    contributions = StrictJSONField(default=list)  # at the close: what each team adds to the grand stack
    # The `rows` and `contributions` of teams disqualified since the close, kept for their reinstatement.
    set_aside = StrictJSONField(default=dict)
    revised_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["-pk"]

    def changes_among(self, rows: list[dict[str, Any]]) -> dict[str, Any]:
        """This night's changes, for a later leaderboard: "who moved" leaves out whoever its `rows` no longer rank."""
        ranked = {row["id"] for row in rows}
        gone = {row["name"] for row in self.rows if row["id"] not in ranked}
        return {**self.changes, "moved": [row for row in self.changes.get("moved", ()) if row["name"] not in gone]}

    def revise(self, **contents: object) -> None:
        """Edit it in place, after a sanction or the deletion of an account. Call it under the competition's lock."""
        changes = {name: value for name, value in contents.items() if getattr(self, name) != value}
        if changes:
            for name, value in changes.items():
                setattr(self, name, value)
            self.revised_at = timezone.now()
            self.save(update_fields=[*changes, "revised_at"])
