from collections.abc import Iterable

from django.apps import apps
from django.db import models
from django.utils import timezone

from foldstack_platform.fields import StrictJSONField
from foldstack_platform.jobs.kinds import KINDS
from foldstack_stacking.problems import Problem


class Progress(models.TextChoices):
    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
    REJECTED = "rejected"  # the input's fault
    FAILED = "failed"  # ours


PENDING = (Progress.QUEUED, Progress.RUNNING)
UNSUCCESSFUL = (Progress.REJECTED, Progress.FAILED)


class Processed(models.Model):
    """Something that a job works on, and how far that got."""

    progress = models.CharField(max_length=10, choices=Progress, default=Progress.QUEUED)
    problems = StrictJSONField(default=list, blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        abstract = True

    @property
    def pending(self) -> bool:
        return self.progress in PENDING

    def finish(self, progress: Progress = Progress.DONE, problems: Iterable[Problem] = (), **results: object) -> None:
        """Record the outcome, writing only what is named: people may have edited the row meanwhile."""
        results |= {
            "progress": progress,
            "problems": [problem.as_dict() for problem in problems],
            "finished_at": timezone.now(),
        }
        for name, value in results.items():
            setattr(self, name, value)
        self.save(update_fields=list(results))

    def reopen(self) -> None:
        """Undo a failure, so that a new job can work on this."""
        self.progress, self.problems, self.finished_at = Progress.QUEUED, [], None
        self.save(update_fields=["progress", "problems", "finished_at"])


class Job(models.Model):
    class State(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        DONE = "done"
        FAILED = "failed"
        CANCELLED = "cancelled"

    class Priority(models.IntegerChoices):
        AWAITED = 0  # someone is watching, and it takes seconds
        NORMAL = 1
        BACKGROUND = 2

    kind = models.CharField(max_length=20)
    queue = models.CharField(max_length=10)
    subject_id = models.BigIntegerField()
    competition = models.ForeignKey("competitions.Competition", models.CASCADE, related_name="jobs")
    team = models.ForeignKey("teams.Team", models.SET_NULL, null=True, related_name="+")
    state = models.CharField(max_length=10, choices=State, default=State.QUEUED)
    priority = models.SmallIntegerField(choices=Priority, default=Priority.NORMAL)
    turn = models.BigIntegerField(default=0)
    run_after = models.DateTimeField(default=timezone.now)
    attempts = models.PositiveSmallIntegerField(default=0)
    lease = models.UUIDField(null=True)
    lease_expires_at = models.DateTimeField(null=True)
    worker = models.CharField(max_length=200, blank=True)
    error = models.TextField(blank=True)
    created_at = models.DateTimeField(auto_now_add=True)
    started_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [
            models.Index(fields=["state", "queue", "priority", "turn"]),
            models.Index(fields=["kind", "subject_id"]),
        ]

    @property
    def subjects(self) -> models.QuerySet:
        """The row that this job works on; empty if it has been deleted."""
        return apps.get_model(KINDS[self.kind].subject).objects.filter(pk=self.subject_id)
