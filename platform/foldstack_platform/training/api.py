from django.http import StreamingHttpResponse
from ninja import File, Form, Router, Status, UploadedFile

from foldstack_platform.files.storage import download_upload
from foldstack_platform.rest.auth import ApiRequest
from foldstack_platform.rest.schemas import BYTES, Id, a_file, answers
from foldstack_platform.stacks.queries import get_stack
from foldstack_platform.submissions.models import Submission
from foldstack_platform.submissions.queries import get_submission
from foldstack_platform.submissions.schemas import SubmissionOut
from foldstack_platform.teams.access import get_competition
from foldstack_platform.training import intake, requests
from foldstack_platform.training.models import Boundary, Prediction, Training
from foldstack_platform.training.queries import get_run, training_of
from foldstack_platform.training.schemas import BoundaryIn, BoundaryOut, OfferOut, PredictionOut, TrainingOut
from foldstack_platform.training.workers import Offer, offer_for

router = Router()


@router.get("/competitions/{slug}/catalogue", response=answers(OfferOut))
def read_catalogue(request: ApiRequest, slug: str) -> Offer:
    """The built-in models with their parameters, and what the workers offer to contributed ones."""
    return offer_for(actor=request.auth, competition=get_competition(request.auth, slug))


@router.post("/competitions/{slug}/starters", response=answers(list[SubmissionOut], 202))
def train_starters(request: ApiRequest, slug: str) -> Status:
    """Train a diverse set of built-in models, chosen from the table's shape. Each is one submission."""
    return Status(202, intake.train_starters(actor=request.auth, competition=get_competition(request.auth, slug)))


@router.get("/submissions/{submission_id}/training", response=answers(TrainingOut))
def read_training(request: ApiRequest, submission_id: Id) -> Training:
    """A base model's progress, fold by fold, and its log."""
    return training_of(get_submission(request.auth, submission_id))


@router.post("/submissions/{submission_id}/cancel", response=answers(SubmissionOut))
def cancel_training(request: ApiRequest, submission_id: Id) -> Submission:
    """Stop a base model's training. It becomes `rejected`, and costs no quota."""
    return intake.cancel_training(actor=request.auth, submission=get_submission(request.auth, submission_id))


@router.get("/submissions/{submission_id}/model", **a_file(BYTES))
def download_contributed_model(request: ApiRequest, submission_id: Id) -> StreamingHttpResponse:
    """The .py or .skops file as it was uploaded."""
    training = training_of(get_submission(request.auth, submission_id))
    return download_upload(training.model_file, training.model_name)


@router.post("/stacks/{stack_id}/predictions", response=answers(PredictionOut, 202))
def predict_rows(
    request: ApiRequest, stack_id: Id, rows: File[UploadedFile], trainable_only: Form[bool] = False
) -> Status:
    """Predict a table of new rows from the kept fold models.

    Where members came as prediction files it answers 409 and names them; `trainable_only` then re-fits without them.
    """
    stack = get_stack(request.auth, stack_id)
    return Status(
        202, requests.request_prediction(actor=request.auth, stack=stack, rows=rows, trainable_only=trainable_only)
    )


@router.get("/predictions/{prediction_id}", response=answers(PredictionOut))
def read_prediction(request: ApiRequest, prediction_id: Id) -> Prediction:
    return get_run(request.auth, Prediction, prediction_id)


@router.post("/predictions/{prediction_id}/cancel", response=answers(PredictionOut))
def cancel_prediction(request: ApiRequest, prediction_id: Id) -> Prediction:
    """Stop it, whether it waits or runs. It becomes `rejected`, with the problem `cancelled`."""
    return requests.cancel_run(actor=request.auth, run=get_run(request.auth, Prediction, prediction_id))


@router.get("/predictions/{prediction_id}/predictions.csv", **a_file())
def download_prediction(request: ApiRequest, prediction_id: Id) -> StreamingHttpResponse:
    return requests.download_result(get_run(request.auth, Prediction, prediction_id))


@router.post("/stacks/{stack_id}/boundaries", response=answers(BoundaryOut, 202))
def draw_boundary(request: ApiRequest, stack_id: Id, body: BoundaryIn) -> Status:
    """Draw the stack and its best members over two numeric features."""
    stack = get_stack(request.auth, stack_id)
    return Status(202, requests.request_boundary(actor=request.auth, stack=stack, **body.model_dump()))


@router.get("/boundaries/{boundary_id}", response=answers(BoundaryOut))
def read_boundary(request: ApiRequest, boundary_id: Id) -> Boundary:
    return get_run(request.auth, Boundary, boundary_id)


@router.post("/boundaries/{boundary_id}/cancel", response=answers(BoundaryOut))
def cancel_boundary(request: ApiRequest, boundary_id: Id) -> Boundary:
    """Stop it, whether it waits or runs. It becomes `rejected`, with the problem `cancelled`."""
    return requests.cancel_run(actor=request.auth, run=get_run(request.auth, Boundary, boundary_id))


@router.get("/boundaries/{boundary_id}/boundary.png", **a_file("image/png"))
def download_boundary(request: ApiRequest, boundary_id: Id) -> StreamingHttpResponse:
    return requests.download_result(get_run(request.auth, Boundary, boundary_id))
