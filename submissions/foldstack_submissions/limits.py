"""The stated limits. Each is checked before the work that it bounds."""

from foldstack_stacking.memory import memory_limit
from foldstack_stacking.problems import Refusal

MAX_FILE_BYTES = 2 * 2**30  # one file, packed or unpacked
MAX_UNPACKED_BYTES = 8 * 2**30  # everything in one archive, or one table in memory
MAX_ARCHIVE_ENTRIES = 5_000
MAX_ROWS = 20_000_000
MAX_COLUMNS = 20_000
MAX_CELLS = 500_000_000
MAX_SHEET_CELLS = 20_000_000  # a workbook's cells each become a Python object
MAX_CLASSES = 1_000
MAX_MEMBERS = 1_000
MAX_STACK_VALUES = 2_000_000_000  # rows x classes x members
# Scoring one model holds its predictions three times over, as read, as aligned and as checked, at 8 bytes each.
SCORING_BYTES_PER_VALUE = 24
# Training the reference models holds those of two models, and the copies that two threads work on.
REFERENCE_BYTES_PER_VALUE = 64
MAX_REFERENCE_VALUES = 50_000_000  # rows x classes; past it they would also fill the disk, at 16 bytes each


def check_file_size(name: str, size: int) -> None:
    if size > MAX_FILE_BYTES:
        cure = "Save it as Parquet, or leave out the columns that are not needed."
        raise Refusal.of("file_too_large", f"{name} is larger than {MAX_FILE_BYTES:,} bytes. {cure}")


def check_unpacked_size(name: str, size: int, limit: int | None = None) -> None:
    limit = limit or MAX_UNPACKED_BYTES
    if size > limit:
        cure = "Send it in several parts, or leave out the columns that are not needed."
        raise Refusal.of("unpacks_too_large", f"{name} unpacks to more than {limit:,} bytes. {cure}")


def check_entries(name: str, entries: int) -> None:
    if entries > MAX_ARCHIVE_ENTRIES:
        message = f"{name} has {entries:,} entries, and the limit is {MAX_ARCHIVE_ENTRIES:,}. Split it up."
        raise Refusal.of("too_many_entries", message)


def check_shape(name: str, rows: int, columns: int, max_cells: int | None = None) -> None:
    max_cells = max_cells or MAX_CELLS
    if rows > MAX_ROWS:
        message = f"{name} has {rows:,} rows, and the limit is {MAX_ROWS:,}. Work on a sample."
        raise Refusal.of("too_many_rows", message)
    if columns > MAX_COLUMNS:
        message = f"{name} has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. Leave some out."
        raise Refusal.of("too_many_columns", message)
    if rows * columns > max_cells:
        raise Refusal.of(
            "too_many_cells",
            f"{name} has {rows:,} rows of {columns:,} columns, and the limit for this format is "
            f"{max_cells:,} cells. Leave some columns out.",
        )


def check_classes(classes: int) -> None:
    if classes > MAX_CLASSES:
        raise Refusal.of(
            "too_many_classes",
            f"The target has {classes:,} different labels, and the limit is {MAX_CLASSES:,}. "
            "If it is a quantity, choose regression. Otherwise merge the rare classes.",
        )


def check_members(members: int) -> None:
    if members > MAX_MEMBERS:
        message = f"That makes {members:,} models, and the limit is {MAX_MEMBERS:,}. Leave out the weakest."
        raise Refusal.of("too_many_members", message)


def check_stack_size(rows: int, classes: int, members: int) -> None:
    """Refuse a stack that is too big to fit."""
    check_members(members)
    width = values_per_row(classes)
    if rows * width * members > MAX_STACK_VALUES:
        raise Refusal.of(
            "stack_too_large",
            f"{members:,} models of {rows:,} rows and {width:,} columns make more than "
            f"{MAX_STACK_VALUES:,} predictions. Keep at most {MAX_STACK_VALUES // (rows * width):,} models.",
        )


def check_model_size(rows: int, classes: int) -> None:
    """Refuse a competition for which not even one model could be scored. `rows` are training and test rows."""
    needed, memory = rows * values_per_row(classes) * SCORING_BYTES_PER_VALUE, memory_limit()
    if needed > memory:
        raise Refusal.of(
            "too_large_for_memory",
            f"Scoring one model of {rows:,} training and test rows and {values_per_row(classes):,} columns needs "
            f"{needed / 2**30:.1f} GiB of memory, and there are {memory / 2**30:.1f} GiB here. Add memory, or "
            f"merge rare classes or sample rows until rows x classes is under {memory // SCORING_BYTES_PER_VALUE:,}.",
        )


def references_fit(rows: int, classes: int) -> bool:
    return rows * values_per_row(classes) <= min(MAX_REFERENCE_VALUES, memory_limit() // REFERENCE_BYTES_PER_VALUE)


def values_per_row(classes: int) -> int:
    """Regression and binary tasks have one value a row."""
    return classes if classes > 2 else 1
