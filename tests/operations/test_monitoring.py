import json
import logging
import sys
from datetime import timedelta

import pytest
from django.utils import timezone
from hypothesis import given, settings
from hypothesis import strategies as st
from prometheus_client.parser import text_string_to_metric_families

from foldstack_platform import health
from foldstack_platform.files.backends import store
from foldstack_platform.jobs.models import Job
from foldstack_platform.leaderboards.schedule import start_due_rounds
from foldstack_platform.operations.doctor import examine
from foldstack_platform.operations.logs import JsonFormatter, TextFormatter, redact
from foldstack_platform.submissions.models import Submission
from foldstack_workers.sweeper import sweep
from tests.support.people import run_jobs

PLACES = (
    "GET /join/{}/ failed",
    "/accounts/login/?next=%2Fjoin%2F{}%2F",
    "/accounts/password/reset/key/1-{}/",
    "/accounts/confirm-email/{}/",
    "Authorization: Bearer {}",
    "the token fs_{} is unknown",
    "cannot reach redis://:{}@redis:6379/0",
    "postgresql://foldstack:p@{}@postgres/foldstack",
    "host=postgres password={} dbname=foldstack",
)


def scrape(caller):
    families = text_string_to_metric_families(caller.get("/metrics").content.decode())
    return {(sample.name, *sample.labels.values()): sample.value for family in families for sample in family.samples}


def findings():
    return {finding.part: finding for finding in examine()}


def test_metrics_are_for_administrators_and_the_scrapers_token(client, host, administrator, settings):
    assert client.get("/metrics", headers={"Authorization": "Bearer "}).status_code == 401
    settings.METRICS_TOKEN = "for-the-scraper"
    refused = (client, host.api, host.browser)
    assert [caller.get("/metrics").status_code for caller in refused] == [401] * 3
    assert client.get("/metrics", headers={"Authorization": "Bearer wrong"}).status_code == 401
    assert client.get("/metrics", headers={"Authorization": "Bearer for-the-scraper"}).status_code == 200
    assert administrator.browser.get("/metrics").status_code == 200


def test_metrics_follow_the_queue_the_sweeper_and_the_nightly_run(queued, administrator):
    Job.objects.filter(kind="score").update(run_after=timezone.now() - timedelta(hours=1))
    before = scrape(administrator.api)
    assert (before["foldstack_queue_depth", "score"], before["foldstack_queue_depth", "train"]) == (1, 0)
    assert before["foldstack_oldest_waiting_job_age_seconds", "score"] >= 3600
    assert before["foldstack_last_nightly_run_timestamp_seconds",] == 0
    started = timezone.now()
    start_due_rounds(started + timedelta(days=1))
    run_jobs()
    sweep()
    after = scrape(administrator.api)
    assert after["foldstack_queue_depth", "score"] == 0
    assert after["foldstack_last_nightly_run_timestamp_seconds",] > started.timestamp()
    assert after["foldstack_last_sweep_timestamp_seconds",] > started.timestamp()
    assert after["foldstack_requests_total", "/api/v1/competitions/<slug>/submissions", "202"] >= 1


def test_server_without_its_store_is_alive_but_not_ready(db, client, own_folders):
    assert client.get("/readyz").json() == {"status": "ok"}
    (own_folders / "files").rmdir()
    response = client.get("/readyz")
    assert (response.status_code, response.json()["down"]) == (503, ["store"])
    assert client.get("/healthz").status_code == 200


def test_server_with_a_full_disk_cannot_take_work(db, client, monkeypatch):
    monkeypatch.setattr(health, "LEAST_FREE_BYTES", 2**62)
    response = client.get("/healthz")
    assert (response.status_code, response.json()["down"]) == (503, ["disk"])


def test_doctor_finds_a_lost_file_and_a_queue_that_nobody_serves(own_folders, queued):
    sweep()
    healthy = findings()
    assert {healthy[part].level for part in ("database", "schema", "store", "broker", "clock", "jobs")} == {"ok"}
    lost = Submission.objects.get().oof_file.name
    store.delete(lost)
    Job.objects.filter(kind="score").update(run_after=timezone.now() - timedelta(hours=1))
    ill = findings()
    assert (ill["store"].level, ill["jobs"].level) == ("error", "error")
    assert lost in ill["store"].message
    assert "foldstack worker --queue score" in ill["jobs"].message


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.from_regex(r"[A-Za-z0-9_-]{30,43}", fullmatch=True), st.sampled_from(PLACES))
def test_no_secret_reaches_a_log_line(secret, place):
    try:
        raise ValueError(place.format(secret))
    except ValueError as error:
        record = logging.LogRecord("any", logging.ERROR, "", 0, "%s", (error,), sys.exc_info())
    record.fields = {"detail": place.format(secret)}
    line = JsonFormatter().format(record)
    assert secret not in line + TextFormatter().format(record)
    assert "[hidden]" in json.loads(line)["exception"]


@pytest.mark.parametrize("text", ["GET /api/v1/stacks/12 200", "http://127.0.0.1:8000/c/churn/", "Job 4 (score)"])
def test_ordinary_log_text_is_left_alone(text):
    assert redact(text) == text


def test_requests_are_logged_by_route_and_not_by_path(host, caplog):
    with caplog.at_level(logging.INFO, "foldstack_platform"):
        host.request("GET", "/submissions/4107")
    (fields,) = (record.fields for record in caplog.records if record.name.endswith("traffic"))
    assert (fields["route"], fields["status"]) == ("/api/v1/submissions/<submission_id>", 404)
