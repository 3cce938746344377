"""What the screen concludes about one member."""

from dataclasses import dataclass
from typing import Literal

from foldstack_stacking.problems import Problem


@dataclass(frozen=True)
class Verdict:
    """`public` is set only where the public rows settled the matter, which a later screen may not repeat."""

    problems: tuple[Problem, ...] = ()
    public: Literal["cleared", "held"] | None = None
    duplicate_of: str | None = None

    @property
    def held(self) -> bool:
        return bool(self.problems)
