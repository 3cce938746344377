from django.urls import path

from foldstack_platform import health
from foldstack_platform.operations import metrics, views

urlpatterns = [
    path("readyz", health.readyz, name="readyz"),
    path("metrics", metrics.scrape, name="metrics"),
    path("operations/jobs/", views.jobs, name="jobs"),
    path("operations/jobs/<int:job_id>/retry/", views.retry_job, name="job_retry"),
    path("operations/jobs/<int:job_id>/cancel/", views.cancel_job, name="job_cancel"),
]
