from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe

from foldstack_platform.jobs.kinds import QUEUES
from foldstack_platform.jobs.models import Job
from foldstack_platform.operations import administration
from foldstack_platform.operations.status import last_nightly_run, queue_statuses, sweeper_is_running
from foldstack_platform.operations.subjects import describe_jobs
from foldstack_platform.pages.helpers import PageRequest, paginate


@login_required
@require_safe
def jobs(request: PageRequest) -> HttpResponse:
    every = administration.list_jobs(actor=request.user)
    offered = {"state": Job.State.values, "queue": list(QUEUES)}
    chosen = {name: request.GET[name] for name, values in offered.items() if request.GET.get(name) in values}
    page = paginate(request, every.filter(**chosen))
    context = {
        "page": page,
        "rows": describe_jobs(actor=request.user, jobs=page),
        "states": offered["state"],
        "chosen": chosen,
        "queues": queue_statuses(),
        "last_nightly": last_nightly_run(),
        "sweeper_is_running": sweeper_is_running(),
    }
    return render(request, "operations/jobs.html", context)


@login_required
@require_POST
def retry_job(request: PageRequest, job_id: int) -> HttpResponse:
    again = administration.retry_job(actor=request.user, job_id=job_id)
    messages.success(request, f"Job {job_id} is queued again, as job {again.pk}.")
    return _back_to_the_list(request)


@login_required
@require_POST
def cancel_job(request: PageRequest, job_id: int) -> HttpResponse:
    administration.cancel_job(actor=request.user, job_id=job_id)
    messages.success(request, f"Job {job_id} is cancelled.")
    return _back_to_the_list(request)


def _back_to_the_list(request: PageRequest) -> HttpResponse:
    """Each button's address carries the list's filter and page."""
    return redirect(reverse("jobs", query=request.GET))
