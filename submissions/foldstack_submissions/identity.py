"""The ids that a host's files define. Training rows and test rows each have their own, of one column or several."""

from collections.abc import Collection, Iterator, Sequence
from itertools import combinations, permutations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foldstack_stacking.problems import Problem, Refusal

from .export import unused_name
from .host_files import HostFiles
from .id_columns import could_be_ids, counts_up, has_fractions, holds_codes, is_row_counter, is_unique, numbers_in
from .ids import IdIndex, joined
from .layout import Layout
from .names import is_fold_name, is_id_name, is_index_name, plain
from .tables import Table
from .wording import EXAMPLES, counted, examples, quoted, refuse_if, split_names

# Date, shop and item make three. A file that shares more columns with the training file holds its features.
MAX_ID_COLUMNS = 3
# Pairs are tried one by one, so only among the first few columns that are named like ids.
_MAX_PAIRED = 4
_MAX_JOINED = 5  # columns whose every order is tried against an id that joins several


def named_id_columns(files: HostFiles, option: str | None, target: str) -> list[str]:
    """The columns that the host named, separated by commas. One side may lack them, and then has its own id."""
    if not option:
        return []
    tables = [table for table in (files.train, files.test, files.solution, files.sample) if table]
    names = [option] if any(table.find(option) for table in tables) else list(dict.fromkeys(split_names(option)))
    if not any(_find_all(table, names) for table in tables):
        for name in names or [option]:
            files.train.require(name, "the id")
    if target in map(files.train.find, names):
        raise Refusal.of("id_is_target", f"{quoted([target])} cannot be both the id and the target. Choose again.")
    return names


def find_train_id(files: HostFiles, named: Sequence[str], target: str, reserved: Collection[str] = ()) -> list[str]:
    """The training file's id columns. With none, its rows are numbered.

    `reserved` are the group and the time, which can be part of an id but are not one alone.
    """
    train = files.train
    if found := _find_all(train, named):
        return found
    keyed = [files.sample, files.solution, files.folds]
    candidates = list(_candidates(train, [name for name in train.columns if name != target], keyed, reserved))
    # Columns that name the test rows too are the likelier id.
    if listing := files.test or files.solution or files.sample:
        candidates.sort(key=lambda names: not _find_all(listing, names))
    return _first_that_fits(train, candidates)


def find_test_id(
    files: HostFiles, named: Sequence[str], train_id: Sequence[str], target: str, reserved: Collection[str] = ()
) -> tuple[Table, list[str]]:
    """The file that lists the test rows, and its id columns. With none, the rows are numbered."""
    test, sample = files.test, files.sample

    def id_of(table: Table) -> list[str]:
        return _find_all(table, named) or _likely_test_id(table, files, train_id, target, reserved)

    if test is None:
        listings = [table for table in (sample, files.solution) if table]
        return next(((table, names) for table in listings if (names := id_of(table))), (listings[-1], []))
    names = id_of(test)
    # Features may happen to tell the test rows apart. A sample that names the rows otherwise says what to hand in.
    are_features = list(names) != list(train_id) or len(names) > 1
    is_weak = not names or (are_features and _find_all(files.train, names) and not _find_all(test, named))
    if sample and is_weak and sample.n_rows == test.n_rows and (own := id_of(sample)):
        is_same = any(_same_values(sample, own, test, name) for name in names)
        if not is_same and not _find_all(test, own):
            return sample, own
    return test, names


def _likely_test_id(
    table: Table, files: HostFiles, train_id: Sequence[str], target: str, reserved: Collection[str]
) -> list[str]:
    labels = (table.find(target), table.find("Usage"))
    columns = [name for name in table.columns if name not in labels]
    keyed = [files.sample, files.solution] if table is files.test else []
    if table is files.test and (asked := _asked_by_sample(table, columns, files.sample)):
        return asked
    # A fault in the training file's id column is to be reported. A pair that repeats here is just no id.
    if (same := _find_all(table, train_id)) and (len(same) == 1 or is_unique(table, same)):
        return same
    candidates = [*_candidates(table, columns, keyed, reserved), *_own_columns(table, columns, files)]
    return _first_that_fits(table, [names for names in candidates if _is_telling(names, files)])


def _asked_by_sample(test: Table, columns: list[str], sample: Table | None) -> list[str]:
    shared = [name for name in columns if sample and sample.has_header and is_id_name(name) and sample.find(name)]
    asked = _shared_key(test, columns, sample) or shared
    return asked if asked and is_unique(test, asked) else []


def _same_values(sample: Table, own: list[str], test: Table, name: str) -> bool:
    """Whether the sample holds the test file's ids under another name."""
    return len(own) == 1 and bool(pc.all(pc.is_in(sample.text(own[0]), test.text(name))).as_py())


