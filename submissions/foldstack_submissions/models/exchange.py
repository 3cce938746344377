"""What passes between a worker and its subprocess.

The request is a pickle, which the worker wrote. The answer may be hostile, so it is only JSON and raw
float64 values, read up to a size that the worker already knows.
"""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from foldstack_stacking.problems import Refusal
from foldstack_stacking.truth import Array
from foldstack_submissions.models.fitting import FoldData
from foldstack_submissions.models.model import Model

REQUEST, ANSWER, VALID, TEST, KEPT = "request", "answer.json", "valid.f8", "test.f8", "kept"
MAX_ANSWER_BYTES = 64_000
MAX_MESSAGE = 1000
MAX_KEPT_BYTES = 256 * 2**20
# A subprocess cannot make up a code that means something else to a client.
CODES = (
    *("model_raised", "model_forbidden", "model_import", "model_out_of_memory", "model_out_of_disk"),
    *("model_format", "model_no_build", "model_untrusted_type", "model_not_estimator", "model_wrong_task"),
    *("model_prefit", "model_not_finite", "model_wrong_shape", "model_bad_predictions", "bad_parameter"),
    "openmp_missing",
)


@dataclass(frozen=True, eq=False)
class TrainRequest:
    model: Model
    data: FoldData
    keep: bool


@dataclass(frozen=True, eq=False)
class PredictRequest:
    model: Model
    kept: list[Path]
    rows: pd.DataFrame


def read_answer(scratch: Path) -> dict[str, Any]:
    """The facts that the subprocess reports, or the Refusal that it ended with."""
    try:
        answer = json.loads(read_output(scratch / ANSWER, MAX_ANSWER_BYTES) or b"")
    except (ValueError, RecursionError):
        raise no_answer() from None
    if not isinstance(answer, dict):
        raise no_answer()
    if "code" in answer:
        message = "".join(c if c.isprintable() else " " for c in str(answer.get("message"))[:MAX_MESSAGE])
        raise Refusal.of(answer["code"] if answer["code"] in CODES else "model_raised", message)
    return answer


def read_array(path: Path, shape: tuple[int, ...]) -> Array:
    size = 8 * math.prod(shape)
    content = read_output(path, size)
    if content is None or len(content) != size:
        raise no_answer()
    return np.frombuffer(content, dtype=np.float64).reshape(shape)


def read_output(path: Path, most: int) -> bytes | None:
    try:
        return path.read_bytes() if path.stat().st_size <= most else None
    except (FileNotFoundError, IsADirectoryError, PermissionError):
        return None


def no_answer() -> Refusal:
    return Refusal.of(
        "model_crashed",
        "The model's process ended without handing back predictions. It must not exit by itself.",
    )
