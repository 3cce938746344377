"""How every layer says what is wrong with an input."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any, Self


@dataclass(frozen=True)
class Choice:
    """One way to settle an ambiguous upload: read it again with `option` set to `value`."""

    label: str
    option: str
    value: str


@dataclass(frozen=True)
class Problem:
    """One fault. The code is stable; the message gives the fact, the expectation and the cure."""

    code: str
    message: str
    count: int | None = None
    examples: tuple[str, ...] = ()
    choices: tuple[Choice, ...] = ()

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)


class Refusal(ValueError):
    """The input cannot be used. Carries every problem found, so that one round trip fixes them all."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = tuple(problems)
        super().__init__(self.problems)

    def __str__(self) -> str:
        return " ".join(problem.message for problem in self.problems)

    @classmethod
    def of(cls, code: str, message: str) -> Self:
        return cls([Problem(code, message)])
