"""Names stay on one line, and submissions that share one are told apart."""

import unicodedata
from importlib import import_module

from django.apps import apps
from hypothesis import given, settings
from hypothesis import strategies as st

from foldstack_platform.errors import one_line
from foldstack_platform.submissions.models import Submission
from foldstack_platform.teams.models import Team
from tests.server.test_submissions import SUBMIT, zipped
from tests.support.pages import read
from tests.support.people import run_jobs


@settings(derandomize=True, max_examples=200)
@given(st.text(st.characters(exclude_categories=())))
def test_a_mended_name_is_one_line_and_stays_as_it_is(text):
    name = one_line(text)
    assert not {unicodedata.category(character) for character in name} & {"Cc", "Cs", "Zl", "Zp"}
    assert one_line(name) == name


def test_no_kind_of_name_takes_a_control_character(cast, toy):
    submission = f"/submissions/{cast.owner.submit(toy.model(1))['id']}"
    for name in ("a\nb", "a\tb", "a\x1b[2Jb", "a\x85b", "a\u2028b", "a\u202eb"):
        answers = [
            cast.owner.refused("POST", SUBMIT, form={"name": name}, files=toy.model(2)),
            cast.owner.refused("PATCH", submission, {"name": name}),
            cast.owner.refused("PATCH", "/competitions/toy/team", {"name": name}),
            cast.owner.refused("POST", "/tokens", {"name": name}),
            cast.host.refused("PATCH", "/competitions/toy", {"title": name}),
        ]
        assert set(answers) == {(422, "invalid_field")}
    ordinary = {"name": "模型 \u200cforêt 👩\u200d🔬", "notes": "One line.\n\tAnother."}
    assert ordinary.items() <= cast.owner.call("PATCH", submission, ordinary).items()


def test_a_file_name_in_a_zip_is_put_on_one_line(host, toy):
    host.create(toy)
    batch = host.call("POST", "/competitions/toy/batches", files=zipped({"deep\nforest": toy.model(1)}))
    run_jobs("score")
    (part,) = host.get(f"/batches/{batch['id']}")["submissions"]
    assert (part["name"], part["state"]) == ("deep forest", "accepted")


def test_names_that_an_earlier_version_stored_are_mended(cast, toy):
    cast.owner.submit(toy.model(1))
    Submission.objects.update(name="two\r\nlines")
    blue = Team.objects.get(name="Blue")
    Team.objects.filter(pk=blue.pk).update(name="red\x07")
    import_module("foldstack_platform.submissions.migrations.0004_names_on_one_line").put_on_one_line(apps, None)
    assert Submission.objects.get().name == "two lines"
    assert {team.name for team in Team.objects.filter(house=False)} == {"Red", f"red #{blue.pk}"}


def test_submissions_of_one_name_carry_their_ids_until_one_is_renamed(host, toy):
    host.create(toy, solution=True)
    ids = [host.submit(toy.model(seed), "lgbm")["id"] for seed in (1, 2)]
    stack = host.refit()["id"]
    labels = [f"lgbm #{pk}" for pk in ids]
    assert [host.get(f"/submissions/{pk}")["label"] for pk in ids] == labels
    for page in (
        "/c/toy/submissions/",
        "/c/toy/upload/",
        "/c/toy/leaderboard/",
        "/c/toy/entries/",
        f"/stacks/{stack}/",
    ):
        assert all(label in read(host, page) for label in labels), page
    assert all(label.encode() in host.fetch("/competitions/toy/leaderboard.csv") for label in labels)
    assert host.call("PATCH", f"/submissions/{ids[1]}", {"name": "deeper"})["label"] == "deeper"
    assert host.get(f"/submissions/{ids[0]}")["label"] == "lgbm"


def test_a_rivals_name_shows_in_no_label(cast, toy):
    cast.rival.submit(toy.model(1), "lgbm")
    assert cast.owner.submit(toy.model(2), "lgbm")["label"] == "lgbm"
    assert read(cast.host, "/c/toy/submissions/?scope=grand").count("lgbm #") == 2


def test_title_cannot_be_blank(host, toy):
    host.create(toy)
    assert host.refused("PATCH", "/competitions/toy", {"title": " "}) == (422, "invalid_field")
