import pytest
from django.utils import timezone
from django.utils.html import strip_tags

from foldstack_platform.competitions.models import Competition
from foldstack_platform.jobs.leases import MAX_ATTEMPTS, LeaseLost, claim
from foldstack_platform.jobs.models import Job
from foldstack_platform.submissions.judging import score_submission
from foldstack_platform.submissions.models import Submission
from tests.support.people import run_jobs
from tests.support.problems import Toy

PAGE = "/operations/jobs/"


def press(person, job, button):
    return person.browser.post(f"{PAGE}{job.pk}/{button}/").status_code


def give_up(error):
    Job.objects.filter(kind="score").update(attempts=MAX_ATTEMPTS - 1)
    lease = claim("score")
    lease.fail(error)
    return lease.job


def test_only_administrators_see_or_touch_jobs(queued, host, client):
    job = Job.objects.get(kind="score")
    assert client.get(PAGE).url.startswith("/accounts/login/")
    assert (host.browser.get(PAGE).status_code, press(host, job, "cancel"), press(host, job, "retry")) == (403,) * 3
    assert Job.objects.get(pk=job.pk).state == "queued"


def test_page_shows_a_failure_as_text_and_filters_by_state(queued, administrator):
    job = give_up("<b>broken</b>")
    failed = administrator.browser.get(PAGE, {"state": "failed"})
    assert list(failed.context["page"]) == [job]
    assert "&lt;b&gt;broken" in failed.text
    assert f"{PAGE}{job.pk}/retry/" in failed.text
    assert not administrator.browser.get(PAGE, {"state": "failed", "queue": "train"}).context["page"]
    assert len(administrator.browser.get(PAGE, {"state": "\0"}).context["page"]) == Job.objects.count()


def test_cancelled_job_writes_nothing_and_its_upload_gets_a_verdict(queued, host, administrator):
    lease = claim("score")
    assert press(administrator, lease.job, "cancel") == 302
    with pytest.raises(LeaseLost):
        score_submission(Submission.objects.get(), lease)
    submission = host.get(f"/submissions/{queued}")
    assert (submission["state"], submission["problems"][0]["code"]) == ("failed", "cancelled")
    assert press(administrator, lease.job, "cancel") == 409


def test_retried_job_scores_its_upload_once(queued, host, administrator):
    job = give_up("broken")
    assert [press(administrator, job, "retry") for _ in range(2)] == [302, 404]
    run_jobs("score")
    submission = host.get(f"/submissions/{queued}")
    assert (submission["state"], submission["problems"]) == ("accepted", [])
    assert press(administrator, Job.objects.get(kind="score"), "retry") == 409


def test_retry_cannot_change_a_closed_competition(queued, administrator):
    job = give_up("broken")
    Competition.objects.update(closed_at=timezone.now())
    assert press(administrator, job, "retry") == 409
    assert Submission.objects.get().state == "failed"


def test_retrying_one_fold_brings_back_the_whole_training(host, administrator):
    host.create(Toy(features=True), n_folds=2)
    queued = host.call("POST", "/competitions/toy/submissions", form={"name": "trained", "catalogue": "linear"})
    first, second = Job.objects.filter(kind="fit")
    press(administrator, first, "cancel")
    assert host.get(f"/submissions/{queued['id']}")["state"] == "failed"
    assert (press(administrator, second, "retry"), press(administrator, first, "retry")) == (409, 302)
    run_jobs("train", "score")
    assert host.get(f"/submissions/{queued['id']}")["state"] == "accepted"


def test_job_names_its_model_and_author_and_links_only_where_the_page_opens(host, administrator):
    host.create(Toy(features=True), n_folds=2)
    queued = host.call("POST", "/competitions/toy/submissions", form={"name": "my forest", "catalogue": "linear"})
    link = f'href="/submissions/{queued["id"]}/"'
    outside = administrator.browser.get(PAGE)
    assert "Train my forest, fold 1" in " ".join(strip_tags(outside.text).split())
    assert ", for host" in outside.text and link not in outside.text
    host.invite(administrator)
    assert link in administrator.browser.get(PAGE).text


def test_buttons_return_to_the_same_filter(queued, administrator):
    job = give_up("broken")
    button = f"{PAGE}{job.pk}/retry/?state=failed"
    assert button in administrator.browser.get(PAGE, {"state": "failed"}).text
    assert administrator.browser.post(button).url == f"{PAGE}?state=failed"
