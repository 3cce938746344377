"""The files that a competition's members may fetch."""

from django.http import StreamingHttpResponse

from foldstack_platform.accounts.models import User
from foldstack_platform.competitions.models import Competition
from foldstack_platform.errors import found
from foldstack_platform.files.storage import download, download_streamed
from foldstack_platform.teams.access import require_data_access

# Each file, with the stored one that it is or, for folds and the sample, that shows there are such rows.
DOWNLOADS = {
    "train.csv": "train_csv",
    "test.csv": "test_csv",
    "folds.csv": "train_csv",
    "sample_submission.csv": "test_csv",
    "features.parquet": "features_file",
    "test_features.parquet": "test_features_file",
    "layout": "layout_file",
}


def download_route(filename: str) -> str:
    return f"download_{filename.replace('.', '_')}"


def available_downloads(competition: Competition) -> list[str]:
    return [filename for filename, field in DOWNLOADS.items() if getattr(competition, field)]


def download_data(*, actor: User, competition: Competition, filename: str) -> StreamingHttpResponse:
    # On first use: pandas and Arrow add much to a web process that only shows pages.
    from foldstack_platform.competitions.data import load_layout
    from foldstack_submissions import export

    require_data_access(actor, competition)
    stored = found(getattr(competition, DOWNLOADS[filename]) or None, "file")
    make = {"folds.csv": export.folds_csv, "sample_submission.csv": export.sample_csv}.get(filename)
    return download_streamed(make(load_layout(competition)), filename) if make else download(stored, filename)
