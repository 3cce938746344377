"""Prometheus metrics. All but the disk and the traffic come from the database, so any web process can be asked."""

import shutil
from collections.abc import Iterator

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.utils.crypto import constant_time_compare
from django.views.decorators.http import require_safe
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from foldstack_platform.accounts.tokens import user_for_token
from foldstack_platform.operations.status import last_nightly_run, last_sweep, queue_statuses
from foldstack_platform.operations.traffic import TRAFFIC
from foldstack_platform.rest.failures import error_response
from foldstack_stacking.problems import Refusal

QUEUE_GAUGES = {
    "due": ("foldstack_queue_depth", "Jobs that are due and wait for a worker."),
    "running": ("foldstack_jobs_running", "Jobs that a worker holds."),
    "failed": ("foldstack_jobs_failed", "Jobs that used up their attempts, until retried or removed."),
    "longest_wait": ("foldstack_oldest_waiting_job_age_seconds", "How long the oldest due job has waited."),
    "longest_run": ("foldstack_oldest_running_job_age_seconds", "How long the oldest running job has run."),
}


class ServerCollector(Collector):
    def collect(self) -> Iterator[GaugeMetricFamily]:
        queues = queue_statuses()
        for attribute, (name, meaning) in QUEUE_GAUGES.items():
            gauge = GaugeMetricFamily(name, meaning, labels=["queue"])
            for queue in queues:
                gauge.add_metric([queue.name], getattr(queue, attribute))
            yield gauge
        nightly = last_nightly_run()
        yield GaugeMetricFamily(
            "foldstack_last_nightly_run_timestamp_seconds",
            "When a nightly run last finished, or 0.",
            nightly.timestamp() if nightly else 0,
        )
        yield GaugeMetricFamily(
            "foldstack_last_sweep_timestamp_seconds", "When the sweeper last ran, or 0.", last_sweep()
        )
        yield GaugeMetricFamily(
            "foldstack_disk_free_bytes", "Room in this process's data folder.", shutil.disk_usage(settings.HOME).free
        )


def _may_scrape(request: HttpRequest) -> bool:
    token = request.headers.get("Authorization", "").removeprefix("Bearer ")
    if settings.METRICS_TOKEN and constant_time_compare(token, settings.METRICS_TOKEN):
        return True
    user = user_for_token(token) if token else request.user
    return user is not None and user.is_staff


@require_safe
def scrape(request: HttpRequest) -> HttpResponse:
    if not _may_scrape(request):
        message = "Send FOLDSTACK_METRICS_TOKEN, or an administrator's API token, as 'Authorization: Bearer TOKEN'."
        response = error_response(Refusal.of("admin_only", message), 401)
        response["WWW-Authenticate"] = "Bearer"
        return response
    return HttpResponse(generate_latest(ServerCollector()) + generate_latest(TRAFFIC), CONTENT_TYPE_LATEST)
