"""Fitted objects as bytes, with no pickle: a NumPy archive of plain arrays and one JSON manifest."""

import io
import json
import zipfile
from typing import Any, ClassVar

import numpy as np

from .problems import Refusal
from .truth import Array

FORMAT = 2
READABLE = (1, FORMAT)


class Stored:
    """Marks a class whose public attributes are its whole state. Only such classes are ever rebuilt."""

    kinds: ClassVar[dict[str, type["Stored"]]] = {}

    def __init_subclass__(cls) -> None:
        Stored.kinds[cls.__name__] = cls


def dump(value: Stored) -> bytes:
    arrays: dict[str, Any] = {}
    manifest = json.dumps({"format": FORMAT, "root": _encode(value, arrays)})
    buffer = io.BytesIO()
    np.savez_compressed(buffer, manifest=np.frombuffer(manifest.encode(), np.uint8), **arrays)
    return buffer.getvalue()


def load(data: bytes) -> Any:
    try:
        with np.load(io.BytesIO(data), allow_pickle=False) as archive:
            manifest = json.loads(archive["manifest"].tobytes())
            found = manifest["format"]
            if found in READABLE:
                return _decode(manifest["root"], archive)
    except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
        message = "This is not a stored stack, or it is damaged. Download it again, or refit."
        raise Refusal.of("unreadable_stack", message) from error
    message = f"The stack is stored in format {found}, and this version reads up to {FORMAT}. Upgrade, or refit it."
    raise Refusal.of("unknown_stack_format", message)


def _encode(value: Any, arrays: dict[str, Array]) -> Any:
    if isinstance(value, Stored):
        state = {key: _encode(item, arrays) for key, item in vars(value).items() if not key.startswith("_")}
        return {"kind": type(value).__name__, "state": state}
    if isinstance(value, np.ndarray):
        key = f"array_{len(arrays)}"
        arrays[key] = value
        return {"array": key}
    if isinstance(value, dict):
        return {"json": value}
    if isinstance(value, list | tuple):
        return [_encode(item, arrays) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _decode(node: Any, archive: Any) -> Any:
    if isinstance(node, list):
        return [_decode(item, archive) for item in node]
    if not isinstance(node, dict):
        return node
    if "array" in node:
        return archive[node["array"]]
    if "json" in node:
        return node["json"]
    value = object.__new__(Stored.kinds[node["kind"]])
    vars(value).update({key: _decode(item, archive) for key, item in node["state"].items()})
    return value
