"""What the name of a column or a file suggests about its content."""

import re
from typing import Literal

Side = Literal["oof", "test"]

SIDE_WORDS: dict[Side, frozenset[str]] = {
    "oof": frozenset({"oof", "oofs", "train", "trn", "val", "valid", "validation", "cv"}),
    "test": frozenset({"test", "tst", "sub", "subs", "submission", "submissions"}),
}
_INDEX = re.compile(r"(unnamed_\d+(_\d+)?|index|idx|level_0|index_level_0|row|row_?(names?|index|number))?")
_FOLD = re.compile(r"(\w+_)?(k|cv)?folds?(_?(id|no|num|number|idx|index))?(_?(r|rep|repeat|seed)?_?\d+)?")


def words(name: str) -> list[str]:
    """Split at punctuation and at capitals and digits: `PassengerId2` gives passenger, id and 2."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Za-z])(?=\d)", " ", name).casefold())


def plain(name: str) -> str:
    """A name without its letter case, spaces and punctuation."""
    return "".join(words(name)) or name.strip()


def is_index_name(name: str) -> bool:
    """Whether pandas or R would have given this name to row numbers."""
    return bool(_INDEX.fullmatch("_".join(words(name)))) or name in ("X", "...1")


def is_id_name(name: str) -> bool:
    return bool({"id", "ids", "uid", "uuid", "identifier"} & set(words(name)))


def is_fold_name(name: str) -> bool:
    return bool(_FOLD.fullmatch("_".join(words(name))))


def side_of(name: str) -> Side | None:
    """Which rows a file, a sheet or an array says that it covers."""
    found = set(words(name))
    sides = [side for side, marks in SIDE_WORDS.items() if found & marks]
    if len(sides) == 2 and ("oof" in found) != ("test" in found):
        return "oof" if "oof" in found else "test"
    return sides[0] if len(sides) == 1 else None
