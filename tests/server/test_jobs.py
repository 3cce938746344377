from datetime import timedelta

import pytest
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.utils import timezone

from foldstack_platform.files.storage import discard
from foldstack_platform.jobs.leases import MAX_ATTEMPTS, LeaseLost, claim
from foldstack_platform.jobs.models import Job
from foldstack_platform.leaderboards.schedule import start_due_rounds
from foldstack_platform.submissions.judging import score_submission
from foldstack_platform.submissions.models import Admission, Submission
from foldstack_workers.runner import run_next
from foldstack_workers.sweeper import sweep
from tests.support.people import run_jobs


def upload(person, toy, seed=1):
    return person.call("POST", "/competitions/toy/submissions", form={"name": "m"}, files=toy.model(seed))["id"]


def let_leases_run_out():
    Job.objects.update(lease_expires_at=timezone.now() - timedelta(seconds=1))
    sweep()
    Job.objects.update(run_after=timezone.now())


def test_redelivered_message_scores_a_submission_once(cast, toy):
    upload(cast.owner, toy)
    assert [run_next("score") for _ in range(3)] == [True, False, False]
    assert Admission.objects.count() == 1


def test_sweeper_leaves_a_live_lease_alone(cast, toy):
    submission = upload(cast.owner, toy)
    lease = claim("score")
    sweep()
    assert lease.renew()
    assert claim("score") is None
    assert cast.owner.get(f"/submissions/{submission}")["state"] == "running"


def test_worker_that_lost_its_lease_writes_nothing(cast, toy):
    submission = upload(cast.owner, toy)
    stale = claim("score")
    let_leases_run_out()
    with pytest.raises(LeaseLost):
        score_submission(Submission.objects.get(), stale)
    assert not Admission.objects.exists()

    run_jobs("score")
    assert cast.owner.get(f"/submissions/{submission}")["state"] == "accepted"
    assert not stale.renew()


def test_upload_that_kills_every_worker_fails_and_costs_no_quota(cast, toy):
    submission = upload(cast.owner, toy)
    for _ in range(MAX_ATTEMPTS):
        assert claim("score")
        let_leases_run_out()
    failed = cast.owner.get(f"/submissions/{submission}")
    assert (failed["state"], failed["problems"][0]["code"]) == ("failed", "server_error")
    quota = cast.owner.get("/competitions/toy")["quota"]
    assert quota["remaining"] == quota["limit"]


def test_one_teams_backlog_does_not_starve_another(cast, toy):
    backlog = [upload(cast.owner, toy, seed) for seed in range(4)]
    latecomer = upload(cast.rival, toy)
    assert [claim("score").job.subject_id for _ in range(3)] == [backlog[0], latecomer, backlog[1]]


def test_one_teams_failed_refit_stops_no_other_at_night(cast, toy):
    for person, seed in ((cast.owner, 1), (cast.rival, 2)):
        person.submit(toy.model(seed))
    run_jobs()
    broken = Submission.objects.get(author=cast.rival.user).oof_array.name
    discard(broken)
    default_storage.save(broken, ContentFile(b"not an array"))

    start_due_rounds(timezone.now() + timedelta(days=1))
    run_jobs(may_crash=True)
    states = [person.get("/competitions/toy/stacks")["items"][0]["state"] for person in (cast.owner, cast.rival)]
    assert states == ["published", "failed"]
    assert cast.owner.get("/competitions/toy/leaderboard")["kind"] == "nightly"
