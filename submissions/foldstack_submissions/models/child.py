"""The subprocess's side of training and predicting: the only place where a model is built or loaded."""

import errno
import json
import pickle
import random
import sys
import traceback
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np
import pyarrow as pa

from foldstack_stacking.openmp import OPENMP_MISSING, lacks_openmp
from foldstack_stacking.problems import Refusal
from foldstack_submissions.models import exchange, loading
from foldstack_submissions.models.exchange import PredictRequest, TrainRequest
from foldstack_submissions.models.fitting import Fitted, fit_fold
from foldstack_submissions.models.pipeline import build_pipeline
from foldstack_submissions.sandbox.limits import Limits

OURS = str(Path(__file__).parent)


def main(inbox: Path, scratch: Path) -> None:
    # A retried fold then gives the same predictions, even from a model that sets no seed.
    random.seed(0)
    np.random.seed(0)
    with (inbox / exchange.REQUEST).open("rb") as file:
        limits: Limits = pickle.load(file)
        try:
            request = pickle.load(file)
            answer = (_train if isinstance(request, TrainRequest) else _predict)(request, scratch)
        except BaseException as error:  # sys.exit() in a model is its failure too
            problem = _verdict(error, limits).problems[0]
            answer = {"code": problem.code, "message": problem.message[: exchange.MAX_MESSAGE]}
    (scratch / exchange.ANSWER).write_text(json.dumps(answer))


def _train(request: TrainRequest, scratch: Path) -> dict[str, Any]:
    fitted, result = fit_fold(_build(request), request.data)
    result.valid.tofile(scratch / exchange.VALID)
    if result.test is not None:
        result.test.tofile(scratch / exchange.TEST)
    if request.keep:
        _keep(fitted, scratch / exchange.KEPT)
    return {"method": result.method, "fit": result.fit_seconds, "predict": result.predict_seconds}


def _build(request: TrainRequest) -> Any:
    model, data = request.model, request.data
    if model.kind == "python":
        return loading.load_python(model.content)
    if model.kind == "skops":
        return loading.load_skops(model.content)
    return build_pipeline(model.name, model.parameters, data.train, data.y, data.goal.task, data.goal.metric)


class _Bounded:
    """A file that refuses to grow past the limit on kept models, before the limit on disk ends the fold."""

    closed = False

    def __init__(self, file: Any) -> None:
        self.file = file

    def write(self, content: bytes) -> None:
        if self.file.tell() + len(content) > exchange.MAX_KEPT_BYTES:
            raise OSError(f"it is larger than {exchange.MAX_KEPT_BYTES // 2**20} MB")
        self.file.write(content)

    def close(self) -> None:
        self.closed = True


def _keep(fitted: Fitted, path: Path) -> None:
    """A model that cannot be kept has still made its predictions."""
    try:
        with path.open("wb") as file, pa.CompressedOutputStream(_Bounded(file), "zstd") as stream:
            cloudpickle.dump(fitted, stream)
    except Exception as error:
        path.unlink(missing_ok=True)
        print(f"The fitted model was not kept, and will be trained again to predict new rows: {error}", file=sys.stderr)


def _predict(request: PredictRequest, scratch: Path) -> dict[str, Any]:
    if request.model.kind == "python":
        loading.run_source(request.model.content)
    total = sum(_load(path).predict(request.rows.copy()) for path in request.kept)
    np.asarray(total / len(request.kept)).tofile(scratch / exchange.TEST)
    return {}


def _load(path: Path) -> Fitted:
    with pa.CompressedInputStream(str(path), "zstd") as stream:
        return pickle.loads(stream.read())


def _verdict(error: BaseException, limits: Limits) -> Refusal:
    if isinstance(error, Refusal):
        return error
    _print_traceback(error)
    said = f"{type(error).__name__}: {str(error).strip()[:500]}"
    if lacks_openmp(error):
        return Refusal([OPENMP_MISSING])
    if isinstance(error, MemoryError):
        return limits.out_of_memory()
    if isinstance(error, OSError) and error.errno == errno.EFBIG:
        return limits.out_of_disk()
    if isinstance(error, PermissionError):
        return Refusal.of(
            "model_forbidden",
            f"The sandbox stopped the model ({said}). A model has no network, cannot start processes, "
            "and may use only the files in its working folder.",
        )
    if isinstance(error, ImportError):
        return Refusal.of("model_import", f"{said}. Use only the libraries that the workers have.")
    cure = " ".join([*getattr(error, "__notes__", ()), "The log has the traceback."])[-500:]
    return Refusal.of("model_raised", f"The model raised {said.rstrip('.')}. {cure}")


def _print_traceback(error: BaseException) -> None:
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith(OURS)]
    print("".join(report.format()), end="", file=sys.stderr)
