import secrets
from datetime import datetime, time
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import MaxLengthValidator, MaxValueValidator, MinValueValidator
from django.db import models
from django.utils import timezone

from foldstack_platform.fields import StrictJSONField
from foldstack_platform.jobs.models import Processed, Progress
from foldstack_platform.times import local_time
from foldstack_stacking.metrics import Metric, get_metric
from foldstack_stacking.truth import TASKS

time_zones = cache(available_timezones)
COUNT = [MinValueValidator(1), MaxValueValidator(100_000)]
PROSE = [MaxLengthValidator(100_000)]
DATES = ("starts_at", "ends_at", "merge_deadline")


def validate_time_zone(name: str) -> None:
    if name not in time_zones():
        raise ValidationError("This is not a time zone. Use a name such as UTC or Europe/Berlin.")


def new_seed() -> int:
    return secrets.randbits(62)


class Competition(Processed):
    class Mode(models.TextChoices):
        WORKSPACE = "workspace"
        HOSTED = "hosted"

    slug = models.SlugField(max_length=60, unique=True)
    mode = models.CharField(max_length=10, choices=Mode, default=Mode.WORKSPACE)
    task = models.CharField(max_length=12, choices=[(task, task) for task in TASKS])
    metric = models.CharField(max_length=40)
    setup = StrictJSONField(default=dict)  # the arguments of foldstack_submissions.dataset.Setup
    secret_seed = models.BigIntegerField(default=new_seed)  # splits public from private rows; shuffles the test rows

    # What the host may change.
    title = models.CharField(max_length=200)
    description = models.TextField(blank=True, validators=PROSE)
    rules = models.TextField(blank=True, validators=PROSE)
    nightly_at = models.TimeField(default=time(2))
    time_zone = models.CharField(max_length=64, default="UTC", validators=[validate_time_zone])
    starts_at = models.DateTimeField(null=True, blank=True)
    ends_at = models.DateTimeField(null=True, blank=True)
    merge_deadline = models.DateTimeField(null=True, blank=True)
    dates_with_offset = StrictJSONField(default=list, blank=True)  # those of DATES that a new zone does not move
    open_to_join = models.BooleanField(default=False)
    public_leaderboard = models.BooleanField(default=False)
    allow_code = models.BooleanField(default=True)
    grand_stack_released = models.BooleanField(default=False)
    max_team_size = models.PositiveIntegerField(default=5, validators=COUNT)
    daily_quota = models.PositiveIntegerField(default=20, validators=COUNT)
    daily_failed_attempts = models.PositiveIntegerField(default=100, validators=COUNT)
    final_entries = models.PositiveIntegerField(default=2, validators=COUNT)

    # Fixed once ready.
    facts = StrictJSONField(default=dict, blank=True)  # sizes, columns, classes and folds; nothing hidden
    notes = StrictJSONField(default=list, blank=True)  # what the host was told about the files
    layout_file = models.FileField(blank=True)
    train_csv = models.FileField(blank=True)
    test_csv = models.FileField(blank=True)
    features_file = models.FileField(blank=True)
    test_features_file = models.FileField(blank=True)
    public_labels = models.FileField(blank=True)
    private_labels = models.FileField(blank=True)

    closed_at = models.DateTimeField(null=True, blank=True)
    # The host who ended it by hand, if one did.
    closed_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, blank=True, related_name="+")

    class Meta:
        ordering = ["-pk"]

    def clean(self) -> None:
        if self.nightly_at and self.nightly_at.tzinfo:
            raise ValidationError({"nightly_at": "Leave the offset out, and set time_zone instead."})
        for name in DATES:
            if (moment := getattr(self, name)) and not 2000 <= moment.year < 3000:
                raise ValidationError({name: "Give a date from the year 2000 to 2999."})
        if self.starts_at and self.ends_at and self.ends_at <= self.starts_at:
            raise ValidationError({"ends_at": "The end must come after the start."})
        if not self.hosted and (self.open_to_join or self.public_leaderboard):
            raise ValidationError("A workspace is private to its team. Only a hosted competition can be opened.")

    @property
    def state(self) -> str:
        if self.pending:
            return "preparing"
        return "ready" if self.progress == Progress.DONE else "rejected"

    @property
    def phase(self) -> str:
        return self.phase_at(timezone.now())

    def phase_at(self, moment: datetime) -> str:
        if self.closed_at:
            return "closed"
        if self.ends_at and moment > self.ends_at:
            return "closing"
        return "upcoming" if self.starts_at and moment < self.starts_at else "open"

    @property
    def accepts_changes(self) -> bool:
        return self.phase in ("upcoming", "open")

    @property
    def hosted(self) -> bool:
        return self.mode == self.Mode.HOSTED

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.time_zone)

    def local_time(self, moment: datetime | None) -> str:
        """A moment in words, in the competition's zone."""
        return local_time(moment, self.zone) if moment else "not set"

    @property
    def scorer(self) -> Metric:
        return get_metric(self.metric)

    def loss(self, score: float) -> float:
        """A score turned so that lower is better, for sorting."""
        return -score if self.scorer.greater_is_better else score


def lock_competition(pk: int) -> Competition | None:
    """The first step of every transaction that changes a competition's teams, submissions or stacks.

    One lock, always taken first, keeps quotas, merges and the close right and cannot deadlock.
    """
    return Competition.objects.select_for_update(no_key=True).filter(pk=pk).first()


class OriginalFile(models.Model):
    """One of the host's files, byte for byte."""

    competition = models.ForeignKey(Competition, models.CASCADE, related_name="originals")
    role = models.CharField(max_length=10)  # train, test, solution, folds or sample
    name = models.CharField(max_length=255)
    file = models.FileField()


class ReferenceModel(models.Model):
    """Predictions of a model that the server trained itself, for the screen to judge against."""

    competition = models.ForeignKey(Competition, models.CASCADE, related_name="references")
    name = models.CharField(max_length=100)
    oof_array = models.FileField()
    test_array = models.FileField(blank=True)

    class Meta:
        ordering = ["pk"]


class ReferenceTraining(Processed):
    """The training of a competition's reference models, which follows once it is ready."""

    competition = models.OneToOneField(Competition, models.CASCADE, related_name="reference_training")


class AuditEvent(models.Model):
    competition = models.ForeignKey(Competition, models.CASCADE, related_name="events")
    actor = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    action = models.CharField(max_length=40)
    subject = models.CharField(max_length=60, blank=True, db_index=True)
    detail = models.TextField(blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-pk"]
