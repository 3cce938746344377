"""The way in to a server."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Self, Unpack

import httpx

from foldstack.competition import Competition
from foldstack.connection import Connection, Json
from foldstack.display import as_frame
from foldstack.errors import rejecting
from foldstack.files import scratch_folder
from foldstack.layouts import competition_path
from foldstack.lazy import pd
from foldstack.packing import Data, pack_table
from foldstack.settings import Setup, as_fields
from foldstack.stacks import Stack
from foldstack.submissions import Submission
from foldstack_submissions.one_target import only_target
from foldstack_submissions.wording import join_names

if TYPE_CHECKING:
    from foldstack_stacking.truth import Task

COMPETITION_COLUMNS = ("slug", "title", "mode", "task", "metric", "state", "phase")


class Client:
    """`url` and `token` default to FOLDSTACK_URL and FOLDSTACK_TOKEN, and then to what `foldstack login` saved.

    `timeout` is the longest silence that is borne, in seconds. Only calls that are safe to repeat are retried.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        timeout: float = 60,
        retries: int = 4,
        progress: bool = True,
        transport: httpx.BaseTransport | None = None,
    ) -> None:
        self._connection = Connection(
            url, token, timeout=timeout, retries=retries, progress=progress, transport=transport
        )
        self.url = self._connection.url

    def me(self) -> Json:
        return self._connection.get("/me")

    def competitions(self) -> pd.DataFrame:
        return as_frame(self.competition_rows(), COMPETITION_COLUMNS)

    def competition_rows(self) -> list[Json]:
        return self._connection.items("/competitions")

    def competition(self, slug: str) -> Competition:
        return Competition(self._connection, self._connection.get(competition_path(slug)))

    def submission(self, submission_id: int) -> Submission:
        return Submission(self._connection, self._connection.get(f"/submissions/{submission_id:d}"))

    def stack(self, stack_id: int) -> Stack:
        return Stack(self._connection, self._connection.get(f"/stacks/{stack_id:d}"))

    def create_competition(
        self,
        slug: str,
        train: Data,
        test: Data = None,
        *,
        task: Task,
        target_column: str,
        solution: Data = None,
        folds: Data = None,
        sample: Data = None,
        **setup: Unpack[Setup],
    ) -> Competition:
        """Create a private competition from paths or DataFrames, as its host. Call `.wait()` until it is ready."""
        form = {"slug": slug, "task": task, **as_fields(setup, Setup)}
        if not isinstance(form.get("id_column"), str | None):
            form["id_column"] = join_names(_names(form["id_column"]))
        tables = {"train": train, "test": test, "solution": solution, "folds": folds, "sample": sample}
        with scratch_folder() as folder, rejecting():
            form["target_column"] = only_target(_names(target_column))
            follows = {"folds": train, "solution": test}
            files = {
                role: pack_table(table, role, folder, follows.get(role))
                for role, table in tables.items()
                if table is not None
            }
            return Competition(self._connection, self._connection.upload("/competitions", form, files))

    def accept_invitation(self, link: str, team_name: str = "", *, leave_team: bool = False) -> Competition:
        """Join by an invitation's link. `team_name` names the team that a participant starts.

        `leave_team` agrees to leave the team that you are in now.
        """
        secret = link.strip().rstrip("/").rpartition("/")[2]
        seat = self._connection.call(
            "POST", "/invitations/accept", secret=secret, team_name=team_name, leave_team=leave_team
        )
        return self.competition(seat["competition"])

    def close(self) -> None:
        self._connection.http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Client({self.url!r})"


def _names(columns: object) -> list[str]:
    return list(map(str, columns if isinstance(columns, Iterable) and not isinstance(columns, str) else [columns]))
