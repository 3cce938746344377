from sklearn.metrics import log_loss

from foldstack_platform.submissions.models import Submission
from tests.support.pages import attached, read, text_of
from tests.support.people import run_jobs
from tests.support.problems import csv


def upload(person, files, **form):
    return person.browser.post("/c/toy/upload/", {"amount": "one", **form, **attached(files)})


def test_notes_and_parents_go_along_but_a_rivals_model_is_never_offered(cast, toy):
    ours, theirs = cast.teammate.submit(toy.model(1), "our base"), cast.rival.submit(toy.model(2), "their secret")
    page = read(cast.owner, "/c/toy/upload/")
    assert "our base" in page and "their secret" not in page
    assert upload(cast.owner, toy.model(3), parents=[theirs["id"]]).status_code == 422
    assert list(upload(cast.owner, toy.model(3), code_url="javascript:1").context["form"].errors) == ["code_url"]
    upload(cast.owner, toy.model(3), name="level 2", notes="On top.", parents=[ours["id"]])
    assert Submission.objects.get(name="level 2", notes="On top.").parents.get().pk == ours["id"]


def test_the_quota_is_shown_first_and_a_dry_run_outlasts_it(cast, toy):
    cast.host.call("PATCH", "/competitions/toy", {"daily_quota": 1})
    assert "1 of 1 submissions left today" in read(cast.owner, "/c/toy/upload/")
    upload(cast.teammate, toy.model(1))
    refused = text_of(upload(cast.owner, toy.model(2)))
    assert "0 of 1 submissions left today" in refused and "has used today's 1 submissions" in refused
    dry_run = upload(cast.owner, toy.model(2), dry_run="yes").url
    run_jobs("score")
    assert f"{log_loss(toy.y, toy.arrays(2)[0]):.5f}" in read(cast.owner, dry_run)
    assert Submission.objects.count() == 1


def test_each_model_of_a_bulk_upload_gets_its_own_verdict(host, toy):
    host.create(toy)
    frames = [frame.rename(columns={"prediction": "good"}) for frame in toy.frames(*toy.arrays(1))]
    files = {
        part: csv(frame.assign(bad=frame["good"] * 100)) for part, frame in zip(("oof", "test"), frames, strict=True)
    }
    batch = upload(host, files, amount="many").url
    assert "Finding the models" in read(host, batch)
    run_jobs("score")
    page = read(host, batch)
    assert "1 accepted" in page and "1 unsuccessful" in page and page.index("Rejected") < page.index("Accepted")
    assert Submission.objects.get(name="bad").problems[0]["message"].replace("`", "") in page


def test_the_code_samples_are_for_this_server_and_competition(host, toy, settings):
    settings.PUBLIC_URL = "https://stack.example.org"
    host.create(toy)
    snippets = host.browser.get("/c/toy/upload/").context["snippets"]
    assert 'foldstack.Client("https://stack.example.org").competition("toy")' in snippets["Python"]
    assert all("https://stack.example.org/api/v1/competitions/toy" in snippets[name] for name in ("R", "curl"))


def test_before_the_start_a_team_gets_neither_the_form_nor_the_data(cast):
    cast.host.call("PATCH", "/competitions/toy", {"starts_at": "2099-01-01T00:00:00Z"})
    page = read(cast.owner, "/c/toy/upload/")
    assert "starts on 1 Jan 2099" in page and "Dry run" not in page
    assert "train.csv" not in read(cast.owner, "/c/toy/")
