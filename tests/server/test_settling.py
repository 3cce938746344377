"""Settling an ambiguous upload, and removing a rejected one."""

import pytest

from tests.server.test_competitions import stored_files
from tests.server.test_submissions import wide_files
from tests.support.pages import press, read
from tests.support.people import run_jobs

ACTIONS = {"reread": {"options": {"columns": "second"}}, "split": None}
EMPTY = {"oof": ("oof.csv", b"id,prediction\n")}


@pytest.mark.parametrize("action", ACTIONS)
def test_the_author_stays_and_the_original_links_to_its_one_replacement(cast, toy, action):
    path = f"/submissions/{cast.teammate.submit(wide_files(toy))['id']}"
    assert "Make a submission of each" in read(cast.owner, f"{path}/")
    made = cast.owner.call("POST", f"{path}/{action}", ACTIONS[action])["id"]
    run_jobs("score")

    listed = cast.owner.get("/competitions/toy/submissions")["items"]
    assert {submission["author"] for submission in listed} == {"teammate"}
    original = cast.owner.get(path)
    assert (original["replaced_by"], original["split_into"]) == ((made, None) if action == "reread" else (None, made))
    assert not any(problem["choices"] for problem in original["problems"])
    link = f"/submissions/{made}/" if action == "reread" else f"/batches/{made}/"
    page = cast.owner.browser.get(f"{path}/").text
    assert f'href="{link}"' in page and f"{path}/reread/" not in page and f"{path}/split/" not in page
    assert f'href="{path}/"' in cast.owner.browser.get(link).text
    for again, body in ACTIONS.items():
        assert cast.teammate.refused("POST", f"{path}/{again}", body) == (409, "already_settled")
    assert cast.owner.get("/competitions/toy/submissions")["count"] == len(listed)


def test_removing_the_outcome_of_a_wrong_choice_offers_the_choices_again(host, toy):
    host.create(toy)
    path = f"/submissions/{host.submit(wide_files(toy))['id']}"
    wrong = host.call("POST", f"{path}/reread", {"options": {"columns": "no such column"}})
    run_jobs("score")
    host.call("DELETE", f"/submissions/{wrong['id']}")
    right = host.call("POST", f"{path}/reread", ACTIONS["reread"])
    run_jobs("score")
    assert host.get(f"/submissions/{right['id']}")["state"] == "accepted"


def test_a_rejected_upload_is_no_submission_and_goes_with_its_files(host, toy, django_capture_on_commit_callbacks):
    host.create(toy)
    accepted, before = host.submit(toy.model(1)), stored_files()
    path = f"/submissions/{host.submit(EMPTY, 'empty')['id']}"
    assert "Submissions1" in read(host, "/")
    with django_capture_on_commit_callbacks(execute=True):
        assert "empty is removed" in press(host, f"{path}/remove/")
    assert host.refused("GET", path)[0] == 404 and stored_files() == before
    assert host.refused("DELETE", f"/submissions/{accepted['id']}") == (409, "not_removable")


def test_a_member_clears_their_own_rejections_which_still_count_for_the_day(cast, toy):
    for person in (cast.owner, cast.teammate, cast.teammate, cast.rival):
        person.submit(EMPTY)
    quota = cast.owner.get("/competitions/toy")["quota"]
    assert "Removed 2 unsuccessful uploads" in press(cast.teammate, "/c/toy/submissions/clear/")
    left = cast.host.get("/competitions/toy/submissions?scope=grand")["items"]
    assert [submission["author"] for submission in left] == ["rival", "owner"]
    assert cast.owner.get("/competitions/toy")["quota"] == quota
