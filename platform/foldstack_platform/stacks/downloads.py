"""A published stack's files."""

from django.http import FileResponse, HttpResponse

from foldstack_platform.accounts.models import User
from foldstack_platform.competitions.models import Competition
from foldstack_platform.errors import Conflict, Forbidden, found
from foldstack_platform.files.storage import download
from foldstack_platform.spreadsheets import csv_response
from foldstack_platform.stacks.credit import author_of, members_of
from foldstack_platform.stacks.models import Stack
from foldstack_platform.stacks.queries import current_stack, require_published
from foldstack_platform.teams.access import require_member


def download_submission(stack: Stack) -> FileResponse:
    require_published(stack)
    if not stack.submission_csv:
        raise Conflict.of("no_test_rows", "This competition has no test rows, so there is nothing to hand in.")
    return download(stack.submission_csv, "submission.csv")


def download_oof(stack: Stack) -> FileResponse:
    require_published(stack)
    return download(stack.oof_csv, "oof.csv")


def download_model(stack: Stack) -> FileResponse:
    require_published(stack)
    return download(stack.model_file, f"stack-{stack.number}.foldstack")


def download_weights(stack: Stack) -> HttpResponse:
    require_published(stack)
    details = ("cv_score", "loss_without", "copy_of")
    rows = (
        (
            member.submission_id,
            member.key,
            author_of(member),
            member.weight,
            member.share,
            *map(member.details.get, details),
        )
        for member in members_of(stack)
    )
    return csv_response("weights.csv", ("id", "name", "author", "weight", "share", *details), rows)


def download_grand_submission(*, actor: User, competition: Competition) -> FileResponse:
    """The one part of the grand stack that a host can release to the teams."""
    if not (require_member(actor, competition).is_host or competition.grand_stack_released):
        raise Forbidden.of("not_released", "The grand stack's predictions are the host's until the host releases them.")
    return download_submission(found(current_stack(competition, None), "grand stack"))
