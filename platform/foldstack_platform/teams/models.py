from django.conf import settings
from django.db import models
from django.db.models.functions import Lower

from foldstack_platform.competitions.models import Competition


class Role(models.TextChoices):
    HOST = "host"
    OWNER = "owner"
    MEMBER = "member"


class Team(models.Model):
    competition = models.ForeignKey(Competition, models.CASCADE, related_name="teams")
    name = models.CharField(max_length=160)
    # The hosts' own team: a workspace's only one, and the source of a hosted competition's benchmarks.
    house = models.BooleanField(default=False)
    disqualified_reason = models.CharField(max_length=500, blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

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
    """What remains of a charged submission that went with its author's account: deleting one refunds nothing."""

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
