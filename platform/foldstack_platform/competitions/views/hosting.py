"""A host's pages: the settings, the close, deletion and the audit log."""

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST, require_safe

from foldstack_platform.competitions import audit, creating, hosting
from foldstack_platform.competitions.forms.settings import SettingsForm
from foldstack_platform.pages.forms import posted, refusals_into, status_for
from foldstack_platform.pages.helpers import PageRequest, host_seat_in, paginate, render_tab
from foldstack_stacking.problems import Refusal


@login_required
def settings(request: PageRequest, slug: str) -> HttpResponse:
    seat = host_seat_in(request, slug)
    form = SettingsForm(seat.competition, posted(request))
    if form.is_valid():
        with refusals_into(form):
            hosting.change_settings(actor=request.user, competition=seat.competition, settings=form.changes())
            messages.success(request, "The settings are saved.")
            return redirect("settings", slug)
    return render_tab(request, "competitions/settings.html", seat, {"form": form}, status_for(form))


@login_required
@require_POST
def close_now(request: PageRequest, slug: str) -> HttpResponse:
    hosting.close_now(actor=request.user, competition=host_seat_in(request, slug).competition)
    return redirect("competition", slug)


@login_required
@require_POST
def reopen_workspace(request: PageRequest, slug: str) -> HttpResponse:
    hosting.reopen_workspace(actor=request.user, competition=host_seat_in(request, slug).competition)
    messages.success(request, "The workspace is open again.")
    return redirect("competition", slug)


@login_required
@require_POST
def release_grand_stack(request: PageRequest, slug: str) -> HttpResponse:
    competition = host_seat_in(request, slug).competition
    released = request.POST.get("released") == "yes"
    hosting.change_settings(actor=request.user, competition=competition, settings={"grand_stack_released": released})
    messages.success(request, f"The grand stack's predictions are {'released' if released else 'private again'}.")
    return redirect("settings", slug)


@login_required
@require_POST
def delete_competition(request: PageRequest, slug: str) -> HttpResponse:
    competition = host_seat_in(request, slug).competition
    if request.POST.get("confirmation", "").strip() != slug:
        raise Refusal.of("not_confirmed", f"Nothing was deleted. Type {slug} to confirm.")
    creating.delete_competition(actor=request.user, competition=competition)
    messages.success(request, f"{competition.title} is deleted, with all its files.")
    return redirect("home")


@login_required
@require_safe
def audit_log(request: PageRequest, slug: str) -> HttpResponse:
    seat = host_seat_in(request, slug)
    events = audit.audit_log(actor=request.user, competition=seat.competition)
    return render_tab(request, "competitions/audit.html", seat, {"page": paginate(request, events)})
