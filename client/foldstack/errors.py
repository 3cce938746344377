"""What the client raises. Every error carries the problems behind it, each with a stable code."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Self

from foldstack.wording import describe
from foldstack_stacking.problems import Choice, Problem, Refusal


class FoldstackError(Exception):
    """The base of all the client's errors."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = tuple(problems)
        super().__init__(self.problems)

    def __str__(self) -> str:
        return "\n".join(map(describe, self.problems))

    @property
    def codes(self) -> list[str]:
        return [problem.code for problem in self.problems]

    @classmethod
    def of(cls, code: str, message: str) -> Self:
        return cls([Problem(code, message)])


class Rejected(FoldstackError):
    """The input cannot be used, or not now. `subject` is the rejected upload, where the server kept one."""

    subject: Any = None


class NotAllowed(FoldstackError):
    """There is no valid token, or its owner lacks the role."""


class NotFound(FoldstackError):
    """There is no such thing, or it is hidden from the caller."""


class QuotaExceeded(FoldstackError):
    """A quota or a rate limit is used up."""


class ServerError(FoldstackError):
    """The server failed, through no fault of the input."""


class Unreachable(ServerError):
    """The server did not answer."""


class StillRunning(FoldstackError):
    """The wait is over, but the work goes on."""


class HeldWarning(UserWarning):
    """A submission was scored, but is kept out of the stack."""


class StaleWarning(UserWarning):
    """A stack's members are not those that are admitted now."""


def read_problem(body: Mapping[str, Any]) -> Problem:
    choices = tuple(Choice(choice["label"], choice["option"], choice["value"]) for choice in body.get("choices", ()))
    return Problem(body["code"], body["message"], body.get("count"), tuple(body.get("examples", ())), choices)


@contextmanager
def rejecting() -> Iterator[None]:
    """Raise a refusal by the checks that run on this machine just as one by the server's."""
    try:
        yield
    except Refusal as refusal:
        raise Rejected(refusal.problems) from None
