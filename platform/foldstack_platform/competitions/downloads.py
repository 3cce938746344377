"""The files that a competition's members may fetch."""

from django.http import FileResponse

from foldstack_platform.accounts.models import User
from foldstack_platform.competitions.models import Competition
from foldstack_platform.files.storage import download
from foldstack_platform.teams.access import require_data_access

DOWNLOADS = {
    "train.csv": "train_csv",
    "test.csv": "test_csv",
    "folds.csv": "folds_csv",
    "sample_submission.csv": "sample_csv",
    "features.parquet": "features_file",
    "test_features.parquet": "test_features_file",
    "layout": "layout_file",
}


def download_route(filename: str) -> str:
    return f"download_{filename.replace('.', '_')}"


def available_downloads(competition: Competition) -> list[str]:
    return [filename for filename, field in DOWNLOADS.items() if getattr(competition, field)]


def download_data(*, actor: User, competition: Competition, filename: str) -> FileResponse:
    require_data_access(actor, competition)
    return download(getattr(competition, DOWNLOADS[filename]), filename)
