from typing import Any

from django.db.models import QuerySet
from django.http import StreamingHttpResponse
from ninja import File, Form, Router, Status, UploadedFile
from ninja.pagination import paginate

from foldstack_platform.rest.auth import ApiRequest
from foldstack_platform.rest.schemas import BYTES, IDEMPOTENT, Id, ScopeName, a_file, answers, given, idempotency_key
from foldstack_platform.submissions import changes, downloads, intake, queries, review, settling
from foldstack_platform.submissions.downloads import Part
from foldstack_platform.submissions.models import Batch, Submission, Trial
from foldstack_platform.submissions.queries import get_submission
from foldstack_platform.submissions.schemas import (
    BatchOut,
    DescriptionIn,
    ReadingIn,
    RereadIn,
    ReviewIn,
    SubmissionDetail,
    SubmissionIn,
    SubmissionOut,
    TrialOut,
)
from foldstack_platform.teams.access import get_competition
from foldstack_platform.training.intake import submit_model
from foldstack_stacking.problems import Refusal

router = Router()


@router.get("/competitions/{slug}/submissions", response=answers(list[SubmissionOut]))
@paginate
def list_submissions(request: ApiRequest, slug: str, scope: ScopeName = "team") -> QuerySet[Submission]:
    """Your team's submissions, newest first. With `scope=grand`, a host gets everyone's."""
    return queries.list_submissions(actor=request.auth, competition=get_competition(request.auth, slug), scope=scope)


@router.post("/competitions/{slug}/submissions", response=answers(SubmissionOut, 202), openapi_extra=IDEMPOTENT)
def submit(
    request: ApiRequest,
    slug: str,
    form: Form[SubmissionIn],
    oof: File[UploadedFile | None] = None,
    test: File[UploadedFile | None] = None,
    model: File[UploadedFile | None] = None,
) -> Status:
    """Send predictions (`oof`, and perhaps `test`), a `model` file, or a built-in model's name as `catalogue`.

    Poll the submission until its state is neither `queued` nor `running`.
    """
    shared: dict[str, Any] = {
        "actor": request.auth,
        "competition": get_competition(request.auth, slug),
        "name": form.name,
        "notes": form.notes,
        "code_url": form.code_url,
        "idempotency_key": idempotency_key(request),
    }
    if [oof is not None, model is not None, bool(form.catalogue)].count(True) != 1 or (test and not oof):
        raise Refusal.of("invalid_field", "Send exactly one of oof (with test, if any), model and catalogue.")
    if oof is not None:
        options, parents = form.reading_options(), form.parent_ids()
        return Status(202, intake.submit_predictions(**shared, oof=oof, test=test, options=options, parents=parents))
    shared |= {"catalogue": form.catalogue, "parameters": form.model_parameters(), "test_from": form.test_from}
    return Status(202, submit_model(**shared, model=model))


@router.get("/submissions/{submission_id}", response=answers(SubmissionDetail), url_name="submission")
def read_submission(request: ApiRequest, submission_id: Id) -> Submission:
    return get_submission(request.auth, submission_id)


@router.patch("/submissions/{submission_id}", response=answers(SubmissionOut))
def describe_submission(request: ApiRequest, submission_id: Id, body: DescriptionIn) -> Submission:
    submission = get_submission(request.auth, submission_id)
    return changes.describe_submission(actor=request.auth, submission=submission, changes=given(body))


@router.delete("/submissions/{submission_id}", response=answers(None, 204))
def remove_submission(request: ApiRequest, submission_id: Id) -> Status:
    """Delete a rejected or failed upload, with its files."""
    changes.remove_submission(actor=request.auth, submission=get_submission(request.auth, submission_id))
    return Status(204, None)


@router.post("/submissions/{submission_id}/withdraw", response=answers(SubmissionOut))
def withdraw_submission(request: ApiRequest, submission_id: Id) -> Submission:
    return changes.withdraw_submission(actor=request.auth, submission=get_submission(request.auth, submission_id))


@router.post("/submissions/{submission_id}/restore", response=answers(SubmissionOut))
def restore_submission(request: ApiRequest, submission_id: Id) -> Submission:
    return changes.restore_submission(actor=request.auth, submission=get_submission(request.auth, submission_id))


@router.post("/submissions/{submission_id}/review", response=answers(SubmissionOut))
def review_submission(request: ApiRequest, submission_id: Id, body: ReviewIn) -> Submission:
    """Admit or exclude it: a team's owner for the team's stack, a host for the grand stack."""
    return review.review_submission(
        actor=request.auth,
        submission=get_submission(request.auth, submission_id),
        decision=body.decision or "",
        scope=body.scope,
        reason=body.reason,
    )


@router.post("/submissions/{submission_id}/reread", response=answers(SubmissionOut, 202))
def reread_submission(request: ApiRequest, submission_id: Id, body: RereadIn) -> Status:
    """Take one of a problem's choices. A new submission by the same author replaces it, from the same files."""
    submission = get_submission(request.auth, submission_id)
    return Status(202, settling.reread_submission(actor=request.auth, submission=submission, options=body.options))


@router.post("/submissions/{submission_id}/split", response=answers(BatchOut, 202))
def split_submission(request: ApiRequest, submission_id: Id) -> Status:
    """Make a submission of each prediction column, from the same files."""
    submission = get_submission(request.auth, submission_id)
    return Status(202, settling.split_submission(actor=request.auth, submission=submission))


@router.get("/submissions/{submission_id}/files/{part}", **a_file(BYTES))
def download_original(request: ApiRequest, submission_id: Id, part: Part) -> StreamingHttpResponse:
    """The file as it was uploaded."""
    return downloads.download_original(get_submission(request.auth, submission_id), part)


@router.get("/competitions/{slug}/matrix/{part}", **a_file(BYTES))
def download_matrix(request: ApiRequest, slug: str, part: Part) -> StreamingHttpResponse:
    """Your team's accepted predictions side by side, as Parquet."""
    return downloads.download_matrix(actor=request.auth, competition=get_competition(request.auth, slug), part=part)


@router.post("/competitions/{slug}/batches", response=answers(BatchOut, 202), openapi_extra=IDEMPOTENT)
def submit_batch(
    request: ApiRequest, slug: str, oof: File[UploadedFile], test: File[UploadedFile | None] = None
) -> Status:
    """Many models at once: a zip of pairs of files, or a wide file with a column per model."""
    competition = get_competition(request.auth, slug)
    key = idempotency_key(request)
    return Status(
        202, intake.submit_batch(actor=request.auth, competition=competition, oof=oof, test=test, idempotency_key=key)
    )


@router.get("/batches/{batch_id}", response=answers(BatchOut), url_name="batch")
def read_batch(request: ApiRequest, batch_id: Id) -> Batch:
    return queries.get_batch(request.auth, batch_id)


@router.post("/competitions/{slug}/dry-runs", response=answers(TrialOut, 202))
def start_dry_run(
    request: ApiRequest,
    slug: str,
    form: Form[ReadingIn],
    oof: File[UploadedFile],
    test: File[UploadedFile | None] = None,
) -> Status:
    """Every check but those on hidden rows. It keeps no file and costs no quota."""
    competition = get_competition(request.auth, slug)
    options = form.reading_options()
    return Status(
        202, intake.start_trial(actor=request.auth, competition=competition, oof=oof, test=test, options=options)
    )


@router.get("/dry-runs/{trial_id}", response=answers(TrialOut), url_name="dry_run")
def read_dry_run(request: ApiRequest, trial_id: Id) -> Trial:
    return queries.get_trial(request.auth, trial_id)
