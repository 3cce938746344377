"""One refit of the meta-learner, and its files."""

from __future__ import annotations

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from foldstack.connection import Json
from foldstack.display import as_frame
from foldstack.errors import StaleWarning, read_problem, rejecting
from foldstack.files import scratch_folder
from foldstack.lazy import pd
from foldstack.packing import Data, pack_table
from foldstack.resources import Resource
from foldstack.submissions import Scope
from foldstack.wording import describe, format_score
from foldstack_stacking.problems import Problem

if TYPE_CHECKING:
    from foldstack_stacking.model import FittedStack

MEMBER_COLUMNS = ("name", "author", "cv_score", "weight", "share", "loss_without")
SHOWN_MEMBERS = 20


class Stack(Resource):
    api_route = "/stacks/{id}"
    page_route = "/stacks/{id}/"
    number: int
    scope: Scope
    effort: str
    current: bool
    cv_score: float | None
    best_single_score: float | None
    public_score: float | None
    private_score: float | None
    summary: dict[str, Any]

    @property
    def stale(self) -> tuple[Problem, ...]:
        """`members_out` if it holds a model that is no longer admitted, and `members_missing` if it lacks one."""
        return tuple(map(read_problem, self.json["stale"]))

    @property
    def members(self) -> pd.DataFrame:
        """By their share of the gain, largest first."""
        return as_frame(self.member_rows(), MEMBER_COLUMNS)

    @property
    def people(self) -> pd.DataFrame:
        return as_frame(self.json["people"], ("name", "submissions", "share", "weight"))

    def member_rows(self) -> list[Json]:
        rows = [member["details"] | member for member in self.json["members"]]
        rows = [{key: value for key, value in row.items() if key != "details"} for row in rows]
        return sorted(rows, key=lambda row: -row["share"])

    def download(self, to: str | Path | None = None, *, file: str = "submission.csv") -> Path:
        """Save one of its files, under a name or in an existing folder. It warns if the stack is stale by now.

        They are `submission.csv`, `probabilities.csv`, `oof.csv`, `oof_probabilities.csv`, `weights.csv` and `model`.
        """
        path = Path(to or file)
        saved = self._connection.download(f"{self.path}/{file}", path / file if path.is_dir() else path)
        self._warn_if_stale()
        return saved

    def _warn_if_stale(self) -> None:
        if self.refresh().stale:
            warnings.warn(" ".join(map(describe, self.stale)), StaleWarning, stacklevel=3)

    def model(self) -> FittedStack:
        """The fitted stack, to apply to new predictions by its members."""
        from foldstack_stacking.model import FittedStack

        with scratch_folder() as folder, rejecting():
            return FittedStack.from_bytes(self.download(folder, file="model").read_bytes())

    def predict(self, rows: Data, *, trainable_only: bool = False) -> Prediction:
        """Predict new rows from the fold models that the server kept.

        Members that came as prediction files cannot do that; `trainable_only` re-fits the stack without them.
        """
        with scratch_folder() as folder, rejecting():
            files = {"rows": pack_table(rows, "rows", folder)}
            body = self._connection.upload(f"{self.path}/predictions", {"trainable_only": trainable_only}, files)
        self._warn_if_stale()
        return Prediction(self._connection, body)

    def enter(self) -> Json:
        """Have it scored on the public rows now, for one unit of quota. Returns the entry."""
        return self._connection.call("POST", f"{self.path}/entry")

    @property
    def heading(self) -> str:
        return f"{'Grand stack' if self.scope == 'grand' else 'Stack'} {self.number} (id {self.id})"

    def overview(self) -> dict[str, object]:
        best, gain = self.summary.get("best_single"), self.summary.get("gain")
        return {
            "State": self.state,
            "CV score": format_score(self.cv_score, self.summary.get("cv_spread")),
            "Best single model": best and f"{format_score(self.best_single_score)} ({best})",
            "Gain over it": None if gain is None else f"{gain:+.2%}",
            "Public score": self.public_score,
            "Private score": self.private_score,
            "Method": " ".join(self.json["sentences"]) or None,
            "Stale": " ".join(problem.message for problem in self.stale) or None,
        }

    def _repr_html_(self) -> str:
        members = self.members[list(MEMBER_COLUMNS)]
        return super()._repr_html_() + ("" if members.empty else members.to_html(index=False, max_rows=SHOWN_MEMBERS))


class Prediction(Resource):
    """A stack's predictions for new rows."""

    api_route = "/predictions/{id}"
    page_route = "/stacks/{stack_id}/predict/"
    n_rows: int | None

    def cancel(self) -> Self:
        """Stop it, whether it waits or runs."""
        return self._take(self._connection.call("POST", f"{self.path}/cancel"))

    def download(self, to: str | Path = "predictions.csv") -> Path:
        return self._connection.download(f"{self.wait().path}/predictions.csv", Path(to))

    def overview(self) -> dict[str, object]:
        return {"State": self.state, "Rows": self.n_rows}
