from django.conf import settings
from django.db import models
from django.db.models.functions import Lower

from foldstack_platform.competitions.models import Competition
from foldstack_platform.jobs.models import UNSUCCESSFUL, Progress


class Role(models.TextChoices):
    HOST = "host"
    OWNER = "owner"
    MEMBER = "member"


class TeamQuerySet(models.QuerySet["Team"]):
    def _has_members(self) -> models.Exists:
        return models.Exists(Membership.objects.filter(team=models.OuterRef("pk"), left_at=None))

    def with_members(self) -> "TeamQuerySet":
        return self.filter(self._has_members())

    def empty(self) -> "TeamQuerySet":
        return self.filter(~self._has_members())

    def with_record(self) -> "TeamQuerySet":
        """Teams that have submitted or were disqualified. They outlive their members, who can join no other."""
        counted = [progress for progress in Progress if progress not in UNSUCCESSFUL]
        teams = self.model.objects.filter(pk=models.OuterRef("pk"))
        return self.filter(
            models.Exists(teams.filter(submissions__progress__in=counted))
            | models.Exists(teams.filter(spent_units__isnull=False))
            | ~models.Q(disqualified_reason="")
        )

    def not_disbanded(self) -> "TeamQuerySet":
        return self.with_members() | self.with_record()


class Team(models.Model):
    competition = models.ForeignKey(Competition, models.CASCADE, related_name="teams")
    name = models.CharField(max_length=160)
    # The hosts' own team: a workspace's only one, and the source of a hosted competition's benchmarks.
    house = models.BooleanField(default=False)
    disqualified_reason = models.CharField(max_length=500, blank=True)
    # Kept so that a team named after its founder loses that name with their account, wherever they are by then.
    founder = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, blank=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    objects = TeamQuerySet.as_manager()

    class Meta:
        ordering = ["pk"]
        constraints = [models.UniqueConstraint("competition", Lower("name"), name="team_name_unique")]

    @property
    def members(self) -> "models.QuerySet[Membership]":
        return self.memberships.filter(left_at=None)


class Membership(models.Model):
    """A person's one seat in a competition. It outlives their leaving, so that they cannot start afresh."""

    competition = models.ForeignKey(Competition, models.CASCADE, related_name="memberships")
    team = models.ForeignKey(Team, models.CASCADE, related_name="memberships")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="memberships")
    role = models.CharField(max_length=10, choices=Role)
    joined_at = models.DateTimeField(auto_now_add=True)
    left_at = models.DateTimeField(null=True, blank=True)
    removed_reason = models.CharField(max_length=500, blank=True)
    # The last removal that a host undid, to tell the person why they were out.
    allowed_back_at = models.DateTimeField(null=True, blank=True)
    past_removal_reason = models.CharField(max_length=500, blank=True)
    # The removed owner in whose place this person became one. Undoing the removal undoes that too.
    stands_in_for = models.ForeignKey("self", models.SET_NULL, null=True, blank=True, related_name="stand_ins")

    class Meta:
        ordering = ["pk"]
        constraints = [models.UniqueConstraint(fields=["competition", "user"], name="one_team_per_person")]

    @property
    def is_host(self) -> bool:
        return self.role == Role.HOST

    @property
    def is_owner(self) -> bool:
        """Hosts own the house team."""
        return self.role in (Role.HOST, Role.OWNER)


class SpentUnit(models.Model):
    """The charge for a submission that version 0.1 deleted with its author's account. No new ones are made."""

    team = models.ForeignKey(Team, models.CASCADE, related_name="spent_units")
    created_at = models.DateTimeField()


class Invitation(models.Model):
    class Kind(models.TextChoices):
        TEAMMATE = "teammate"  # joins the inviter's team
        PARTICIPANT = "participant"  # starts a team of their own
        HOST = "host"

    competition = models.ForeignKey(Competition, models.CASCADE, related_name="invitations")
    team = models.ForeignKey(Team, models.CASCADE, related_name="invitations")  # the inviter's
    kind = models.CharField(max_length=12, choices=Kind)
    digest = models.CharField(max_length=64, unique=True)
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)
    expires_at = models.DateTimeField()
    uses_left = models.PositiveIntegerField()

    class Meta:
        ordering = ["-pk"]


class MergeRequest(models.Model):
    """One owner's offer to join another team, which that team's owner may accept."""

    source = models.ForeignKey(Team, models.CASCADE, related_name="merges_offered")
    target = models.ForeignKey(Team, models.CASCADE, related_name="merges_received")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["pk"]
        constraints = [models.UniqueConstraint(fields=["source", "target"], name="one_offer_per_pair")]
