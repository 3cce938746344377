"""The models in a folder on this machine."""

import zipfile
from collections.abc import Collection
from pathlib import Path, PurePosixPath

from foldstack_stacking.problems import Refusal
from foldstack_submissions import limits
from foldstack_submissions.formats.registry import is_table_name
from foldstack_submissions.pairing import Entry, Pair, pair_files

# Deflating anything else takes long and saves little.
_TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".psv", ".dat")


def data_file(folder: Path, stem: str) -> Path | None:
    """A table such as train.csv. Beside an oof.csv, a test.csv holds predictions and is no data."""
    if stem == "test" and data_file(folder, "oof"):
        return None
    return next((path for path in sorted(folder.glob(f"{stem}.*")) if is_table_name(path.name)), None)


def find_pairs(folder: Path, leave_out: Collection[Path] = ()) -> list[Pair]:
    """Their paths are relative to the folder. Data, code, saved models, hidden files and a blend are not among them."""
    data = (data_file(folder, "train"), data_file(folder, "test"), *leave_out)
    skipped = {path.resolve() for path in data if path}
    names = [path.relative_to(folder) for path in sorted(folder.rglob("*")) if path.is_file()]
    names = [name for name in names if not _is_hidden(name) and (folder / name).resolve() not in skipped]
    pairs = pair_files(Entry(PurePosixPath(name.as_posix())) for name in names)
    if not pairs:
        raise Refusal.of(
            "no_models", f"{folder} holds no prediction file. Name pairs like lgbm_oof.csv, lgbm_test.csv."
        )
    limits.check_entries(str(folder), sum(len(pair.entries) for pair in pairs))
    return pairs


def pack_folder(folder: Path, into: Path) -> Path:
    entries, packed = [entry for pair in find_pairs(folder) for entry in pair.entries], into / "folder.zip"
    sizes = [(folder / entry.path).stat().st_size for entry in entries if entry.is_readable]
    limits.check_unpacked_size(str(folder), sum(sizes))
    with zipfile.ZipFile(packed, "w", compresslevel=1, strict_timestamps=False) as archive:
        for entry in entries:
            if not entry.is_readable:  # its name is enough for the server to say why it is rejected
                archive.writestr(str(entry.path), b"")
                continue
            is_text = entry.path.suffix.lower() in _TEXT_SUFFIXES
            archive.write(folder / entry.path, entry.path, zipfile.ZIP_DEFLATED if is_text else zipfile.ZIP_STORED)
    return packed


def _is_hidden(name: Path) -> bool:
    return any(part.startswith((".", "~$")) or part in ("__MACOSX", "__pycache__") for part in name.parts)
