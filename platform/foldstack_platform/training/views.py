from collections.abc import Callable
from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpResponse
from django.shortcuts import redirect
from django.template.defaultfilters import pluralize
from django.views.decorators.http import require_http_methods, require_POST

from foldstack_platform.competitions.models import Competition
from foldstack_platform.errors import found
from foldstack_platform.pages.forms import refusals_into, status_for
from foldstack_platform.pages.helpers import PageRequest, render_tab, seat_in
from foldstack_platform.stacks.models import Stack
from foldstack_platform.stacks.queries import get_stack, require_published
from foldstack_platform.submissions.queries import get_submission
from foldstack_platform.teams.access import require_competitor, require_data_access, require_member
from foldstack_platform.teams.quotas import quota_of
from foldstack_platform.training import intake, requests
from foldstack_platform.training.forms import AxesForm, CatalogueForm, FileForm, RowsForm
from foldstack_platform.training.models import Boundary, Prediction
from foldstack_platform.training.queries import R, get_run, reach_of, runs_visible_to
from foldstack_platform.training.tables import varying_features
from foldstack_platform.training.workers import offer_for
from foldstack_stacking.problems import Refusal

RUNS_SHOWN = 10
EXAMPLE = """\
import skrub

def build():
    return skrub.tabular_pipeline("{kind}")"""

form_page = require_http_methods(["GET", "HEAD", "POST"])


@login_required
@form_page
def train(request: PageRequest, slug: str) -> HttpResponse:
    seat = seat_in(request, slug)
    competition = seat.competition
    require_data_access(request.user, competition)
    offer = offer_for(actor=request.user, competition=competition)
    entries = {entry.name: entry for entry in offer.catalogue}
    entry = found(entries.get(request.GET.get("model", "lightgbm")), "built-in model")
    sent_file = request.method == "POST" and "built_in" not in request.POST
    built_in = CatalogueForm(entry, request.POST if "built_in" in request.POST else None)
    own = FileForm(request.POST, request.FILES) if sent_file else FileForm()
    form = own if sent_file else built_in
    if form.is_valid():
        with refusals_into(form):
            submission = intake.submit_model(actor=request.user, competition=competition, **form.arguments())
            return redirect("submission", submission.pk)
    context = {
        "offer": offer,
        "barred": _why_barred(request, competition),
        "built_in": built_in,
        "own": own,
        "quota": quota_of(seat.team),
        "example": EXAMPLE.format(kind="regressor" if competition.task == "regression" else "classifier"),
    }
    return render_tab(request, "training/train.html", seat, context, status_for(form))


def _why_barred(request: PageRequest, competition: Competition) -> Refusal | None:
    try:
        require_competitor(request.user, competition)
    except Refusal as refusal:
        return refusal
    return None


@login_required
@require_POST
def train_starters(request: PageRequest, slug: str) -> HttpResponse:
    count = len(intake.train_starters(actor=request.user, competition=seat_in(request, slug).competition))
    messages.success(request, f"Training {count} model{pluralize(count)}. The stack follows as they finish.")
    return redirect("submissions", slug)


@login_required
@require_POST
def cancel_training(request: PageRequest, submission_id: int) -> HttpResponse:
    intake.cancel_training(actor=request.user, submission=get_submission(request.user, submission_id))
    return redirect("submission", submission_id)


@login_required
@form_page
def stack_predict(request: PageRequest, stack_id: int) -> HttpResponse:
    stack = get_stack(request.user, stack_id)
    form = RowsForm(request.POST, request.FILES) if request.method == "POST" else RowsForm()
    return _run_page(request, stack, form, Prediction, requests.request_prediction, "training/predict.html")


@login_required
@form_page
def stack_boundary(request: PageRequest, stack_id: int) -> HttpResponse:
    stack = get_stack(request.user, stack_id)
    form = AxesForm(varying_features(stack.competition), request.POST if request.method == "POST" else None)
    return _run_page(request, stack, form, Boundary, requests.request_boundary, "training/boundary.html")


@login_required
@require_POST
def cancel_prediction(request: PageRequest, prediction_id: int) -> HttpResponse:
    run = requests.cancel_run(actor=request.user, run=get_run(request.user, Prediction, prediction_id))
    return redirect("stack_predict", run.stack_id)


@login_required
@require_POST
def cancel_boundary(request: PageRequest, boundary_id: int) -> HttpResponse:
    run = requests.cancel_run(actor=request.user, run=get_run(request.user, Boundary, boundary_id))
    return redirect("stack_boundary", run.stack_id)


def _run_page(
    request: PageRequest, stack: Stack, form: forms.Form, kind: type[R], start: Callable[..., R], template: str
) -> HttpResponse:
    require_published(stack)
    if form.is_valid():
        with refusals_into(form):
            only = "trainable_only" in request.POST
            run = start(actor=request.user, stack=stack, trainable_only=only, **form.cleaned_data)
            return redirect(f"{request.path}#run-{run.pk}")
    runs = list(runs_visible_to(request.user, kind).filter(stack=stack)[:RUNS_SHOWN])
    context: dict[str, Any] = {
        "stack": stack,
        "reach": reach_of(stack),
        "form": form,
        "runs": runs,
        "live": not form.errors and any(run.pending and run.author == request.user for run in runs),
    }
    return render_tab(request, template, require_member(request.user, stack.competition), context, status_for(form))
