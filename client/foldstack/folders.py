"""Telling the prediction files in a folder from whatever else lies there."""

import zipfile
from collections.abc import Collection
from pathlib import Path

from foldstack_stacking.problems import Refusal
from foldstack_submissions import limits
from foldstack_submissions.formats.registry import PICKLE_SUFFIXES, is_table_name
from foldstack_submissions.names import side_of

STACK_OOF = "stack_oof.csv"


def data_file(folder: Path, stem: str) -> Path | None:
    """A table such as train.csv. Beside an oof.csv, a test.csv holds predictions and is no data."""
    if stem == "test" and data_file(folder, "oof"):
        return None
    return next((path for path in sorted(folder.glob(f"{stem}.*")) if is_table_name(path.name)), None)


def prediction_files(folder: Path, leave_out: Collection[Path] = ()) -> dict[str, Path]:
    """By relative name. Data, code, saved models, hidden files and an earlier blend are not among them."""
    data = (data_file(folder, "train"), data_file(folder, "test"), *leave_out)
    skipped = {path.resolve() for path in data if path}
    files = {
        path.relative_to(folder).as_posix(): path
        for path in sorted(folder.rglob("*"))
        if path.is_file() and _may_hold_predictions(path.relative_to(folder)) and path.resolve() not in skipped
    }
    if not files:
        raise Refusal.of(
            "no_models", f"{folder} holds no prediction file. Name pairs like lgbm_oof.csv, lgbm_test.csv."
        )
    limits.check_entries(str(folder), len(files))
    return files


def pack_folder(folder: Path, into: Path) -> Path:
    files, packed = prediction_files(folder), into / "folder.zip"
    limits.check_unpacked_size(str(folder), sum(path.stat().st_size for path in files.values()))
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as archive:
        for name, path in files.items():
            archive.write(path, name)
    return packed


def _may_hold_predictions(name: Path) -> bool:
    hidden = any(part.startswith(".") or part == "__MACOSX" for part in name.parts)
    # A pickle that is named like predictions goes along, to be refused with the line that converts it.
    saved_model = name.name.lower().endswith(PICKLE_SUFFIXES) and not side_of(name.name)
    return is_table_name(name.name) and not (hidden or saved_model or name.name == STACK_OOF)
