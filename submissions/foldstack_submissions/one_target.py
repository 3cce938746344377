"""A competition has one target. Every door refuses more in these words, without loading the reader."""

from collections.abc import Sequence

from foldstack_stacking.problems import Problem, Refusal

from .wording import counted, examples, quoted


def only_target(names: Sequence[str]) -> str:
    if len(set(names)) > 1:
        raise several_targets(names)
    return names[0]


def several_targets(names: Sequence[str]) -> Refusal:
    message = (
        f"{quoted(names)} are {counted(len(names), 'target')}, and a competition has one. "
        "Name one of them as the target, and make a competition or a blend for each."
    )
    return Refusal([Problem("several_targets", message, len(names), examples(names))])