def _is_telling(names: list[str], files: HostFiles) -> bool:
    """A feature whose values happen to differ among the few test rows is no id."""
    if len(names) > 1 or is_id_name(names[0]) or not files.train.find(names[0]):
        return True
    return is_index_name(names[0]) or bool(files.sample and files.sample.find(names[0]))


def _own_columns(table: Table, columns: list[str], files: HostFiles) -> list[list[str]]:
    """Those that the training file lacks: any of the test file's, or a leading one with the label after it."""
    first, usage = next(iter(table.columns)), table.find("Usage")
    has_label = any(name not in (first, usage) for name in table.columns)
    places = columns if table is files.test else [first] * (has_label and first in columns)
    own = [name for name in places if table.has_header and not files.train.find(name) and could_be_ids(table, name)]
    # Further in, prose or whole numbers may be a label that was left in the file under another name.
    return [[name] for name in own if name == first or holds_codes(table, name) or counts_up(numbers_in(table, name))]


def _candidates(
    table: Table, columns: list[str], keyed: Sequence[Table | None], reserved: Collection[str]
) -> Iterator[list[str]]:
    """What could be the id, the likeliest first.

    `keyed` are the files that need an id and no feature, so that a column which they share gives it away.
    """
    others = [other for other in keyed if other and other.has_header]
    reserved = set(filter(None, map(table.find, reserved)))
    single = [name for name in columns if name not in reserved and not is_fold_name(name)]
    shared = [name for name in single if any(other.find(name) for other in others)]
    called_id = [name for name in single if plain(name) == "id"]
    likely = [*called_id, *(name for name in [*shared, *single] if is_id_name(name) and could_be_ids(table, name))]
    likely += [name for name in shared if could_be_ids(table, name) and not is_index_name(name)]
    wider = [key for other in others if (key := _shared_key(table, columns, other))]
    yield from ([name] for name in called_id)
    yield from wider
    yield from ([name] for name in dict.fromkeys(likely))
    yield from ([name] for name in single[:1] if holds_codes(table, name))
    yield from ([name] for name in single[:1] if is_row_counter(table, name))
    paired = [name for name in columns if is_id_name(name) and not is_fold_name(name) and could_be_ids(table, name)]
    filled = [name for name in paired[:_MAX_PAIRED] if len(paired) > 1 and table.text(name).index("").as_py() < 0]
    yield from map(list, combinations(filled, 2))


def _shared_key(table: Table, columns: list[str], other: Table | None) -> list[str]:
    """The few columns, if more than one, that another file shares in order to name the same rows."""
    if other is None or not other.has_header:
        return []
    shared = [name for name in map(table.find, other.columns) if name in columns and name is not None]
    shared = [name for name in shared if not is_index_name(name) and not is_fold_name(name)]
    if not 1 < len(shared) <= MAX_ID_COLUMNS or any(has_fractions(table, name) for name in shared):
        return []
    # Beside a whole id, a solution may carry the group and a folds file the time.
    return [] if _has_plain_id(table, shared) else shared


def _has_plain_id(table: Table, names: list[str]) -> bool:
    return sum(map(is_id_name, names)) < len(names) and any(is_id_name(n) and is_unique(table, [n]) for n in names)


def _first_that_fits(table: Table, candidates: Sequence[list[str]]) -> list[str]:
    """A column called `id` that repeats is a fault to report, unless it is part of a wider id."""
    called_id = next((names for names in candidates if len(names) == 1 and plain(names[0]) == "id"), [])
    fitting = [names for names in candidates if set(called_id) <= set(names)]
    if all(names == called_id for names in fitting):
        return called_id
    return next((names for names in fitting if is_unique(table, names)), called_id)


def _find_all(table: Table, names: Sequence[str]) -> list[str]:
    found = list(filter(None, map(table.find, names)))
    return found if len(found) == len(names) else []


def read_ids(table: Table, names: Sequence[str], taken: Collection[str] = ()) -> IdIndex:
    """Ids that are present and each used once, or else row numbers under a name that is not `taken`."""
    spare_name = unused_name("id", [*table.columns, *taken])
    if not names:
        return IdIndex.of_row_numbers(spare_name, table.n_rows)
    columns = {name: _as_ids(table, name).combine_chunks() for name in names}
    refuse_if(_faults(table, columns))
    return IdIndex({spare_name if name.startswith("Unnamed: ") else name: ids for name, ids in columns.items()})


def _as_ids(table: Table, name: str) -> pa.ChunkedArray:
    """Times are spelled as pandas writes them to a CSV file. Arrow would add 00:00:00.000000 to a date."""
    ids = table.text(name)
    for ending in (r"\.0+$", " 00:00:00$") if pa.types.is_timestamp(table.columns[name].type) else ():
        if pc.all(pc.match_substring_regex(ids, ending)).as_py():
            ids = pc.replace_substring_regex(ids, ending, "")
    return ids


