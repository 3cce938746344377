"""The three ways in. Nothing here runs or parses a contributed file, so the web process may call it."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any, Literal

from foldstack_stacking.problems import Refusal
from foldstack_submissions.models.catalogue import CATALOGUE
from foldstack_submissions.models.libraries import installed_libraries
from foldstack_submissions.models.parameters import Value, parse_parameters, suggestion

Kind = Literal["catalogue", "python", "skops"]

KINDS: dict[str, Kind] = {".py": "python", ".skops": "skops"}
MAX_BYTES: dict[Kind, int] = {"python": 2**20, "skops": 256 * 2**20}
HEAD_BYTES = 4
PICKLE_SUFFIXES = (".pkl", ".pickle", ".joblib", ".sav", ".dill", ".cloudpickle")
PICKLE_HEAD = re.compile(rb"\x80[\x02-\x05]")
CONVERT_PICKLE = 'skops.io.dump(joblib.load("model.pkl"), "model.skops")'


@dataclass(frozen=True)
class Model:
    kind: Kind
    name: str = ""  # in the catalogue
    parameters: Mapping[str, Value] = field(default_factory=dict)
    content: bytes = field(default=b"", repr=False)  # of the contributed file

    @property
    def contributed(self) -> bool:
        return self.kind != "catalogue"


def from_catalogue(
    name: str, parameters: Mapping[str, Any] | None = None, libraries: Collection[str] | None = None
) -> Model:
    """`libraries` are the workers', where those may differ from this process's."""
    key = name.strip().lower().replace("-", "_").replace(" ", "_")
    if key not in CATALOGUE:
        message = f"There is no built-in model {name[:60]!r}. {suggestion(key, list(CATALOGUE))}"
        raise Refusal.of("unknown_model", message)
    entry = CATALOGUE[key]
    if entry.library not in (installed_libraries() if libraries is None else libraries):
        raise Refusal.of(
            "library_missing",
            f"The workers do not have {entry.library}. Choose another model, or have it installed.",
        )
    return Model("catalogue", key, parse_parameters(key, entry.parameters, parameters or {}))


def from_file(filename: str, content: bytes) -> Model:
    return Model(file_kind(filename, content[:HEAD_BYTES], len(content)), content=content)


def file_kind(filename: str, head: bytes, size: int) -> Kind:
    """Judge an upload by its name, its first `HEAD_BYTES` and its size."""
    suffixes = PurePath(filename.lower()).suffixes
    kind = KINDS.get(suffixes[-1]) if suffixes else None
    if PICKLE_HEAD.match(head) or (kind is None and set(suffixes) & set(PICKLE_SUFFIXES)):
        raise Refusal.of(
            "model_is_pickle",
            f"{filename} is a pickle, which can run any code when opened, so it was not read. "
            f"Convert it on your own machine: {CONVERT_PICKLE}",
        )
    if kind is None:
        raise Refusal.of(
            "model_format",
            f"{filename} is not a model file. Upload a .py file that defines build(), or a .skops file.",
        )
    if size > MAX_BYTES[kind]:
        raise Refusal.of(
            "model_too_large",
            f"{filename} is over the {MAX_BYTES[kind] // 2**20} MB limit for such a file. It is retrained "
            "anyway, so leave out data and fitted state: sklearn.base.clone(model) drops them.",
        )
    return kind
