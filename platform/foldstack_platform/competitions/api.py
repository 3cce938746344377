from django.db.models import QuerySet
from django.http import StreamingHttpResponse
from ninja import File, Form, Router, Status, UploadedFile
from ninja.pagination import paginate

from foldstack_platform.competitions import audit, creating, hosting
from foldstack_platform.competitions.downloads import DOWNLOADS, download_data, download_route
from foldstack_platform.competitions.models import AuditEvent, Competition
from foldstack_platform.competitions.schemas import (
    CompetitionBrief,
    CompetitionIn,
    CompetitionOut,
    EventOut,
    SettingsIn,
    SettingsPatch,
    SetupIn,
)
from foldstack_platform.rest.auth import ApiRequest
from foldstack_platform.rest.schemas import BYTES, a_file, answers, given
from foldstack_platform.teams.access import competitions_visible_to, get_competition
from foldstack_submissions.one_target import only_target
from foldstack_submissions.wording import join_names

router = Router()


@router.get("/competitions", response=answers(list[CompetitionBrief]))
@paginate
def list_competitions(request: ApiRequest) -> QuerySet[Competition]:
    return competitions_visible_to(request.auth)


@router.post("/competitions", response=answers(CompetitionOut, 202))
def create_competition(
    request: ApiRequest,
    form: Form[CompetitionIn],
    train: File[UploadedFile],
    test: File[UploadedFile | None] = None,
    solution: File[UploadedFile | None] = None,
    folds: File[UploadedFile | None] = None,
    sample: File[UploadedFile | None] = None,
) -> Status:
    """Create a private competition, with you as its host. Poll it until its state is `ready`."""
    # A field that is sent twice would otherwise keep its last value in silence.
    form.target_column = only_target(request.POST.getlist("target_column"))
    if len(id_columns := request.POST.getlist("id_column")) > 1:
        form.id_column = join_names(id_columns)
    competition = creating.create_competition(
        actor=request.auth,
        slug=form.slug,
        mode=form.mode,
        setup=form.part(SetupIn),
        settings=form.part(SettingsIn),
        files={"train": train, "test": test, "solution": solution, "folds": folds, "sample": sample},
    )
    return Status(202, competition)


@router.get("/competitions/{slug}", response=answers(CompetitionOut), url_name="competition")
def read_competition(request: ApiRequest, slug: str) -> Competition:
    return get_competition(request.auth, slug)


@router.patch("/competitions/{slug}", response=answers(CompetitionOut))
def change_settings(request: ApiRequest, slug: str, body: SettingsPatch) -> Competition:
    competition = get_competition(request.auth, slug)
    return hosting.change_settings(actor=request.auth, competition=competition, settings=given(body))


@router.delete("/competitions/{slug}", response=answers(None, 204))
def delete_competition(request: ApiRequest, slug: str) -> Status:
    """Delete it with every submission, stack and file."""
    creating.delete_competition(actor=request.auth, competition=get_competition(request.auth, slug))
    return Status(204, None)


@router.post("/competitions/{slug}/close", response=answers(CompetitionOut, 202))
def close_now(request: ApiRequest, slug: str) -> Status:
    """Move the deadline to now. Poll until the phase is `closed`."""
    return Status(202, hosting.close_now(actor=request.auth, competition=get_competition(request.auth, slug)))


@router.post("/competitions/{slug}/reopen", response=answers(CompetitionOut))
def reopen_workspace(request: ApiRequest, slug: str) -> Competition:
    """Open a closed workspace again, with no deadline. A hosted competition stays closed."""
    return hosting.reopen_workspace(actor=request.auth, competition=get_competition(request.auth, slug))


@router.get("/competitions/{slug}/audit", response=answers(list[EventOut]))
@paginate
def audit_log(request: ApiRequest, slug: str) -> QuerySet[AuditEvent]:
    return audit.audit_log(actor=request.auth, competition=get_competition(request.auth, slug))


def _add_download(filename: str) -> None:
    name = download_route(filename)
    media_type = "text/csv" if filename.endswith(".csv") else BYTES

    @router.get(
        f"/competitions/{{slug}}/{filename}", operation_id=name, url_name=name, summary=filename, **a_file(media_type)
    )
    def download(request: ApiRequest, slug: str) -> StreamingHttpResponse:
        return download_data(actor=request.auth, competition=get_competition(request.auth, slug), filename=filename)


for _filename in DOWNLOADS:
    _add_download(_filename)
