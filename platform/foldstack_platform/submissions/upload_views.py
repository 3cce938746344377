"""The upload page, and the results of a bulk upload and of a dry run."""

from django.contrib.auth.decorators import login_required
from django.db.models import Case, When
from django.http import HttpResponse
from django.shortcuts import redirect
from django.template.loader import render_to_string
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from foldstack_platform.competitions.models import Competition
from foldstack_platform.pages.forms import posted, refusals_into, status_for
from foldstack_platform.pages.helpers import PageRequest, paginate, render_tab, seat_in, site_url
from foldstack_platform.submissions import intake, queries
from foldstack_platform.submissions.folders import packed_folder
from foldstack_platform.submissions.showing import STATES, count_states
from foldstack_platform.submissions.upload_forms import UploadForm, chosen_options
from foldstack_platform.teams.access import require_competitor, require_member, require_ready
from foldstack_platform.teams.models import Membership
from foldstack_platform.teams.quotas import quota_of
from foldstack_stacking.problems import Refusal
from foldstack_submissions.limits import MAX_ARCHIVE_ENTRIES, MAX_UNPACKED_BYTES

LANGUAGES = ("Python", "R", "curl")


@login_required
@never_cache
def upload(request: PageRequest, slug: str) -> HttpResponse:
    seat = seat_in(request, slug)
    require_ready(seat.competition)
    form = UploadForm(seat.team, posted(request), request.FILES or None)
    if form.is_valid():
        with refusals_into(form):
            return _send(request, seat.competition, form)
    context = {
        "form": form,
        "barred": _why_barred(seat),
        "quota": quota_of(seat.team),
        "options": chosen_options(request.POST or request.GET),
        "folder_limits": {"files": MAX_ARCHIVE_ENTRIES, "bytes": MAX_UNPACKED_BYTES},
        "snippets": _snippets(request, seat.competition),
    }
    return render_tab(request, "uploads/upload.html", seat, context, status_for(form))


def _send(request: PageRequest, competition: Competition, form: UploadForm) -> HttpResponse:
    if (folder := form.cleaned_data["folder"]) is not None:
        with packed_folder(folder, form.cleaned_data["listing"]) as packed:
            return redirect("batch", intake.submit_batch(actor=request.user, competition=competition, oof=packed).pk)
    sent = {"actor": request.user, "competition": competition, **form.chosen_files()}
    if form.cleaned_data["dry_run"]:
        return redirect("dry_run", intake.start_trial(**sent, options=form.reading_options()).pk)
    if form.cleaned_data["amount"] == "many":
        return redirect("batch", intake.submit_batch(**sent).pk)
    return redirect(
        "submission", intake.submit_predictions(**sent, **form.description(), options=form.reading_options()).pk
    )


def _why_barred(seat: Membership) -> Refusal | None:
    try:
        require_competitor(seat.user, seat.competition)
    except Refusal as refusal:
        return refusal
    return None


def _snippets(request: PageRequest, competition: Competition) -> dict[str, str]:
    context = {"url": site_url(request), "competition": competition, "has_test": bool(competition.facts["n_test"])}
    return {name: render_to_string(f"uploads/snippets/{name.lower()}.txt", context).strip() for name in LANGUAGES}


@login_required
@require_safe
def batch(request: PageRequest, batch_id: int) -> HttpResponse:
    batch = queries.get_batch(request.user, batch_id)
    states = count_states(batch.submissions.all())
    in_trouble = Case(When(STATES["held"] | STATES["unsuccessful"], then=0), default=1)
    page = paginate(request, queries.with_details(batch.submissions.order_by(in_trouble, "pk")))
    context = {
        "batch": batch,
        "page": page,
        "judged": page.paginator.count - states.get("pending", 0),
        "states": states,
        "live": batch.pending or "pending" in states,
    }
    return render_tab(request, "uploads/batch.html", require_member(request.user, batch.competition), context)


@login_required
@require_safe
def dry_run(request: PageRequest, trial_id: int) -> HttpResponse:
    trial = queries.get_trial(request.user, trial_id)
    twin = trial.team.submissions.filter(pk=trial.result.get("duplicate_of")).first()
    context = {"trial": trial, "twin": twin}
    return render_tab(request, "uploads/dry_run.html", require_member(request.user, trial.competition), context)
