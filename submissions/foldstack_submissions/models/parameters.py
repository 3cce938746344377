"""A built-in model's settings. Each is a bounded number, a flag or a word from a list, and never anything
else, so no setting can run code or name a file."""

from collections.abc import Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

from foldstack_stacking.problems import Problem, Refusal

Value = bool | int | float | str


@dataclass(frozen=True)
class Parameter:
    name: str
    default: Value  # its type is the parameter's type
    help: str
    low: float = 0
    high: float = 0
    choices: tuple[str, ...] = ()

    @property
    def expected(self) -> str:
        if isinstance(self.default, bool):
            return "true or false"
        if self.choices:
            return f"one of {', '.join(self.choices)}"
        kind = "a whole number" if isinstance(self.default, int) else "a number"
        return f"{kind} from {self.low:,} to {self.high:,}"

    def parse(self, given: object) -> Value | None:
        """The value that JSON or a form field stands for, or None if it is not allowed."""
        text = str(given).strip().lower()
        if isinstance(self.default, bool):
            return {"true": True, "false": False}.get(text)
        if self.choices:
            return text if text in self.choices else None
        try:
            number = float(text)
        except ValueError:
            return None
        if not self.low <= number <= self.high:
            return None
        value = type(self.default)(number)
        return value if value == number else None


FEATURE_OPTIONS = (
    Parameter(
        "scaling",
        "standard",
        "How numbers are scaled; robust also squashes outliers",
        choices=("none", "standard", "minmax", "robust", "quantile"),
    ),
    Parameter(
        "categories",
        "auto",
        "How categories are encoded; auto is one-hot for few levels and target means for many",
        choices=("auto", "onehot", "ordinal", "target"),
    ),
    Parameter("polynomial", 1, "Degree of the products of numeric columns", 1, 4),
    Parameter("splines", 0, "Knots of a smooth curve for each numeric column; 0 for none", 0, 50),
    Parameter("select", 0, "Keep this many features, by F test; 0 keeps all", 0, 1_000_000),
    Parameter("components", 0, "Reduce to this many principal components; 0 for none", 0, 2000),
    Parameter(
        "text",
        "tfidf",
        "How free text is encoded; lsa gives dense embeddings, none keeps only its length and shape",
        choices=("counts", "tfidf", "lsa", "none"),
    ),
    Parameter("text_unit", "words", "What n-grams are made of", choices=("words", "characters")),
    Parameter("ngrams", 1, "The longest n-gram", 1, 6),
    Parameter("stop_words", False, "Drop common English words"),
    Parameter("vocabulary", 50_000, "The most n-grams kept for counts and tfidf", 10, 2_000_000),
    Parameter("text_dimensions", 100, "The size of an lsa embedding", 2, 1000),
    Parameter(
        "target",
        "auto",
        "The scale on which a regression is fitted; auto is log for RMSLE",
        choices=("auto", "raw", "log"),
    ),
    Parameter("seed", 0, "The random seed", 0, 2**31 - 1),
)


def parse_parameters(model: str, known: Mapping[str, Parameter], given: Mapping[str, Any]) -> dict[str, Value]:
    """The given settings, typed, or a Refusal that lists each bad one."""
    values, problems = {}, []
    for name, raw in given.items():
        if name not in known:
            message = f"{model} has no parameter {name[:60]!r}. {suggestion(name, list(known))}"
            problems.append(Problem("unknown_parameter", message))
        elif (value := known[name].parse(raw)) is None:
            message = f"{name} must be {known[name].expected}, not {str(raw)[:60]!r}."
            problems.append(Problem("bad_parameter", message))
        else:
            values[name] = value
    if problems:
        raise Refusal(problems)
    return values


def suggestion(name: str, known: list[str]) -> str:
    close = get_close_matches(name[:60], known, n=1)
    return (f"Did you mean {close[0]}? " if close else "") + f"Choose from {', '.join(known)}."
