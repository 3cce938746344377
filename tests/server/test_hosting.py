"""A host's dates: the end, the close and its undoing, the zone, the nightly time, and how the log tells of them."""

import re
from datetime import UTC, datetime, timedelta

import pytest
from django.utils import timezone

from foldstack_platform.competitions.models import Competition
from foldstack_platform.leaderboards.schedule import next_nightly_time, start_due_rounds
from foldstack_platform.teams.models import Invitation
from foldstack_workers.runner import run_next
from tests.server.test_pages_competitions import save_settings
from tests.support.hosted import close, run_night
from tests.support.pages import press, read, text_of
from tests.support.people import run_jobs

TOY = "/competitions/toy"


def refusal(person, method, path, body=None, **arguments):
    return person.request(method, path, body, **arguments).json()["message"]


def test_end_in_the_past_is_refused_at_every_door_and_closes_nothing(cast, toy):
    past = "2016-06-01T09:00"
    assert "1 Jun 2016, 09:00 UTC is in the past" in text_of(save_settings(cast.host, ends_at=past))
    assert cast.host.refused("PATCH", TOY, {"ends_at": past}) == (422, "invalid_field")
    form = toy.form("other", ends_at=past)
    assert "in the past" in refusal(cast.host, "POST", "/competitions", form=form, files=toy.files())

    cast.host.call("PATCH", TOY, {"ends_at": (timezone.now() + timedelta(hours=2)).strftime("%Y-%m-%dT%H:%M")})
    assert "in the past" in refusal(cast.host, "PATCH", TOY, {"time_zone": "Asia/Tokyo"})
    start_due_rounds(timezone.now() + timedelta(minutes=1))
    run_jobs()
    assert cast.host.get(TOY)["phase"] == "open"


def test_workspace_reopens_as_it_was_and_can_close_again(host, toy):
    host.create(toy, solution=True)
    first = host.submit(toy.model(1))
    close(host)
    assert host.get(f"/submissions/{first['id']}")["private_score"]
    assert "Reopen it first" in refusal(host, "PATCH", TOY, {"ends_at": "2099-01-01T00:00"})
    assert "Reopen the workspace" in read(host, "/c/toy/settings/")

    assert "open again" in press(host, "/c/toy/reopen/")
    assert host.get(f"/submissions/{first['id']}")["private_score"] is None
    assert [board["kind"] for board in host.get(f"{TOY}/leaderboards")["items"]] == ["live"]
    host.submit(toy.model(2))
    close(host)
    assert [bool(row["private_score"]) for row in host.get(f"{TOY}/leaderboard")["rows"]] == [True, True]


def test_reopening_stops_a_close_that_is_under_way(host, toy):
    host.create(toy)
    host.submit(toy.model(1))
    run_jobs()
    host.call("POST", f"{TOY}/close")
    start_due_rounds(timezone.now() + timedelta(minutes=1))
    assert run_next("refit")
    host.call("POST", f"{TOY}/reopen")
    run_jobs()
    assert (host.get(TOY)["phase"], host.get(f"{TOY}/leaderboard")["kind"]) == ("open", "live")


def test_hosted_competition_stays_closed_and_its_dates_stay_put(cast):
    close(cast.host)
    ended = cast.host.get(TOY)["ends_at"]
    assert cast.host.refused("POST", f"{TOY}/reopen") == (409, "cannot_reopen")
    assert save_settings(cast.host, time_zone="America/Lima").status_code == 302
    assert cast.host.get(TOY)["ends_at"] == ended


def test_new_zone_keeps_a_typed_time_on_the_clock_and_a_time_with_an_offset_in_place(cast):
    cast.host.call("PATCH", TOY, {"ends_at": "2099-06-01T18:00", "merge_deadline": "2099-05-01T18:00Z"})
    cast.host.call("PATCH", TOY, {"time_zone": "Asia/Tokyo"})
    moved = cast.host.get(TOY)
    assert (moved["ends_at"], moved["merge_deadline"]) == ("2099-06-01T09:00:00Z", "2099-05-01T18:00:00Z")
    save_settings(cast.host, time_zone="America/Lima")  # the page showed 03:00, and saves what it shows
    assert Competition.objects.get().merge_deadline == datetime(2099, 5, 2, 8, tzinfo=UTC)


