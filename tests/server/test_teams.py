from concurrent.futures import ThreadPoolExecutor
from copy import copy
from datetime import timedelta
from threading import Barrier

import pytest
from django.db import connection
from django.test import Client
from django.utils import timezone

from foldstack_platform.accounts.users import delete_account
from foldstack_platform.competitions.models import Competition
from foldstack_platform.submissions.models import Submission
from foldstack_platform.teams.models import Invitation
from tests.server.test_submissions import zipped
from tests.support.hosted import make_cast
from tests.support.people import run_jobs

TOY = "/competitions/toy"
SUBMIT = f"{TOY}/submissions"


def remaining(person):
    return person.get(TOY)["quota"]["remaining"]


def team_id(person):
    return person.get(TOY)["you"]["team_id"]


def link(person, kind="teammate"):
    return {"secret": person.call("POST", f"{TOY}/invitations", {"kind": kind})["secret"]}


@pytest.mark.django_db(transaction=True)
def test_twenty_simultaneous_uploads_against_a_quota_of_five_admit_exactly_five(toy):
    cast = make_cast(toy, daily_quota=5)
    together, files = Barrier(20), toy.model(1)

    def upload(number):
        caller = copy(cast.owner)
        caller.api = Client(headers={"Authorization": f"Bearer {(cast.owner, cast.teammate)[number % 2].token}"})
        together.wait()
        status = caller.request("POST", SUBMIT, form={"name": f"m{number}"}, files=files).status_code
        connection.close()
        return status

    with ThreadPoolExecutor(20) as pool:
        assert sorted(pool.map(upload, range(20))) == [202] * 5 + [429] * 15
    assert Submission.objects.count() == 5
    assert (remaining(cast.owner), remaining(cast.rival)) == (0, 5)


def test_rejections_are_free_up_to_a_cap_and_withdrawals_stay_charged(cast, toy):
    cast.host.call("PATCH", TOY, {"daily_quota": 3, "daily_failed_attempts": 2})
    good = cast.owner.submit(toy.model(1))
    cast.owner.call("POST", f"/submissions/{good['id']}/withdraw")
    for _ in range(2):
        assert cast.owner.submit({"oof": ("oof.csv", b"id,prediction\n")})["state"] == "rejected"
    assert remaining(cast.owner) == 2
    assert cast.owner.refused("POST", SUBMIT, form={"name": "m"}, files=toy.model(2)) == (429, "attempts_used")

    Submission.objects.update(created_at=timezone.now() - timedelta(days=1))
    assert remaining(cast.owner) == 3


def test_bulk_upload_cannot_pass_the_quota(cast, toy):
    cast.host.call("PATCH", TOY, {"daily_quota": 2})
    batch = cast.owner.call("POST", f"{TOY}/batches", files=zipped({f"m{seed}": toy.model(seed) for seed in range(3)}))
    run_jobs("score")
    parts = cast.owner.get(f"/batches/{batch['id']}")["submissions"]
    assert [part["state"] for part in parts] == ["accepted", "accepted", "rejected"]
    assert parts[2]["problems"][0]["code"] == "quota_used"
    assert cast.owner.get(TOY)["quota"]["failed_attempts_remaining"] == 100


def test_data_and_uploads_wait_for_the_start(cast, toy):
    cast.host.call("PATCH", TOY, {"starts_at": "2099-01-01T00:00"})
    assert cast.owner.refused("GET", f"{TOY}/train.csv") == (409, "not_started")
    assert cast.owner.refused("POST", SUBMIT, form={"name": "m"}, files=toy.model(1)) == (409, "not_started")
    assert cast.host.submit(toy.model(1))["state"] == "accepted"


def test_open_competition_can_be_joined_but_shows_no_data_until_then(cast):
    assert cast.outsider.refused("POST", f"{TOY}/teams", {"name": "Green"})[0] == 404
    cast.host.call("PATCH", TOY, {"open_to_join": True})
    assert cast.outsider.refused("GET", f"{TOY}/train.csv") == (403, "not_a_member")
    assert cast.outsider.refused("POST", f"{TOY}/teams", {"name": "BLUE"}) == (409, "name_taken")
    assert cast.outsider.call("POST", f"{TOY}/teams", {"name": "Green"})["role"] == "owner"
    assert cast.outsider.refused("POST", f"{TOY}/teams", {"name": "Again"}) == (409, "already_in_team")
    assert cast.outsider.fetch(f"{TOY}/train.csv")


def test_team_size_is_capped(cast):
    cast.host.call("PATCH", TOY, {"max_team_size": 2})
    assert cast.outsider.refused("POST", "/invitations/accept", link(cast.owner)) == (409, "team_full")


