"""Leaving, removal, merges and links: nothing is lost without a word, and there is a way back."""

import pytest

from foldstack_platform.accounts.users import delete_account
from tests.server.test_pages_teams import invite
from tests.server.test_teams import TOY, link, team_id
from tests.support.hosted import close
from tests.support.pages import press, read, text_of


def remove(host, username):
    host.call("POST", f"{TOY}/members/remove", {"username": username, "reason": "Two accounts"})


def merge(source, target):
    offer = source.call("POST", f"{TOY}/merges", {"target": team_id(target)})
    target.call("POST", f"{TOY}/merges/{offer['id']}/accept")


@pytest.mark.parametrize("name", ["owner", "teammate", "rival"])
def test_removed_person_is_told_why_and_comes_back_to_the_team_as_it_was(cast, name):
    person, teams = getattr(cast, name), cast.host.get(f"{TOY}/teams")
    cast.host.call("PATCH", TOY, {"open_to_join": True})
    remove(cast.host, name)
    for page in ("/", "/c/toy/", "/c/toy/leaderboard/", "/c/toy/upload/"):
        assert "Two accounts" in text_of(person.browser.get(page))
    assert "Open to join" not in read(person, "/")
    assert person.refused("POST", f"{TOY}/teams", {"name": "Again"}) == (403, "removed")

    assert f"{name} is back in" in press(cast.host, "/c/toy/members/allow-back/", {"username": name})
    assert cast.host.get(f"{TOY}/teams") == teams
    assert "The reason for your removal was “Two accounts”" in read(person, "/c/toy/")
    assert [notice["code"] for notice in person.get(TOY)["notices"]] == ["allowed_back"]


def test_allowing_back_does_not_overfill_a_team(cast):
    cast.host.call("PATCH", TOY, {"max_team_size": 2})
    remove(cast.host, "teammate")
    cast.owner.invite(cast.outsider)
    assert cast.host.refused("POST", f"{TOY}/members/allow-back", {"username": "teammate"}) == (409, "team_full")


def test_last_person_to_leave_returns_by_any_door_with_the_quota_that_they_left(cast, toy):
    cast.rival.submit(toy.model(1))
    seat = cast.rival.get(TOY)["you"]
    doors = (
        lambda: cast.host.invite(cast.rival, "participant", team_name="Fresh"),
        lambda: cast.rival.call("POST", f"{TOY}/teams", {}),
        lambda: (close(cast.host), press(cast.rival, "/c/toy/join/")),
    )
    for door in doors:
        cast.rival.call("POST", f"{TOY}/team/leave")
        assert "toy" in read(cast.rival, "/") and "Return to Red" in read(cast.rival, "/c/toy/")
        assert cast.rival.refused("GET", f"{TOY}/train.csv") == (403, "not_a_member")
        door()
        assert (cast.rival.get(TOY)["you"], cast.rival.get(TOY)["quota"]["remaining"]) == (seat, 19)


def test_merge_keeps_owners_and_picks_and_says_when_there_are_too_many(cast, toy):
    cast.host.call("PATCH", TOY, {"final_entries": 1})
    for seed, (person, noise) in enumerate([(cast.owner, 2), (cast.rival, 1)]):
        person.submit(toy.model(seed, noise))
        person.call("PUT", f"{TOY}/entries/final", {"entries": [person.get(f"{TOY}/entries")["items"][0]["id"]]})
    cast.owner.submit(toy.model(5, noise=0.1))
    merge(cast.rival, cast.owner)
    assert cast.rival.get(TOY)["you"]["role"] == "owner"
    entries = cast.rival.get(f"{TOY}/entries")["items"]
    assert [(entry["final"], entry["counts"]) for entry in entries] == [(True, False), (True, True), (False, False)]
    for page in ("/c/toy/", "/c/toy/entries/"):
        assert "2 final entries picked, and the limit is 1" in read(cast.owner, page)


def test_link_asks_before_it_takes_someone_out_of_their_team(cast, toy):
    path, blue = invite(cast.rival, "team", "teammate"), team_id(cast.owner)
    warning = "Joining Red takes you out of your team Blue, and a teammate becomes its owner"
    assert warning in read(cast.owner, path) and warning in press(cast.owner, path)
    assert cast.owner.refused("POST", "/invitations/accept", link(cast.host, "host")) == (409, "would_leave_team")
    assert team_id(cast.owner) == blue
    assert "Your team: Red" in press(cast.owner, path, {"leave_team": "yes"})

    cast.teammate.submit(toy.model(1))
    assert "Ask the owners to merge" in text_of(cast.teammate.browser.get(path))


def test_disbanded_team_is_neither_counted_nor_offered_nor_left_with_offers(cast):
    red = team_id(cast.rival)
    cast.owner.call("POST", f"{TOY}/merges", {"target": red})
    cast.rival.call("POST", f"{TOY}/team/leave")
    cast.host.invite(cast.outsider, "participant", team_name="Green")
    cast.outsider.call("POST", "/invitations/accept", {**link(cast.owner), "leave_team": True})
    assert cast.host.browser.get("/c/toy/").context["team_count"] == 1 and "1 team " in read(cast.host, "/c/toy/teams/")
    page = read(cast.owner, "/c/toy/team/")
    assert "There is no other team" in page and "Red" not in page
    assert cast.owner.refused("POST", f"{TOY}/merges", {"target": red})[0] == 404


@pytest.mark.parametrize("how", ["leaves", "is removed", "deletes their account"])
def test_class_link_outlives_the_co_host_who_made_it_and_a_host_link_does_not(cast, person, how):
    cast.host.invite(cohost := person("cohost"), "host")
    for_class, for_host = invite(cohost, "teams", "participant"), link(cohost, "host")
    if how == "leaves":
        cohost.call("POST", f"{TOY}/team/leave")
    elif how == "is removed":
        remove(cast.host, "cohost")
    else:
        delete_account(actor=cohost.user)
    assert cast.outsider.refused("POST", "/invitations/accept", for_host) == (404, "invitation_expired")
    assert "You are invited to compete" in read(cast.outsider, for_class)
    assert "Your team: outsider" in press(cast.outsider, for_class)


def test_merge_offer_shows_on_both_overviews(cast):
    cast.rival.call("POST", f"{TOY}/merges", {"target": team_id(cast.owner)})
    assert "Red offers to join your team. You can accept" in read(cast.owner, "/c/toy/")
    assert "Your team has offered to join Blue" in read(cast.rival, "/c/toy/")
    assert [notice["code"] for notice in cast.teammate.get(TOY)["notices"]] == ["merge_offer"]
