from django.urls import path

from foldstack_platform.teams.views import inviting, joining, team, teams

urlpatterns = [
    path("join/<slug:secret>/", joining.join, name="join"),
    path("c/<slug:slug>/join/", joining.join_competition, name="join_competition"),
    path("c/<slug:slug>/invitations/<int:invitation_id>/revoke/", inviting.revoke_invitation, name="revoke_invitation"),
    path("c/<slug:slug>/team/", team.team, name="team"),
    path("c/<slug:slug>/team/rename/", team.rename_team, name="rename_team"),
    path("c/<slug:slug>/team/owners/", team.make_owner, name="make_owner"),
    path("c/<slug:slug>/team/leave/", team.leave_team, name="leave_team"),
    path("c/<slug:slug>/merges/", team.offer_merge, name="offer_merge"),
    path("c/<slug:slug>/merges/<int:merge_id>/accept/", team.accept_merge, name="accept_merge"),
    path("c/<slug:slug>/merges/<int:merge_id>/decline/", team.decline_merge, name="decline_merge"),
    path("c/<slug:slug>/teams/", teams.teams, name="teams"),
    path("c/<slug:slug>/teams/<int:team_id>/disqualify/", teams.disqualify_team, name="disqualify_team"),
    path("c/<slug:slug>/teams/<int:team_id>/reinstate/", teams.reinstate_team, name="reinstate_team"),
    path("c/<slug:slug>/members/remove/", teams.remove_member, name="remove_member"),
    path("c/<slug:slug>/members/allow-back/", teams.allow_back, name="allow_back"),
]