def test_invitation_stops_working_when_revoked_expired_or_used_up(cast, person):
    revoked, expired, for_one = link(cast.owner), link(cast.rival), link(cast.host, "host")
    cast.owner.call("DELETE", f"{TOY}/invitations/{cast.owner.get(f'{TOY}/invitations')['items'][0]['id']}")
    Invitation.objects.filter(created_by=cast.rival.user).update(expires_at=timezone.now())
    assert person("cohost").call("POST", "/invitations/accept", for_one)["role"] == "host"
    for invitation in (revoked, expired, for_one):
        assert cast.outsider.refused("POST", "/invitations/accept", invitation) == (404, "invitation_expired")


def test_leaving_gives_no_fresh_quota_and_no_way_into_a_rival_team(cast, toy):
    submission = cast.owner.submit(toy.model(1))
    cast.owner.call("POST", f"{TOY}/team/leave")
    assert cast.owner.refused("GET", f"/submissions/{submission['id']}")[0] == 404
    assert cast.teammate.get(TOY)["you"]["role"] == "owner"
    for invitation in (link(cast.host, "participant"), link(cast.rival)):
        assert cast.owner.refused("POST", "/invitations/accept", invitation) == (409, "already_in_team")
    assert cast.owner.call("POST", "/invitations/accept", link(cast.teammate))["team_name"] == "Blue"


def test_person_who_has_not_competed_may_move_to_another_team(cast):
    invitation = link(cast.owner)
    assert cast.rival.refused("POST", "/invitations/accept", invitation) == (409, "would_leave_team")
    assert cast.rival.call("POST", "/invitations/accept", {**invitation, "leave_team": True})["team_name"] == "Blue"
    assert [team["name"] for team in cast.host.get(f"{TOY}/teams")["items"]] == ["Hosts", "Blue"]


def test_host_cannot_compete_or_leave_the_competition_without_a_host(cast):
    assert cast.host.refused("POST", "/invitations/accept", link(cast.owner)) == (409, "host_cannot_compete")
    assert cast.host.refused("POST", f"{TOY}/team/leave") == (409, "last_host")


def test_removed_person_cannot_return_until_allowed(cast):
    assert cast.host.refused("POST", f"{TOY}/members/remove", {"username": "teammate", "reason": " "})[0] == 422
    cast.host.call("POST", f"{TOY}/members/remove", {"username": "teammate", "reason": "Second account"})
    assert cast.teammate.refused("GET", TOY) == (403, "removed")
    assert cast.teammate.refused("POST", "/invitations/accept", link(cast.owner)) == (403, "removed")
    cast.host.call("POST", f"{TOY}/members/allow-back", {"username": "teammate"})
    assert cast.teammate.get(TOY)["you"]["team_name"] == "Blue"


def test_merge_needs_both_owners_and_brings_submissions_and_credit(cast, toy):
    cast.owner.submit(toy.model(1), "blue")
    cast.rival.submit(toy.model(2), "red")
    run_jobs()
    offer = cast.rival.call("POST", f"{TOY}/merges", {"target": team_id(cast.owner)})
    accept = f"{TOY}/merges/{offer['id']}/accept"
    assert cast.rival.refused("POST", accept) == cast.teammate.refused("POST", accept) == (403, "owner_only")

    cast.owner.call("POST", accept)
    run_jobs()
    assert team_id(cast.rival) == team_id(cast.owner)
    assert remaining(cast.rival) == 18
    assert {person["name"] for person in cast.rival.get(f"{TOY}/stack")["people"]} == {"owner", "rival"}
    assert [(row["name"], row["entries"]) for row in cast.rival.get(f"{TOY}/leaderboard")["rows"]] == [("Blue", 2)]


@pytest.mark.parametrize(
    ("settings", "code"),
    [
        ({"daily_quota": 1}, "merge_allowance"),
        ({"max_team_size": 2}, "team_full"),
        ({"merge_deadline": timezone.now()}, "merge_deadline"),
    ],
)
def test_merge_is_checked_again_when_it_is_accepted(cast, toy, settings, code):
    offer = cast.rival.call("POST", f"{TOY}/merges", {"target": team_id(cast.owner)})
    cast.owner.submit(toy.model(1))
    cast.rival.submit(toy.model(2))
    Competition.objects.update(**settings)
    assert cast.owner.refused("POST", f"{TOY}/merges/{offer['id']}/accept") == (409, code)


def test_deleting_an_account_refunds_no_quota(cast, toy):
    cast.teammate.submit(toy.model(1))
    delete_account(actor=cast.teammate.user)
    assert remaining(cast.owner) == 19
