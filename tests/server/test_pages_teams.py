from foldstack_platform.accounts.models import User
from foldstack_platform.teams.models import Invitation, MergeRequest, Team
from tests.support.pages import link_in, press, read, text_of

NEWCOMER = {"username": "newcomer", "password1": "folds-and-stacks-7", "password2": "folds-and-stacks-7"}


def invite(person, page, kind):
    return link_in(press(person, f"/c/toy/{page}/", {"kind": kind}))


def test_a_newcomer_gets_an_account_and_a_seat_or_neither(cast, client):
    link = invite(cast.host, "teams", "participant")
    for fault, said in (({"team_name": "blue"}, "already a team named"), ({"username": "RIVAL"}, "already a user")):
        response = client.post(link, NEWCOMER | fault)
        assert response.status_code == 422 and said in text_of(response)
    assert not User.objects.filter(username="newcomer").exists()
    assert "Your team: Green" in text_of(client.post(link, NEWCOMER | {"team_name": "Green"}, follow=True))


def test_opening_a_link_joins_nobody_until_they_confirm(cast):
    link = invite(cast.owner, "team", "teammate")
    assert link not in read(cast.owner, "/c/toy/team/")
    assert "to the team Blue" in read(cast.outsider, link)
    assert cast.outsider.browser.get("/c/toy/").status_code == 404
    assert "Your team: Blue" in press(cast.outsider, link)


def test_a_revoked_link_says_so(cast, client):
    link = invite(cast.host, "teams", "host")
    press(cast.host, f"/c/toy/invitations/{Invitation.objects.get(kind='host').pk}/revoke/")
    response = client.post(link, NEWCOMER)
    assert response.status_code == 404 and "Ask for a new link" in text_of(response)
    assert not User.objects.filter(username="newcomer").exists()


def test_an_open_competition_shows_its_data_only_after_joining(cast):
    cast.host.call("PATCH", "/competitions/toy", {"open_to_join": True})
    assert "Open to join" in read(cast.outsider, "/")
    assert "train.csv" not in read(cast.outsider, "/c/toy/")
    page = press(cast.outsider, "/c/toy/join/", {"team_name": "Green"})
    assert "Your team: Green" in page and "train.csv" in page


def test_only_an_owner_renames_the_team(cast):
    assert "Only your team's owner" in press(cast.teammate, "/c/toy/team/rename/", {"name": "Navy"})
    press(cast.owner, "/c/toy/team/owners/", {"username": "teammate"})
    press(cast.teammate, "/c/toy/team/rename/", {"name": "<b>Navy</b>"})
    assert "Your team: <b>Navy</b>" in read(cast.owner, "/c/toy/team/")
    assert "You have left" in press(cast.owner, "/c/toy/team/leave/")
    assert cast.owner.browser.get("/c/toy/").status_code == 404


def test_a_merge_is_offered_on_one_page_and_accepted_on_the_other(cast):
    offer = {"target": Team.objects.get(name="Blue").pk}
    press(cast.rival, "/c/toy/merges/", offer)
    assert "called off" in press(cast.owner, f"/c/toy/merges/{MergeRequest.objects.get().pk}/decline/")
    assert "You have offered to join Blue" in press(cast.rival, "/c/toy/merges/", offer)
    assert "Red offers to join your team" in read(cast.owner, "/c/toy/team/")
    assert "3 of at most 5" in press(cast.owner, f"/c/toy/merges/{MergeRequest.objects.get().pk}/accept/")


def test_sanctions_need_a_reason_that_rivals_do_not_see_and_can_be_undone(cast):
    red = f"/c/toy/teams/{Team.objects.get(name='Red').pk}"
    assert "reason: This field is required" in press(cast.host, f"{red}/disqualify/", {"reason": " "})
    press(cast.host, f"{red}/disqualify/", {"reason": "Shared labels"})
    press(cast.host, "/c/toy/members/remove/", {"username": "teammate", "reason": "Two accounts"})
    assert "disqualified: Shared labels" in read(cast.rival, "/c/toy/")
    page = read(cast.owner, "/c/toy/teams/")
    assert "Disqualified" in page and "Shared labels" not in page and "Two accounts" not in page

    press(cast.host, f"{red}/reinstate/")
    press(cast.host, "/c/toy/members/allow-back/", {"username": "teammate"})
    assert "disqualified" not in read(cast.rival, "/c/toy/")
    assert "Your team: Blue" in read(cast.teammate, "/c/toy/")
    assert "Member removed teammate: Two accounts" in read(cast.host, "/c/toy/audit/")


def test_teams_are_found_by_a_members_name(cast):
    page = read(cast.host, "/c/toy/teams/?q=TEAMMATE")
    assert "Blue" in page and "Red" not in page
