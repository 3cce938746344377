"""Reading a setting from the environment. A value that cannot be understood stops the start."""

import os
from collections.abc import Mapping
from typing import TypeVar

T = TypeVar("T")

SWITCH = dict.fromkeys(("1", "true", "yes", "on"), True) | dict.fromkeys(("0", "false", "no", "off"), False)


def choice(name: str, meanings: Mapping[str, T], default: str) -> T:
    value = os.environ.get(name, "").strip().lower() or default
    if value not in meanings:
        raise SystemExit(f"{name} is '{value}'. Set it to one of: {', '.join(meanings)}.")
    return meanings[value]
