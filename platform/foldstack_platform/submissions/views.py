"""The list of submissions, and one submission with all that can be done to it."""

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe
from django_htmx.http import HttpResponseClientRefresh

from foldstack_platform.jobs.models import Progress
from foldstack_platform.pages.forms import accepted, refusals_into, status_for
from foldstack_platform.pages.helpers import PageRequest, render_tab, seat_in
from foldstack_platform.pages.tables import Column, table_of_query
from foldstack_platform.submissions import changes, review, settling, showing
from foldstack_platform.submissions.forms import ChoiceForm, DescriptionForm, ReviewForm
from foldstack_platform.submissions.models import Scope, Submission
from foldstack_platform.submissions.queries import get_submission, labelled, list_submissions
from foldstack_platform.teams.access import require_member, require_ready


@login_required
@require_safe
def submission_list(request: PageRequest, slug: str) -> HttpResponse:
    seat = seat_in(request, slug)
    competition, scope = seat.competition, request.GET.get("scope", Scope.TEAM)
    require_ready(competition)
    submissions = list_submissions(actor=request.user, competition=competition, scope=scope)
    everyone, high_first = scope == Scope.GRAND and competition.hosted, competition.scorer.greater_is_better
    columns = [
        Column("label", "Submission", text=True),
        Column("author__username", "By", text=True, wide=True),
        *([Column("team__name", "Team", text=True, wide=True)] if everyone else []),
        Column("cv_score", "Score", high_first),
        *([Column("entry__public_score", "Public", high_first, wide=True)] if competition.public_labels else []),
        Column("created_at", "Sent", descending=True, wide=True),
    ]
    state = request.GET.get("state", "")
    chosen = submissions.filter(showing.STATES.get(state, Q())).defer("report", "notes")
    if everyone:
        chosen = labelled(chosen, among="competition")
    table = table_of_query(request, chosen, columns, "created_at")
    counts = showing.count_states(submissions)
    context = {
        "table": table,
        "rows": [(row, row.admission_to(Scope.GRAND) if everyone else None) for row in table.page],
        "everyone": everyone,
        "state": state if state in showing.STATES else "",
        "counts": counts,
        "removable": changes.removable_by(seat).count() if "unsuccessful" in counts and not everyone else 0,
        "open": competition.accepts_changes,
    }
    return render_tab(request, "submissions/list.html", seat, context)


@login_required
@require_safe
def submission_page(request: PageRequest, submission_id: int) -> HttpResponse:
    submission = get_submission(request.user, submission_id)
    if request.htmx and "watch" in request.GET:  # a failed submission's page asks whether it was retried
        return HttpResponse(status=204) if submission.progress == Progress.FAILED else HttpResponseClientRefresh()
    initial = {name: getattr(submission, name) for name in DescriptionForm.base_fields}
    return _page(request, submission, DescriptionForm(initial=initial))


def _page(request: PageRequest, submission: Submission, form: DescriptionForm) -> HttpResponse:
    seat = require_member(request.user, submission.competition)
    is_open, is_author = submission.competition.accepts_changes, changes.may_change(request.user, submission)
    choices = [choice for problem in submission.open_problems for choice in problem.get("choices", ())]
    context = {
        "submission": submission,
        "form": form,
        "live": submission.pending and not form.is_bound,
        "open": is_open,
        "may_change": is_open and is_author,
        "may_remove": is_author and submission.removable,
        "many_columns": sum(choice["option"] == "columns" for choice in choices) > 1,
        "rulings": showing.rulings(submission, seat),
        "events": review.history_of(actor=request.user, submission=submission),
    }
    if submission.progress == Progress.DONE:
        context |= showing.results(submission, seat)
    return render_tab(request, "submissions/submission.html", seat, context, status_for(form))


@login_required
@require_POST
def describe(request: PageRequest, submission_id: int) -> HttpResponse:
    submission, form = get_submission(request.user, submission_id), DescriptionForm(request.POST)
    changes.require_author(request.user, submission)
    if form.is_valid():
        with refusals_into(form):
            changes.describe_submission(actor=request.user, submission=submission, changes=form.cleaned_data)
            messages.success(request, "Saved.")
            return redirect("submission", submission_id)
    return _page(request, submission, form)


@login_required
@require_POST
def reread(request: PageRequest, submission_id: int) -> HttpResponse:
    submission = get_submission(request.user, submission_id)
    choice = accepted(ChoiceForm(request.POST))
    options = {choice["option"]: choice["value"]}
    return redirect(
        "submission", settling.reread_submission(actor=request.user, submission=submission, options=options).pk
    )


@login_required
@require_POST
def split(request: PageRequest, submission_id: int) -> HttpResponse:
    batch = settling.split_submission(actor=request.user, submission=get_submission(request.user, submission_id))
    return redirect("batch", batch.pk)


@login_required
@require_POST
def rule(request: PageRequest, submission_id: int) -> HttpResponse:
    """Pressed in the list, it leads back there: the query of its address is the list's."""
    submission = get_submission(request.user, submission_id)
    ruling = accepted(ReviewForm(request.POST))
    review.review_submission(actor=request.user, submission=submission, **ruling)
    messages.success(request, f"Your ruling on {submission.label} is logged, and counts from the next refit.")
    if request.GET:
        return redirect(f"{reverse('submissions', args=[submission.competition.slug])}?{request.GET.urlencode()}")
    return redirect("submission", submission_id)


@login_required
@require_POST
def withdraw(request: PageRequest, submission_id: int) -> HttpResponse:
    changes.withdraw_submission(actor=request.user, submission=get_submission(request.user, submission_id))
    return redirect("submission", submission_id)


@login_required
@require_POST
def restore(request: PageRequest, submission_id: int) -> HttpResponse:
    changes.restore_submission(actor=request.user, submission=get_submission(request.user, submission_id))
    return redirect("submission", submission_id)


@login_required
@require_POST
def remove(request: PageRequest, submission_id: int) -> HttpResponse:
    submission = get_submission(request.user, submission_id)
    changes.remove_submission(actor=request.user, submission=submission)
    messages.success(request, f"{submission.label} is removed.")
    return redirect("submissions", submission.competition.slug)


@login_required
@require_POST
def clear(request: PageRequest, slug: str) -> HttpResponse:
    count = changes.remove_unsuccessful(actor=request.user, competition=seat_in(request, slug).competition)
    messages.success(request, f"Removed {count:,} unsuccessful upload{'' if count == 1 else 's'}.")
    return redirect("submissions", slug)
