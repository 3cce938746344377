import io

import pandas as pd
import pytest
from django.core.files.storage import default_storage

from foldstack_platform.accounts.models import ApiToken
from foldstack_platform.competitions.models import Competition
from tests.support.people import run_jobs
from tests.support.problems import Toy, csv


def stored_files():
    return {name for folder in default_storage.listdir("")[0] for name in default_storage.listdir(folder)[1]}


def test_new_competition_is_prepared_with_balanced_fixed_folds(host, toy):
    queued = host.request("POST", "/competitions", form=toy.form("toy"), files=toy.files())
    assert (queued.status_code, queued.json()["state"]) == (202, "preparing")
    assert host.refused("GET", "/competitions/toy/folds.csv") == (409, "not_ready")
    run_jobs()

    folds = pd.read_csv(io.BytesIO(host.fetch("/competitions/toy/folds.csv")))
    assert list(folds.columns) == ["id", "fold"]
    assert list(folds["id"]) == list(toy.ids[: toy.rows])
    assert folds["fold"].value_counts().tolist() == [80] * 5
    assert host.get("/competitions/toy")["facts"]["classes"] == ["no", "yes"]
    assert host.refused("PATCH", "/competitions/toy", {"metric": "roc_auc"}) == (422, "invalid_field")


def test_repeats_are_served_as_further_columns(host, toy):
    host.create(toy, repeats=2, n_folds=4)
    assert host.fetch("/competitions/toy/folds.csv").splitlines()[0] == b"id,fold,fold_2"


def test_rejected_competition_says_why_and_frees_its_name_for_its_host(host, person, toy):
    host.call("POST", "/competitions", form=toy.form("toy", target_column="label"), files=toy.files())
    run_jobs()
    competition = host.get("/competitions/toy")
    assert competition["state"] == "rejected"
    assert "label" in competition["problems"][0]["message"]

    assert person("other").refused("POST", "/competitions", form=toy.form("toy"), files=toy.files())[1] == "slug_taken"
    host.create(toy)


@pytest.mark.parametrize(
    "fields",
    [
        {"metric": "rmse"},
        {"metric": "nonsense"},
        {"slug": "two words"},
        {"time_zone": "Mars/Olympus"},
        {"mode": "hosted"},
        {"open_to_join": "true"},
        {"title": "a\0b"},
        {"starts_at": "2030-01-02T00:00", "ends_at": "2030-01-01T00:00"},
    ],
)
def test_bad_settings_are_refused_and_nothing_is_kept(host, toy, fields):
    before = stored_files()
    assert host.refused("POST", "/competitions", form={**toy.form("toy"), **fields}, files=toy.files())[0] == 422
    assert not Competition.objects.exists()
    assert stored_files() == before


def test_time_with_no_offset_is_in_the_competitions_zone(host, toy):
    host.create(toy, time_zone="Asia/Tokyo")
    assert host.call("PATCH", "/competitions/toy", {"ends_at": "2040-01-01T09:00"})
    assert host.get("/competitions/toy")["ends_at"] == "2040-01-01T00:00:00Z"


def test_target_left_in_the_test_file_is_stripped_and_only_hosts_are_told(host, person):
    toy = Toy(features=True)
    leaky_test = pd.read_csv(io.BytesIO(toy.files()["test"][1])).assign(target=toy.y_test)
    host.call("POST", "/competitions", form=toy.form("toy"), files={**toy.files(), "test": csv(leaky_test)})
    run_jobs()
    host.invite(teammate := person("teammate"))
    assert b"target" not in teammate.fetch("/competitions/toy/test.csv")
    assert host.get("/competitions/toy")["problems"]
    assert not teammate.get("/competitions/toy")["problems"]


def test_deleting_a_competition_removes_every_file(host, toy, django_capture_on_commit_callbacks):
    before = stored_files()
    host.create(toy, solution=True)
    host.submit(toy.model(1))
    host.refit()
    assert len(stored_files() - before) > 10
    with django_capture_on_commit_callbacks(execute=True):
        host.call("DELETE", "/competitions/toy")
    assert stored_files() == before


def test_token_is_stored_hashed_and_stops_working_when_revoked(host, client):
    created = host.call("POST", "/tokens", {"name": "laptop"})
    headers = {"Authorization": f"Bearer {created['token']}"}
    assert client.get("/api/v1/me", headers=headers).json()["username"] == "host"
    assert created["token"] not in str(list(ApiToken.objects.values())) + str(host.get("/tokens"))

    host.call("DELETE", f"/tokens/{created['id']}")
    response = client.get("/api/v1/me", headers=headers)
    assert (response.status_code, response.json()["problems"][0]["code"]) == (401, "not_signed_in")


def test_lists_are_paginated(host):
    for number in range(4):
        host.call("POST", "/tokens", {"name": f"t{number}"})
    page = host.get("/tokens?limit=2&offset=1")
    assert (page["count"], [token["name"] for token in page["items"]]) == (5, ["t2", "t1"])
