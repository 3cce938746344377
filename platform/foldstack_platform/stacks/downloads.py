"""A published stack's files, made as they are sent."""

from typing import Literal

from django.db.models.fields.files import FieldFile
from django.http import HttpResponseBase

from foldstack_platform.accounts.models import User
from foldstack_platform.competitions.models import Competition
from foldstack_platform.errors import Conflict, Forbidden
from foldstack_platform.files.cache import load_array
from foldstack_platform.files.storage import download, download_streamed
from foldstack_platform.spreadsheets import csv_response
from foldstack_platform.stacks.arrays import decides_labels, decisions_for_test, probabilities_for_test
from foldstack_platform.stacks.credit import author_of, members_of
from foldstack_platform.stacks.models import Stack
from foldstack_platform.stacks.queries import current_stack, require_published
from foldstack_platform.stacks.staleness import staleness
from foldstack_platform.teams.access import require_member
from foldstack_stacking.truth import Array

STALE_HEADER = "Foldstack-Stale"


def download_submission(stack: Stack) -> HttpResponseBase:
    _require_test_rows(stack)
    return _csv(stack, "submission", decisions_for_test(stack), "submission.csv")


def download_probabilities(stack: Stack) -> HttpResponseBase:
    _require_test_rows(stack)
    _require_classes(stack)
    return _csv(stack, "probabilities", probabilities_for_test(stack), "probabilities.csv")


def download_oof(stack: Stack) -> HttpResponseBase:
    return _csv(stack, "oof", _out_of_fold(stack, stack.oof_array), "oof.csv")


def download_oof_probabilities(stack: Stack) -> HttpResponseBase:
    _require_classes(stack)
    file = stack.oof_probabilities if decides_labels(stack.competition) else stack.oof_array
    return _csv(stack, "oof", _out_of_fold(stack, file), "oof_probabilities.csv")


def download_model(stack: Stack) -> HttpResponseBase:
    require_published(stack)
    return _marked(stack, download(stack.model_file, f"stack-{stack.number}.foldstack"))


def download_weights(stack: Stack) -> HttpResponseBase:
    require_published(stack)
    header = ("id", "name", "author", "weight", "share", "cv_score", "loss_without", "copy_of")
    rows = (
        (
            *(member.submission_id, member.name, author_of(member), member.weight, member.share),
            *(member.details.get("cv_score"), member.details.get("loss_without"), member.copy_of),
        )
        for member in members_of(stack)
    )
    return _marked(stack, csv_response("weights.csv", header, rows))


def download_grand_submission(*, actor: User, competition: Competition) -> HttpResponseBase:
    """The one part of the grand stack that a host can release to the teams."""
    if not (require_member(actor, competition).is_host or competition.grand_stack_released):
        raise Forbidden.of("not_released", "The grand stack's predictions are the host's until the host releases them.")
    stack = current_stack(competition, None)
    if stack is None:
        message = "There is no grand stack whose members are all still admitted. A host can refit it."
        raise Conflict.of("no_stack", message)
    return download_submission(stack)


def _require_test_rows(stack: Stack) -> None:
    require_published(stack)
    if not stack.competition.facts["n_test"]:
        raise Conflict.of("no_test_rows", "This competition has no test rows, so there is nothing to hand in.")


def _require_classes(stack: Stack) -> None:
    if stack.competition.task == "regression":
        raise Conflict.of("no_classes", "A regression has no probabilities. Download submission.csv or oof.csv.")


def _out_of_fold(stack: Stack, file: FieldFile) -> Array:
    require_published(stack)
    if not file:
        raise Conflict.of(
            "not_kept",
            f"{stack.name} has its scores and test predictions, but these out-of-fold ones are not kept. "
            "Ask for a refit, and download that one's.",
        )
    return load_array(file)


def _csv(
    stack: Stack, shape: Literal["submission", "probabilities", "oof"], predictions: Array, filename: str
) -> HttpResponseBase:
    # Loaded on first use: pages need no table libraries.
    from foldstack_platform.competitions.data import load_layout
    from foldstack_submissions import export

    write = {"submission": export.submission_csv, "probabilities": export.probabilities_csv, "oof": export.oof_csv}[
        shape
    ]
    return _marked(stack, download_streamed(write(load_layout(stack.competition), predictions), filename))


def _marked(stack: Stack, response: HttpResponseBase) -> HttpResponseBase:
    """Codes alone: a rival may download the grand stack, and must not learn its members' names."""
    if problems := staleness(stack):
        response[STALE_HEADER] = ", ".join(problem.code for problem in problems)
    return response
