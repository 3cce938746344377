from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest

from foldstack_platform.competitions.models import Competition
from tests.support.pages import attached, press, read, text_of
from tests.support.people import run_jobs
from tests.support.problems import Toy, csv

FORM = {"mode": "workspace", "title": "Toy", "task": "binary", "target_column": "target"}


def create(host, files, **form):
    return host.browser.post("/new/", FORM | form | attached(files), follow=True)


def settings_form(host):
    """What the page sends when nothing is edited."""
    form = host.browser.get("/c/toy/settings/").context["form"]
    shown = {field: field.field.widget.format_value(field.value()) or field.value() or "" for field in form}
    return {name: value for field, value in shown.items() for name in (field.html_name, field.html_initial_name)}


def save_settings(host, **changes):
    return host.browser.post("/c/toy/settings/", settings_form(host) | changes)


@pytest.mark.parametrize(
    ("form", "facts"),
    [
        ({"fold_scheme": "shuffled", "n_folds": 3, "repeats": 2}, {"n_folds": 3, "repeats": 2}),
        ({"fold_scheme": "grouped", "group_column": "shop"}, {"n_folds": 5, "ordered": False}),
        ({"fold_scheme": "time", "time_column": "day", "n_folds": 3}, {"n_scored": 300, "ordered": True}),
        ({"fold_scheme": "holdout", "holdout": 0.25}, {"n_scored": 100}),
        ({"fold_scheme": "imported", "fold_columns": "part"}, {"n_folds": 4}),
    ],
)
def test_every_fold_scheme_can_be_chosen(host, toy, monkeypatch, form, facts):
    monkeypatch.setattr("foldstack_platform.competitions.references.train_references", lambda *_: {})
    rows = np.arange(toy.rows)
    train = pd.DataFrame({"id": rows, "shop": rows // 10, "day": rows, "part": rows % 4, "target": toy.y})
    create(host, {"train": csv(train)}, **form)
    run_jobs()
    assert Competition.objects.get().facts.items() >= (facts | {"fold_scheme": form["fold_scheme"]}).items()


def test_all_five_files_arrive_and_the_overview_is_live_until_they_are_read(host):
    toy = Toy("multiclass")
    folds = pd.DataFrame({"id": toy.ids[: toy.rows], "fold": np.arange(toy.rows) % 3})
    sample = pd.DataFrame({"id": toy.ids[toy.rows :], "target": "a b"})
    files = toy.files(solution=True) | {"folds": csv(folds), "sample": csv(sample)}
    waiting = create(host, files, mode="hosted", task="multiclass", metric="map@3", top_k=2, fold_scheme="imported")
    assert "Preparing your files" in text_of(waiting) and waiting.context["live"]
    run_jobs()
    page, competition = read(host, "/c/toy/"), Competition.objects.get()
    assert "MAP@2" in page and competition.facts["n_folds"] == 3
    assert competition.facts["fold_fingerprint"] in page and competition.originals.count() == 5


@pytest.mark.parametrize(
    ("form", "field"),
    [({"mode": "hosted"}, "solution"), ({"title": "???"}, "slug"), ({"fold_scheme": "imported"}, "folds")],
)
def test_a_fault_is_shown_beside_its_field(host, toy, form, field):
    response = create(host, toy.files(), **form)
    assert (response.status_code, list(response.context["form"].errors)) == (422, [field])
    assert not Competition.objects.exists()


def test_rejected_files_are_explained_and_the_form_remembers_its_settings(host, toy):
    create(host, toy.files(), target_column="label", n_folds=7)
    run_jobs()
    page = read(host, "/c/toy/")
    assert (
        "These files cannot be used" in page
        and Competition.objects.get().problems[0]["message"].replace("`", "") in page
    )
    assert host.browser.get("/new/?again=toy").context["form"]["n_folds"].value() == 7


def test_a_preview_proposes_settings_and_shows_cells_as_text(host):
    train = pd.DataFrame({"id": range(50), "note": "<i>x</i>", "price": np.linspace(0, 1, 50)})
    response = host.browser.post("/new/preview/", attached({"train": csv(train)}))
    form = response.context["form"]
    assert [form[name].value() for name in ("id_column", "target_column", "task")] == ["id", "price", "regression"]
    assert "<i>x</i>" in text_of(response)
    assert "is empty" in press(host, "/new/preview/", attached({"train": ("empty.csv", b"")}))


def test_a_deadline_is_typed_in_the_competitions_zone_and_stays_as_typed_when_that_is_corrected(cast):
    assert save_settings(cast.host, time_zone="Asia/Tokyo", ends_at="2099-06-01T09:00").status_code == 302
    assert "1 Jun 2099, 09:00 JST" in read(cast.rival, "/c/toy/")
    assert save_settings(cast.host, time_zone="UTC").status_code == 302
    assert Competition.objects.get().ends_at == datetime(2099, 6, 1, 9, tzinfo=UTC)
    refused = save_settings(cast.host, starts_at="2099-07-01T09:00")
    assert refused.context["form"].errors == {"ends_at": ["The end must come after the start."]}


def test_an_old_tab_saves_only_what_was_edited_in_it(cast):
    old_tab = settings_form(cast.host)
    cast.host.call("PATCH", "/competitions/toy", {"daily_quota": 3, "open_to_join": True})
    cast.host.browser.post("/c/toy/settings/", old_tab | {"title": "Renamed"})
    assert Competition.objects.values_list("title", "daily_quota", "open_to_join").get() == ("Renamed", 3, True)


def test_a_workspace_cannot_be_opened_through_its_settings(host, toy):
    host.create(toy)
    assert save_settings(host, title="Renamed", open_to_join="on").status_code == 302
    assert Competition.objects.values_list("title", "open_to_join").get() == ("Renamed", False)


def test_a_host_releases_the_grand_stack_closes_and_deletes(cast):
    assert "The grand stack" not in read(cast.rival, "/c/toy/")
    press(cast.host, "/c/toy/release/", {"released": "yes"})
    assert "The grand stack" in read(cast.rival, "/c/toy/")
    assert "The deadline has passed" in press(cast.host, "/c/toy/close/")
    assert "Nothing was deleted" in press(cast.host, "/c/toy/delete/", {"confirmation": "yes"})
    assert "is deleted" in press(cast.host, "/c/toy/delete/", {"confirmation": "toy"})
    assert not Competition.objects.exists()
