"""The model that a file or a column is named after. Commands import this at once, so it stays light."""

import re
from collections.abc import Sequence
from pathlib import PurePath

from .names import SIDE_WORDS, Side, side_of, words

_SIDE_WORDS = (*SIDE_WORDS["oof"], *SIDE_WORDS["test"])
_FILLER = (*_SIDE_WORDS, "pred", "preds", "prediction", "predictions")
_SUFFIX = re.compile(rf"(\.(?!(?:{'|'.join(_FILLER)})\b)[a-z][a-z0-9]{{0,6}})?(\.(gz|bz2|xz|zst|zip))?$", re.IGNORECASE)
_SEPARATORS = "-_. "


def _word(among: Sequence[str], followed_by: str) -> re.Pattern[str]:
    return re.compile(rf"(?:^|[{_SEPARATORS}]+)(?:{'|'.join(among)})(?={followed_by})", re.IGNORECASE)


_SIDE = _word(_SIDE_WORDS, f"$|[{_SEPARATORS}]")
_PLAIN_FILLER = _word(_FILLER, f"$|[{_SEPARATORS}]")
_NUMBERED_FILLER = _word(_FILLER, r"\d")


def model_key(name: str) -> str:
    """The same for `lgbm_oof`, `test_lgbm` and `LGBM preds`."""
    return "_".join(word for word in words(name) if word not in _FILLER)


def steps_of(path: PurePath) -> list[str]:
    """The folders, and then the file's name without its suffixes."""
    return [*path.parts[:-1], _SUFFIX.sub("", path.name, count=1)]


def without_sides(steps: Sequence[str]) -> list[str]:
    """In `lgbm_cv5_oof`, `oof` says the side and `cv5` is part of the name. In `sub3`, `sub` must be the side."""
    says_side = any(map(_SIDE.search, steps))
    bare = [_PLAIN_FILLER.sub("", step) for step in steps]
    return [(step if says_side else _NUMBERED_FILLER.sub("_", step)).strip(_SEPARATORS) for step in bare]


def side_in(steps: Sequence[str]) -> Side | None:
    """The innermost step that says a side decides, and a word that stands alone outranks one such as `cv5`."""
    alone = [_NUMBERED_FILLER.sub("", step) for step in steps]
    return next(filter(None, map(side_of, [*reversed(alone), *reversed(steps)])), None)


def model_name(path: str) -> str:
    """`lgbm` for lgbm_oof.csv, oof_lgbm.csv.gz and lgbm/oof.npy alike. Empty if the path names no model."""
    steps = steps_of(PurePath(path))[-2:]
    return next(filter(None, reversed(without_sides(steps))), "")
