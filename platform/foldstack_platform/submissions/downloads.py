"""A team's own predictions, handed back."""

from functools import partial
from typing import Literal

from django.http import FileResponse, StreamingHttpResponse

from foldstack_platform.accounts.models import User
from foldstack_platform.competitions.models import Competition
from foldstack_platform.errors import Conflict
from foldstack_platform.files.cache import load_array
from foldstack_platform.files.storage import download_upload, download_written
from foldstack_platform.stacks.models import member_keys
from foldstack_platform.submissions.models import Submission
from foldstack_platform.submissions.queries import admitted_submissions
from foldstack_platform.teams.access import require_data_access

Part = Literal["oof", "test"]


def download_original(submission: Submission, part: Part) -> StreamingHttpResponse:
    return download_upload(getattr(submission, f"{part}_file"), getattr(submission, f"{part}_name"))


def download_matrix(*, actor: User, competition: Competition, part: Part) -> FileResponse:
    """The team's accepted members side by side, to build a level-2 model on."""
    # Loaded on first use: nothing else in the web process needs the table libraries.
    from foldstack_platform.competitions.data import load_layout
    from foldstack_submissions.export import write_matrix

    team = require_data_access(actor, competition).team
    members = member_keys(admitted_submissions(competition, team))
    if not members or (part == "test" and not competition.facts["n_test"]):
        raise Conflict.of("no_members", f"Your team has no accepted {part} predictions yet.")
    arrays = {key: load_array(getattr(submission, f"{part}_array")) for key, submission in members.items()}
    return download_written(partial(write_matrix, load_layout(competition), arrays, part), f"{part}.parquet")
