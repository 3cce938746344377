"""Submissions, bulk uploads and dry runs, as the server has judged them."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, Self

from foldstack.connection import Json
from foldstack.display import as_frame
from foldstack.errors import HeldWarning, StaleWarning, read_problem
from foldstack.resources import PENDING, Resource
from foldstack.wording import describe, format_score
from foldstack_stacking.problems import Choice

Scope = Literal["team", "grand"]
LISTED = ("id", "name", "state", "author", "cv_score", "cv_spread", "public_score", "created_at")


class Judged(Resource):
    cv_score: float | None
    cv_spread: float | None
    fold_scores: list[float | None]
    duplicate_of: int | None
    report: dict[str, Any]

    @property
    def choices(self) -> list[Choice]:
        """The ways to settle an ambiguous upload."""
        return [choice for problem in self.problems for choice in problem.choices]

    def wait(self, timeout: float | None = None) -> Self:
        """Wait for the verdict. A rejection raises `Rejected`, and a hold warns."""
        if super().wait(timeout).state == "held":
            reasons = " ".join(map(describe, self.problems))
            warnings.warn(f"Scored, but held out of the stack. {reasons}", HeldWarning, stacklevel=2)
        return self

    def overview(self) -> dict[str, object]:
        return {
            "State": self.state,
            "CV score": format_score(self.cv_score, self.cv_spread),
            "Duplicate of": self.duplicate_of,
            "Read as": " ".join(self.report.get("sentences", ())) or None,
        }


class DryRun(Judged):
    api_route = "/dry-runs/{id}"
    page_route = "/dry-runs/{id}/"

    @property
    def heading(self) -> str:
        return f"Dry run {self.id}"


class Submission(Judged):
    api_route = "/submissions/{id}"
    page_route = "/submissions/{id}/"
    name: str
    label: str  # the name, with the id where a teammate's submission has the same name
    competition: str
    team: str
    author: str
    source: str
    public_score: float | None
    private_score: float | None
    parents: list[int]
    notes: str
    code_url: str
    replaced_by: int | None  # the submission that `choose` made of it
    split_into: int | None  # the batch that `split` made of it

    @property
    def contribution(self) -> Json | None:
        """Its `weight`, `share` and `loss_without` in the team's stack. See `wait_for_stack`."""
        return self.json.get("contribution")

    @property
    def in_training(self) -> bool:
        return self.pending and self.source != "predictions"

    def wait_for_stack(self, timeout: float | None = None) -> Self:
        """Wait for the verdict, and then for the quick refit that follows it. It warns if that refit failed."""
        self.settle(timeout)
        for _ in self._polls(timeout):
            # Asked first, so that a stack which is published in between is not missed.
            stacks = self._connection.get(f"/competitions/{self.competition}/stacks", limit=10)["items"]
            refits = [stack for stack in stacks if stack["state"] in PENDING]
            if self.refresh().state == "withdrawn":
                refits = [stack for stack in refits if stack["trigger"] == "automatic"]
            if self.contribution or self.state not in ("accepted", "withdrawn") or not refits:
                break
        if self.state == "accepted" and not self.contribution and stacks and stacks[0]["state"] == "failed":
            reasons = " ".join(describe(read_problem(problem)) for problem in stacks[0]["problems"])
            warnings.warn(f"{self.heading} is in no stack, as the refit failed. {reasons}", StaleWarning, stacklevel=2)
        return self

    def choose(self, choice: Choice | None = None, **options: str) -> "Submission":
        """Read the same files again with one of `choices`, or with options. That makes a new submission."""
        options |= {choice.option: choice.value} if choice else {}
        return Submission(self._connection, self._connection.call("POST", f"{self.path}/reread", options=options))

    def split(self) -> "Batch":
        """Make a submission of each prediction column in the same files."""
        return Batch(self._connection, self._connection.call("POST", f"{self.path}/split"))

    def edit(self, **changes: str) -> Self:
        """Change its `name`, `notes` or `code_url`."""
        return self._take(self._connection.call("PATCH", self.path, **changes))

    def withdraw(self) -> Self:
        return self._act("withdraw")

    def restore(self) -> Self:
        return self._act("restore")

    def remove(self) -> None:
        """Delete a rejected or failed upload, with its files."""
        self._connection.call("DELETE", self.path)

    def cancel(self) -> Self:
        """Stop a base model's training. It costs no quota."""
        return self._act("cancel")

    def training(self) -> Json:
        """A base model's `fits`, fold by fold, and its `log`."""
        return self._connection.get(f"{self.path}/training")

    def review(self, decision: Literal["admit", "exclude"] | None, reason: str = "", *, scope: Scope = "team") -> Self:
        """Overrule the screen, or with None hand the decision back to it."""
        return self._act("review", decision=decision, reason=reason, scope=scope)

    def download(self, part: Literal["oof", "test"], to: str | Path) -> Path:
        """One of its files, as it was uploaded."""
        return self._connection.download(f"{self.path}/files/{part}", Path(to))

    def _act(self, action: str, **body: Any) -> Self:
        return self._take(self._connection.call("POST", f"{self.path}/{action}", **body))

    @property
    def heading(self) -> str:
        return f"{self.name} (submission {self.id})"

    def overview(self) -> dict[str, object]:
        facts = super().overview()
        read_as = facts.pop("Read as")
        facts |= {"Public score": self.public_score, "Private score": self.private_score}
        facts |= {"Replaced by": self.json.get("replaced_by"), "Split into batch": self.json.get("split_into")}
        if place := self.contribution:
            facts |= {
                "Stack's CV score": place["stack_cv_score"],
                "Share of its gain": f"{place['share']:.1%}",
                "Weight": f"{place['weight']:.3f}",
                "Loss without it": None if place["loss_without"] is None else f"{place['loss_without']:+.3g}",
                "Closest to": place["neighbour"],
            }
        return facts | {"Read as": read_as}


class Batch(Resource):
    """Many models from one upload. Each has a verdict of its own, so one rejection raises nothing."""

    api_route = "/batches/{id}"
    page_route = "/batches/{id}/"

    @property
    def submissions(self) -> list[Submission]:
        return [Submission(self._connection, body) for body in self.json["submissions"]]

    @property
    def pending(self) -> bool:
        return super().pending or any(submission.pending for submission in self)

    def _still_pending(self) -> bool:
        """A whole batch is a large answer, so its last submission is watched until that has its verdict."""
        waiting = [submission for submission in self if submission.pending]
        return bool(waiting and waiting[-1].refresh().pending) or super()._still_pending()

    def __iter__(self) -> Iterator[Submission]:
        return iter(self.submissions)

    def _repr_html_(self) -> str:
        return super()._repr_html_() + as_frame(self.json["submissions"], LISTED)[list(LISTED)].to_html(index=False)
