"""A competition: its data, the ways to submit, and the results."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Literal, Self
from zoneinfo import ZoneInfo

from foldstack.connection import Json
from foldstack.display import as_frame
from foldstack.lazy import pd
from foldstack.stacks import Stack
from foldstack.submissions import LISTED, Scope, Submission
from foldstack.submitting import Submitting
from foldstack.teams import Hosting, Team

RANKED = ("rank", "name", "score")


class Competition(Submitting):
    title: str
    mode: Literal["workspace", "hosted"]
    task: str
    metric: str
    greater_is_better: bool
    phase: Literal["upcoming", "open", "closing", "closed"]
    facts: Json | None
    quota: Json | None
    you: Json | None

    @property
    def team(self) -> Team:
        return Team(self._connection, self)

    @property
    def hosting(self) -> Hosting:
        return Hosting(self._connection, self)

    def join(self, team_name: str = "") -> Self:
        """Start a team in a competition that is open to join, or return to the empty team that you left."""
        self._connection.call("POST", f"{self.path}/teams", name=team_name)
        return self.refresh()

    def teams(self) -> pd.DataFrame:
        return as_frame(self._connection.items(f"{self.path}/teams"), ("id", "name", "members"))

    def submissions(self, scope: Scope = "team") -> list[Submission]:
        """Your team's, newest first. A host gets everyone's with `scope="grand"`."""
        bodies = self._connection.items(f"{self.path}/submissions", scope=scope)
        return [Submission(self._connection, body) for body in bodies]

    def status(self, scope: Scope = "team") -> pd.DataFrame:
        """The same submissions as a table."""
        return as_frame((submission.json for submission in self.submissions(scope)), LISTED)[list(LISTED)]

    def leaderboard(self, *, own: bool = False, snapshot: int | None = None) -> pd.DataFrame:
        """Teams where the competition is hosted, else submissions. `own` ranks your team's submissions.

        Its `attrs` hold the rest of what was published, such as `published_at` and `benchmarks`.
        """
        board = self.standings(own=own, snapshot=snapshot)
        frame = as_frame(board.pop("rows"), RANKED)
        frame.attrs = board
        return frame

    def standings(self, *, own: bool = False, snapshot: int | None = None) -> Json:
        """The leaderboard as the API gives it."""
        if own:
            return {"rows": self._connection.get(f"{self.path}/team/leaderboard")}
        return self._connection.get(f"{self.path}/leaderboard", id=snapshot)

    def leaderboards(self) -> pd.DataFrame:
        """The published snapshots, whose ids `leaderboard` takes."""
        return as_frame(self._connection.items(f"{self.path}/leaderboards"), ("id", "kind", "published_at"))

    def refit(
        self,
        effort: Literal["quick", "full"] = "full",
        *,
        scope: Scope = "team",
        learners: Sequence[str] | None = None,
        levels: int | None = None,
        passthrough: Literal["all", "none"] | Sequence[str] | None = None,
    ) -> Stack:
        """Fit a new stack over every accepted submission. Call `.wait()` for the result."""
        settings = {"learners": learners, "levels": levels, "passthrough": passthrough}
        body = self._connection.call("POST", f"{self.path}/stacks", effort=effort, scope=scope, **settings)
        return Stack(self._connection, body)

    def stack(self, scope: Scope = "team") -> Stack:
        """The current stack, which is the default download."""
        return Stack(self._connection, self._connection.get(f"{self.path}/stack", scope=scope))

    def stacks(self, scope: Scope = "team") -> pd.DataFrame:
        return as_frame(self.stack_rows(scope), ("id", "number", "state", "effort", "current", "cv_score"))

    def stack_rows(self, scope: Scope = "team") -> list[Json]:
        return self._connection.items(f"{self.path}/stacks", scope=scope)

    def download_grand_submission(self, to: str | Path = "submission.csv") -> Path:
        """The grand stack's test predictions, once the host has released them."""
        return self._connection.download(f"{self.path}/grand/submission.csv", Path(to))

    def wait_until_closed(self, timeout: float | None = None) -> Self:
        """Wait for the last refit and the private leaderboard."""
        for _ in self._polls(timeout):
            if self.refresh().phase == "closed":
                break
        return self

    @property
    def heading(self) -> str:
        return self.title

    def overview(self) -> dict[str, object]:
        facts, quota = self.facts, self.quota
        return {
            "State": self.phase if self.state == "ready" else self.state,
            "Task": f"{self.task}, {self.mode}",
            "Metric": f"{self.metric} ({'higher' if self.greater_is_better else 'lower'} is better)",
            "Rows": facts and f"{facts['n_train']:,} training, {facts['n_test']:,} test",
            "Folds": facts and f"{facts['n_folds']} x {facts['repeats']}, {facts['fold_scheme']}",
            "Classes": ", ".join(facts["classes"]) or None if facts else None,
            "Your team": self.you and f"{self.you['team_name']} ({self.you['role']})",
            "Left today": quota and f"{quota['remaining']} of {quota['limit']} submissions",
            "Ends": self.in_own_zone(self.json["ends_at"]),
            "Note": " ".join(notice["message"] for notice in self.json.get("notices", ())) or None,
        }

    def in_own_zone(self, moment: str | None) -> str | None:
        """A time from the API, which gives them in UTC, as the competition's clock shows it."""
        zone = ZoneInfo(self.json["time_zone"])
        return moment and datetime.fromisoformat(moment).astimezone(zone).isoformat(" ", "seconds")