def test_refusals_give_times_in_the_competitions_zone(cast, toy):
    noon, in_tokyo = datetime(2020, 3, 1, 12, tzinfo=UTC), "1 Mar 2020, 21:00 JST"
    upload = {"form": {"name": "m"}, "files": toy.model(2)}
    cast.host.call("PATCH", TOY, {"time_zone": "Asia/Tokyo", "daily_quota": 1, "merge_deadline": noon.isoformat()})
    cast.owner.submit(toy.model(1))
    assert "00:00 JST" in refusal(cast.owner, "POST", f"{TOY}/submissions", **upload)
    assert in_tokyo in refusal(cast.rival, "POST", f"{TOY}/merges", {"target": cast.owner.get(TOY)["you"]["team_id"]})
    link = {"secret": cast.owner.call("POST", f"{TOY}/invitations", {})["secret"]}
    Invitation.objects.update(expires_at=noon)
    assert in_tokyo in refusal(cast.outsider, "POST", "/invitations/accept", link)
    cast.host.call("PATCH", TOY, {"starts_at": "2099-01-01T00:00Z"})
    assert "1 Jan 2099, 09:00 JST" in refusal(cast.rival, "GET", f"{TOY}/train.csv")
    assert cast.host.refused("POST", f"{TOY}/close") == (409, "not_started")
    Competition.objects.update(starts_at=None, ends_at=noon)
    assert in_tokyo in refusal(cast.rival, "POST", f"{TOY}/submissions", **upload)


@pytest.mark.parametrize(
    "change", [{"nightly_at": "23:00"}, {"nightly_at": "01:00"}, {"time_zone": "Pacific/Honolulu"}]
)
def test_night_runs_once_at_the_promised_time_after_that_is_moved(host, toy, monkeypatch, change):
    host.create(toy)
    morning = (timezone.now() + timedelta(days=2)).replace(hour=9, minute=0)
    start_due_rounds(morning)
    host.call("PATCH", TOY, change)
    monkeypatch.setattr(timezone, "now", lambda: morning)
    competition = Competition.objects.get()
    promised = next_nightly_time(competition)
    for seconds, runs in ((-1, 1), (0, 2), (1, 2), (3600, 2)):
        start_due_rounds(promised + timedelta(seconds=seconds))
        assert competition.rounds.count() == runs


def test_no_night_is_promised_after_the_end(host, toy):
    now = timezone.now()
    host.create(toy, nightly_at=f"{now + timedelta(hours=5):%H:%M}")
    assert "Nightly refit" in read(host, "/c/toy/")
    host.call("PATCH", TOY, {"ends_at": (now + timedelta(hours=1)).isoformat()})
    assert "Nightly refit" not in read(host, "/c/toy/")


def test_audit_log_reads_as_sentences_and_credits_the_close(cast, toy):
    changes = {"time_zone": "Asia/Tokyo", "ends_at": "2099-06-01T09:00:00.123456", "nightly_at": "03:30:00.5"}
    cast.host.call("PATCH", TOY, {**changes, "open_to_join": True, "rules": "Be fair"})
    cast.owner.submit(toy.model(1), "forest")
    cast.owner.call("PUT", f"{TOY}/entries/final", {"entries": [cast.owner.get(f"{TOY}/entries")["items"][0]["id"]]})
    close(cast.host)
    log = read(cast.host, "/c/toy/audit/")
    assert (
        "rules edited; nightly at: 03:30; time zone: Asia/Tokyo; open to join: on; ends at: 1 Jun 2099, 09:00 JST"
        in log
    )
    assert "Final entries picked Blue: forest" in log and not re.search(r"\[\d|\d\.\d{6}", log)
    assert [(line["actor"], line["action"]) for line in cast.host.get(f"{TOY}/audit")["items"][:2]] == [
        ("host", "closed"),
        ("host", "asked to close now"),
    ]


def test_close_at_the_deadline_is_credited_to_no_person(cast):
    cast.host.call("PATCH", TOY, {"ends_at": (timezone.now() + timedelta(hours=1)).isoformat()})
    run_night()
    assert re.search(r"Foldstack\s*\S* Closed at its deadline", read(cast.host, "/c/toy/audit/"))