def ids_of_predictions(table: Table, layout: Layout, option: str | None) -> IdIndex:
    """The test rows' ids where only a file of predictions lists them. Only a name tells an id from a prediction."""
    train = layout.train_index
    names = _find_all(table, [] if train.numbered else train.names)
    if not names and option:
        names = [table.require(name, "the id") for name in split_names(option)]
    if not names:
        columns = [name for name in table.columns if is_id_name(name) and name != layout.target_column]
        first = next(iter(table.columns))
        columns += [first] * (train.numbered and first not in columns and holds_codes(table, first))
        names = _first_that_fits(table, list(_candidates(table, columns[: len(table.columns) - 1], (), ())))
    index = read_ids(table, names, taken=layout.feature_columns)
    return in_row_order(table, names, index) if train.numbered else index


def ids_shown_by(table: Table, test: Table, layout: Layout) -> IdIndex | None:
    """For a test file with no known id: the columns that a file of predictions names its rows by."""
    if not table.has_header or table.n_rows != test.n_rows:
        return None
    named = [name for name in table.columns if not is_index_name(name) and name != layout.target_column]
    shared = [name for name in map(test.find, named) if name and not has_fractions(test, name)]
    if 0 < len(shared) <= min(MAX_ID_COLUMNS, len(table.columns) - 1) and is_unique(test, shared):
        return read_ids(test, shared)
    own = ids_of_predictions(table, layout, None)
    if own.numbered or len(own.names) > 1 or not table.find(own.names[0]):
        return None
    # Only ids that count up say which of the test file's rows each is.
    numbers = numbers_in(table, own.names[0])
    return own if numbers is not None and counts_up(np.sort(numbers) if numbers.min() <= 1 else numbers) else None


def in_order_of_parts(index: IdIndex, test: Table) -> IdIndex:
    """A sample's ids, for a test file that has none. Ids such as 7_2024-01-31 may join its columns."""
    for separator in "_-|:/ " if len(index.names) == 1 else "":
        parts = pc.split_pattern(index.ids[:1], separator)[0].as_py()
        if not 1 < len(parts) <= 2 * MAX_ID_COLUMNS:
            continue
        first = index.ids[0].as_py()
        texts = {name: test.text(name) for name in test.columns if not has_fractions(test, name)}
        pieces = [separator.join(parts[a:b]) for a, b in combinations(range(len(parts) + 1), 2)]
        likely = [text for text in texts.values() if pc.any(pc.is_in(text, pa.array(pieces))).as_py()]
        for size in range(2, MAX_ID_COLUMNS + 1):
            for columns in permutations(likely[:_MAX_JOINED], size):
                ids = pc.binary_join_element_wise(*columns, separator)
                if ids.index(first).as_py() >= 0 and not (places := pc.index_in(ids, index.ids)).null_count:
                    return index.take(places.to_numpy()) if len(places.unique()) == len(index) else index
    return index


def in_row_order(table: Table, names: Sequence[str], index: IdIndex) -> IdIndex:
    """A sample's ids, for a test file that has none. If they are row numbers, they say which row each line is."""
    numbers = numbers_in(table, names[0]) if len(names) == 1 else None
    are_row_numbers = numbers is not None and numbers.min() in (0, 1) and np.ptp(numbers) == len(numbers) - 1
    return index.take(np.argsort(numbers)) if numbers is not None and are_row_numbers else index


def _faults(table: Table, columns: dict[str, pa.StringArray]) -> list[Problem]:
    problems = []
    blank = np.zeros(table.n_rows, bool)
    for name, ids in columns.items():
        empty = pc.equal(ids, "").to_numpy(zero_copy_only=False)
        blank |= empty
        if len(lines := np.flatnonzero(empty) + 1):
            message = (
                f"{table.name} has no {quoted([name])} in {counted(len(lines), 'row')}, first in row "
                f"{lines[0]:,}. Give every row an id, and remove notes and totals."
            )
            problems.append(Problem("empty_ids", message, len(lines), examples(lines)))
    keys = pa.table({f"id{at}": ids for at, ids in enumerate(columns.values())}).filter(~blank)
    counts = keys.group_by(keys.column_names, use_threads=False).aggregate([([], "count_all")])
    repeated = counts.filter(pc.greater(counts["count_all"], 1)).select(keys.column_names)
    if repeated.num_rows:
        shown = examples(joined(repeated[:EXAMPLES].columns).to_pylist())
        message = (
            f"{table.name} repeats {counted(repeated.num_rows, 'id')} in {quoted(list(columns))}, such as "
            f"{quoted(shown)}. Make each id unique, or name the column or columns that tell the rows apart."
        )
        problems.append(Problem("repeated_ids", message, repeated.num_rows, shown))
    return problems
