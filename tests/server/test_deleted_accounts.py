"""A team's work outlives a person's account, without their name."""

from importlib import import_module

from django.apps import apps
from django.core import serializers

from foldstack_platform.accounts.users import add_user, delete_account
from foldstack_platform.teams.models import Team
from tests.server.test_returning import merge, remove
from tests.server.test_teams import TOY, link
from tests.support.hosted import close, run_night
from tests.support.people import run_jobs


def whole_database():
    return "".join(serializers.serialize("json", model.objects.all()) for model in apps.get_models()).lower()


def test_team_keeps_its_entry_its_pick_and_its_stack(cast, toy):
    cast.owner.submit(toy.model(1, noise=2))
    theirs = cast.teammate.submit(toy.model(2, noise=0.2), "best")
    cast.owner.call("PUT", f"{TOY}/entries/final", {"entries": [cast.owner.get(f"{TOY}/entries")["items"][1]["id"]]})
    run_jobs()
    paths = (f"{TOY}/entries", f"{TOY}/leaderboard", f"{TOY}/stacks")
    before = [cast.owner.get(path) for path in paths]
    delete_account(actor=cast.teammate.user)
    run_jobs()
    assert [cast.owner.get(path) for path in paths] == before
    assert cast.owner.get(f"/submissions/{theirs['id']}")["author"].startswith("(deleted account")
    assert cast.owner.call("POST", f"/submissions/{theirs['id']}/withdraw")["state"] == "withdrawn"


def test_account_can_no_longer_be_used_and_its_name_is_free(cast):
    delete_account(actor=cast.teammate.user)
    assert cast.teammate.refused("GET", "/me")[0] == 401
    assert cast.teammate.browser.get("/").status_code == 302
    assert not add_user(username="teammate")[0].memberships.exists()


def test_name_and_address_are_left_nowhere_in_a_workspace(host, person, toy):
    host.create(toy)
    host.invite(leaver := person("Zelda.K", email="zk@example.org", first_name="Zelda"))
    host.call("POST", f"{TOY}/team/owners", {"username": "Zelda.K"})
    leaver.submit(toy.model(1))
    run_night()
    close(host)
    assert host.get(f"{TOY}/leaderboard")["rows"][0]["person"] == "Zelda.K"
    delete_account(actor=leaver.user)
    assert "zelda" not in whole_database() and "zk@" not in whole_database()
    assert host.get(f"{TOY}/leaderboard")["rows"][0]["person"] == f"(deleted account {leaver.user.pk})"


def test_name_leaves_teams_leaderboards_and_the_log_whatever_became_of_the_team(cast, person, toy):
    people = _, renamed, merged, moved = [person(f"zelda{number}") for number in range(4)]
    for each in people:
        cast.host.invite(each, "participant")
    for seed, each in enumerate(people[:3]):
        each.submit(toy.model(seed))
    run_night()
    moved.invite(cast.outsider)
    moved.call("POST", "/invitations/accept", {**link(cast.rival), "leave_team": True})
    renamed.call("PATCH", f"{TOY}/team", {"name": "Green"})
    merge(merged, cast.owner)
    remove(cast.host, "zelda0")
    close(cast.host)
    team = Team.objects.get(name="zelda0").pk
    cast.host.call("POST", f"{TOY}/teams/{team}/disqualify", {"reason": "Outside data"})
    for each in people:
        delete_account(actor=each.user)
    assert "zelda" not in whole_database()
    cast.host.call("POST", f"{TOY}/teams/{team}/reinstate")
    assert {row["name"] for row in cast.host.get(f"{TOY}/leaderboard")["rows"]} == {f"Team {team}", "Green", "Blue"}


def test_namesakes_of_a_deleted_account_are_left_alone(cast, person, toy):
    cast.owner.invite(namesake := person("Red"))
    cast.rival.submit(toy.model(1))
    delete_account(actor=namesake.user)
    delete_account(actor=cast.owner.user)
    assert [row["name"] for row in cast.host.get(f"{TOY}/leaderboard")["rows"]] == ["Red"]
    assert "Blue, as owner" in [line["detail"] for line in cast.host.get(f"{TOY}/audit")["items"]]


def test_upgrade_finds_the_founder_of_a_team_that_bears_their_name(cast):
    cast.host.invite(cast.outsider, "participant")
    cast.outsider.call("POST", f"{TOY}/team/leave")
    Team.objects.update(founder=None)
    import_module("foldstack_platform.teams.migrations.0004_founders_of_named_teams").find_founders(apps, None)
    assert list(Team.objects.values_list("founder__username", flat=True)) == [None, None, None, "outsider"]
