"""Small pieces shared by the messages and reports."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice

from foldstack_stacking.problems import Problem, Refusal

EXAMPLES = 5
EXAMPLE_LENGTH = 60


def shorten(text: str) -> str:
    """A user's text, made fit to quote: one short line."""
    clipped = text if len(text) <= EXAMPLE_LENGTH else text[:EXAMPLE_LENGTH] + "…"
    return "".join(letter if letter.isprintable() else " " for letter in clipped)


def examples(values: Iterable[object]) -> tuple[str, ...]:
    return tuple(shorten(str(value)) for value in islice(values, EXAMPLES))


def quoted(values: Sequence[object], most: int = 12) -> str:
    shown = ", ".join(f"'{shorten(str(value))}'" for value in values[:most])
    return f"{shown} and {len(values) - most:,} more" if len(values) > most else shown


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def join_names(names: Iterable[str]) -> str:
    """Names as the value of an option: separated by commas, and quoted where they hold one."""
    line = io.StringIO()
    csv.writer(line).writerow(names)
    return line.getvalue().removesuffix("\r\n")


def split_names(option: str) -> list[str]:
    try:
        rows = list(csv.reader(io.StringIO(option, newline=""), skipinitialspace=True))
    except csv.Error as error:
        raise Refusal.of("bad_option", f"{quoted([option])} is not a list of names with commas.") from error
    return [name.strip() for row in rows for name in row if name.strip()]


@contextmanager
def collecting(problems: list[Problem]) -> Iterator[None]:
    """Add a step's refusal to `problems` and carry on, so that every fault is reported at once."""
    try:
        yield
    except Refusal as refusal:
        problems.extend(problem for problem in refusal.problems if problem not in problems)


def refuse_if(problems: Sequence[Problem]) -> None:
    if problems:
        raise Refusal(problems)
