from datetime import datetime
from typing import Literal

from django.db.models import QuerySet
from ninja import Router, Schema, Status
from ninja.pagination import paginate
from pydantic import Field

from foldstack_platform.competitions.schemas import SeatOut
from foldstack_platform.rest.auth import ApiRequest
from foldstack_platform.rest.schemas import Id, Input, answers
from foldstack_platform.teams import invitations, membership, merging, moderation
from foldstack_platform.teams.access import get_competition
from foldstack_platform.teams.models import Invitation, Membership, MergeRequest, Team

router = Router()
NOTHING = answers(None, 204)


class PersonOut(Schema):
    username: str = Field(validation_alias="user.username")
    role: str


class TeamBrief(Schema):
    id: int
    name: str


class TeamOut(TeamBrief):
    house: bool = Field(description="The hosts' own team.")
    disqualified: bool
    members: list[PersonOut] = Field(validation_alias="roster")

    @staticmethod
    def resolve_disqualified(team: Team) -> bool:
        return bool(team.disqualified_reason)


class JoinedOut(SeatOut):
    competition: str = Field(validation_alias="competition.slug")


class InvitationOut(Schema):
    id: int
    kind: str
    expires_at: datetime
    uses_left: int


class NewInvitationOut(InvitationOut):
    secret: str
    url: str


class MergeOut(Schema):
    id: int
    source: TeamBrief
    target: TeamBrief


class TeamIn(Input):
    name: str = ""


class InviteIn(Input):
    kind: Literal["teammate", "participant", "host"] = "teammate"


class AcceptIn(Input):
    secret: str
    team_name: str = ""
    leave_team: bool = Field(False, description="Agree to leave the team that you are in now.")


class PersonIn(Input):
    username: str


class ReasonIn(Input):
    reason: str


class RemovalIn(PersonIn, ReasonIn):
    pass


class MergeIn(Input):
    target: Id


@router.get("/competitions/{slug}/teams", response=answers(list[TeamOut]))
@paginate
def list_teams(request: ApiRequest, slug: str) -> QuerySet[Team]:
    return membership.list_teams(actor=request.auth, competition=get_competition(request.auth, slug))


@router.post("/competitions/{slug}/teams", response=answers(JoinedOut, 201))
def join_competition(request: ApiRequest, slug: str, body: TeamIn) -> Status:
    """Start a team in a competition that is open to join, or return to the empty team that you left."""
    competition = get_competition(request.auth, slug)
    return Status(201, membership.join_competition(actor=request.auth, competition=competition, team_name=body.name))


@router.patch("/competitions/{slug}/team", response=answers(TeamBrief))
def rename_team(request: ApiRequest, slug: str, body: TeamIn) -> Team:
    return membership.rename_team(actor=request.auth, competition=get_competition(request.auth, slug), name=body.name)


@router.post("/competitions/{slug}/team/leave", response=NOTHING)
def leave_team(request: ApiRequest, slug: str) -> Status:
    membership.leave_team(actor=request.auth, competition=get_competition(request.auth, slug))
    return Status(204, None)


@router.post("/competitions/{slug}/team/owners", response=answers(PersonOut))
def make_owner(request: ApiRequest, slug: str, body: PersonIn) -> Membership:
    competition = get_competition(request.auth, slug)
    return membership.make_owner(actor=request.auth, competition=competition, username=body.username)


@router.get("/competitions/{slug}/invitations", response=answers(list[InvitationOut]))
@paginate
def list_invitations(request: ApiRequest, slug: str) -> QuerySet[Invitation]:
    return invitations.list_invitations(actor=request.auth, competition=get_competition(request.auth, slug))


@router.post("/competitions/{slug}/invitations", response=answers(NewInvitationOut, 201))
def invite(request: ApiRequest, slug: str, body: InviteIn) -> Status:
    """The link is in this answer alone."""
    competition = get_competition(request.auth, slug)
    invitation, secret = invitations.invite(actor=request.auth, competition=competition, kind=body.kind)
    url = invitations.link_for(request, secret)
    return Status(201, {**InvitationOut.from_orm(invitation).model_dump(), "secret": secret, "url": url})


@router.delete("/competitions/{slug}/invitations/{invitation_id}", response=NOTHING)
def revoke_invitation(request: ApiRequest, slug: str, invitation_id: Id) -> Status:
    competition = get_competition(request.auth, slug)
    invitations.revoke_invitation(actor=request.auth, competition=competition, invitation_id=invitation_id)
    return Status(204, None)


@router.post("/invitations/accept", response=answers(JoinedOut))
def accept_invitation(request: ApiRequest, body: AcceptIn) -> Membership:
    return invitations.accept_invitation(actor=request.auth, **body.model_dump())


@router.get("/competitions/{slug}/merges", response=answers(list[MergeOut]))
@paginate
def list_merges(request: ApiRequest, slug: str) -> QuerySet[MergeRequest]:
    return merging.list_merges(actor=request.auth, competition=get_competition(request.auth, slug))


@router.post("/competitions/{slug}/merges", response=answers(MergeOut, 201))
def offer_merge(request: ApiRequest, slug: str, body: MergeIn) -> Status:
    """Offer to merge your team into the target team."""
    competition = get_competition(request.auth, slug)
    return Status(201, merging.offer_merge(actor=request.auth, competition=competition, target_id=body.target))


@router.post("/competitions/{slug}/merges/{merge_id}/accept", response=answers(TeamBrief))
def accept_merge(request: ApiRequest, slug: str, merge_id: Id) -> Team:
    return merging.accept_merge(actor=request.auth, competition=get_competition(request.auth, slug), merge_id=merge_id)


@router.delete("/competitions/{slug}/merges/{merge_id}", response=NOTHING)
def decline_merge(request: ApiRequest, slug: str, merge_id: Id) -> Status:
    merging.decline_merge(actor=request.auth, competition=get_competition(request.auth, slug), merge_id=merge_id)
    return Status(204, None)


@router.post("/competitions/{slug}/members/remove", response=NOTHING)
def remove_member(request: ApiRequest, slug: str, body: RemovalIn) -> Status:
    competition = get_competition(request.auth, slug)
    moderation.remove_member(actor=request.auth, competition=competition, username=body.username, reason=body.reason)
    return Status(204, None)


@router.post("/competitions/{slug}/members/allow-back", response=NOTHING)
def allow_back(request: ApiRequest, slug: str, body: PersonIn) -> Status:
    moderation.allow_back(actor=request.auth, competition=get_competition(request.auth, slug), username=body.username)
    return Status(204, None)


@router.post("/competitions/{slug}/teams/{team_id}/disqualify", response=answers(TeamBrief))
def disqualify_team(request: ApiRequest, slug: str, team_id: Id, body: ReasonIn) -> Team:
    competition = get_competition(request.auth, slug)
    return moderation.disqualify_team(actor=request.auth, competition=competition, team_id=team_id, reason=body.reason)


@router.post("/competitions/{slug}/teams/{team_id}/reinstate", response=answers(TeamBrief))
def reinstate_team(request: ApiRequest, slug: str, team_id: Id) -> Team:
    competition = get_competition(request.auth, slug)
    return moderation.reinstate_team(actor=request.auth, competition=competition, team_id=team_id)
