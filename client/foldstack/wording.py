"""Values and users' text, made fit to show."""

from foldstack_stacking.problems import Problem

MISSING = "-"


def format_value(value: object) -> str:
    if value is None:
        return MISSING
    return f"{value:.5g}" if isinstance(value, float) else str(value)


def format_score(score: float | None, spread: float | None = None) -> str | None:
    if score is None:
        return None
    return format_value(score) + ("" if spread is None else f" ± {spread:.2g}")


def describe(problem: Problem) -> str:
    return printable(f"{problem.message} [{problem.code}]")


def printable(text: object) -> str:
    """One line with no control characters, which a terminal would obey."""
    return "".join(letter if letter.isprintable() else " " for letter in str(text))
