"""The stated limits. Each is checked before the work that it bounds."""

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
    """Refuse a stack that is too big to fit. Regression and binary tasks count one value a row."""
    check_members(members)
    width = classes if classes > 2 else 1
    if rows * width * members > MAX_STACK_VALUES:
        raise Refusal.of(
            "stack_too_large",
            f"{members:,} models of {rows:,} rows and {width:,} columns make more than "
            f"{MAX_STACK_VALUES:,} predictions. Keep at most {MAX_STACK_VALUES // (rows * width):,} models.",
        )
