"""Creating a competition, with a look at its file first."""

from pathlib import Path
from typing import Any

from django.contrib.auth.decorators import login_required
from django.core.files.uploadedfile import UploadedFile
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from foldstack_platform.competitions import creating
from foldstack_platform.competitions.forms.creation import CreationForm, PreviewForm
from foldstack_platform.errors import TooLarge
from foldstack_platform.files.storage import scratch_folder
from foldstack_platform.pages.forms import accepted, posted, refusals_into, status_for
from foldstack_platform.pages.helpers import PageRequest, host_seat_in
from foldstack_stacking.problems import Refusal

# A preview is read by the web process, so it gets less room than a job. Of a larger text file, the start is sent.
PREVIEW_BYTES = 64 * 2**20
FIELD_OF_CODE = {"slug_taken": "slug", "solution_needed": "solution"}


@login_required
def new_competition(request: PageRequest) -> HttpResponse:
    form = CreationForm(posted(request), request.FILES or None, initial=_earlier_attempt(request))
    if form.is_valid():
        with refusals_into(form, **FIELD_OF_CODE):
            competition = creating.create_competition(actor=request.user, **form.arguments())
            return redirect("competition", competition.slug)
    context = {"form": form, "preview_bytes": PREVIEW_BYTES}
    return render(request, "competitions/new.html", context, status=status_for(form))


def _earlier_attempt(request: PageRequest) -> dict[str, Any]:
    """After a rejection, only the files need choosing again."""
    if "again" not in request.GET:
        return {}
    earlier = host_seat_in(request, request.GET["again"]).competition
    return {"title": earlier.title, "slug": earlier.slug, "mode": earlier.mode, **earlier.setup}


@login_required
@require_POST
def preview(request: PageRequest) -> HttpResponse:
    """The parts of the form that depend on the file, for the page's script to put in place. Nothing is kept."""
    try:
        seen = _look_at(accepted(PreviewForm(request.POST, request.FILES)))
    except Refusal as refusal:
        context: dict[str, Any] = {"form": CreationForm(), "problems": refusal.problems}
    else:
        form = CreationForm(initial=seen["proposal"] | _id_fields(seen["id_columns"]))
        form.offer_columns([column["name"] for column in seen["columns"]])
        context = {
            "form": form,
            "preview": seen,
            "problems": seen["problems"],
            "excerpt": "excerpt" in request.POST,
            "shown_columns": seen["columns"][: max(map(len, seen["rows"]), default=0)],
            "task_of_column": {column["name"]: column["task"] for column in seen["columns"]},
        }
    return render(request, "competitions/setup.html", context)


def _id_fields(names: list[str]) -> dict[str, str | None]:
    """The form has room for two. More are left to be found again when the files are read."""
    first, second, *_ = [*names, None, None] if len(names) <= 2 else [None, None]
    return {"id_column": first, "second_id_column": second}


def _look_at(files: dict[str, UploadedFile | None]) -> dict[str, Any]:
    from foldstack_submissions.preview import preview
    from foldstack_submissions.tables import Source

    with scratch_folder() as folder:
        return preview(
            **{role: Source(str(file.name), _spool(file, folder / role)) for role, file in files.items() if file}
        )


def _spool(file: UploadedFile, path: Path) -> Path:
    if (file.size or 0) > PREVIEW_BYTES:
        raise TooLarge.of("too_large_to_preview", f"{file.name} is too large to preview. Type its columns' names.")
    with path.open("wb") as copy:
        copy.writelines(file.chunks())
    return path
