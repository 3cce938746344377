"""The worker's side of training and predicting: one subprocess for each, whose answer is not trusted."""

import pickle
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from foldstack_stacking.truth import Array
from foldstack_submissions.models import exchange
from foldstack_submissions.models.exchange import PredictRequest, TrainRequest
from foldstack_submissions.models.fitting import METHODS, FoldData, FoldResult, Goal
from foldstack_submissions.models.model import Model
from foldstack_submissions.sandbox import process
from foldstack_submissions.sandbox.launcher import kept_launcher
from foldstack_submissions.sandbox.limits import Limits
from foldstack_submissions.sandbox.process import Monitor
from foldstack_submissions.sandbox.selftest import sandbox_fault, unavailable
from foldstack_submissions.sandbox.workspace import Workspace, workspace

CHILD = "foldstack_submissions.models.child"


@dataclass(frozen=True)
class Runner:
    """Its methods raise Refusal for the model's faults, and SubprocessError for the machine's."""

    limits: Limits = field(default_factory=Limits)
    private: tuple[Path, ...] = ()  # folders that no contributed model may ever read
    monitor: Monitor = field(default_factory=Monitor)

    def train_fold(self, model: Model, data: FoldData, *, keep: bool = True) -> FoldResult:
        with workspace() as space:
            started = time.monotonic()
            answer = self._ask(TrainRequest(model, data, keep), space)
            elapsed = time.monotonic() - started
            times = [answer.get("fit"), answer.get("predict")]
            plausible = all(isinstance(seconds, float) and 0 <= seconds <= elapsed for seconds in times)
            if not plausible or answer.get("method") not in METHODS:
                raise exchange.no_answer()
            valid = exchange.read_array(space.scratch / exchange.VALID, data.goal.shape(len(data.valid)))
            test = None
            if data.test is not None:
                test = exchange.read_array(space.scratch / exchange.TEST, data.goal.shape(len(data.test)))
            kept = exchange.read_output(space.scratch / exchange.KEPT, exchange.MAX_KEPT_BYTES) if keep else None
            return FoldResult(valid, test, answer["method"], answer["fit"], answer["predict"], kept)

    def predict_rows(self, model: Model, kept: Iterable[bytes], rows: pd.DataFrame, goal: Goal) -> Array:
        """The mean prediction of the fitted models that `train_fold` kept for this same `model`."""
        with workspace() as space:
            paths = []
            for number, content in enumerate(kept):
                paths.append(space.inbox / f"{exchange.KEPT}-{number}")
                paths[-1].write_bytes(content)
            self._ask(PredictRequest(model, paths, rows), space)
            return exchange.read_array(space.scratch / exchange.TEST, goal.shape(len(rows)))

    def _ask(self, request: TrainRequest | PredictRequest, space: Workspace) -> dict[str, Any]:
        confined = request.model.contributed
        if confined and (fault := sandbox_fault(self.private)):
            raise unavailable(fault)
        with (space.inbox / exchange.REQUEST).open("wb") as file:
            pickle.dump(self.limits, file)
            pickle.dump(request, file, protocol=5)
        launcher = kept_launcher(CHILD, self.limits.cores)
        process.run(launcher, space, self.limits, confined=confined, monitor=self.monitor)
        return exchange.read_answer(space.scratch)
