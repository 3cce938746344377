"""What a team does together, and what a host does to a competition."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Literal, Unpack

from foldstack.connection import Connection, Json
from foldstack.display import as_frame
from foldstack.lazy import pd
from foldstack.settings import Settings, as_fields

if TYPE_CHECKING:
    from foldstack.competition import Competition

ENTRY_COLUMNS = ("id", "name", "state", "public_score", "private_score", "final", "counts")


class Routes:
    def __init__(self, connection: Connection, competition: Competition) -> None:
        self._connection, self._competition = connection, competition

    def _call(self, method: str, route: str, **body: Any) -> Any:
        return self._connection.call(method, self._competition.path + route, **body)

    def _list(self, route: str, *columns: str) -> pd.DataFrame:
        return as_frame(self._connection.items(self._competition.path + route), columns)


class Team(Routes):
    """The caller's own team."""

    def invite(self) -> str:
        """A link that brings a teammate in. It is shown only now."""
        return self._call("POST", "/invitations", kind="teammate")["url"]

    def invitations(self) -> pd.DataFrame:
        return self._list("/invitations", "id", "kind", "expires_at", "uses_left")

    def revoke_invitation(self, invitation_id: int) -> None:
        self._call("DELETE", f"/invitations/{invitation_id:d}")

    def rename(self, name: str) -> None:
        self._call("PATCH", "/team", name=name)

    def make_owner(self, username: str) -> None:
        self._call("POST", "/team/owners", username=username)

    def leave(self) -> None:
        self._call("POST", "/team/leave")

    def entries(self) -> pd.DataFrame:
        """Its submissions and stacks that are scored on hidden rows."""
        return as_frame(self.entry_rows(), ENTRY_COLUMNS)

    def entry_rows(self) -> list[Json]:
        return self._connection.items(f"{self._competition.path}/entries")

    def pick_final(self, entry_ids: Iterable[int]) -> None:
        """Replace its picks with these ids from `entries()`. Places left open go to its best public scores."""
        self._call("PUT", "/entries/final", entries=[int(entry) for entry in entry_ids])

    def merges(self) -> pd.DataFrame:
        return self._list("/merges", "id", "source", "target")

    def offer_merge(self, team_id: int) -> Json:
        return self._call("POST", "/merges", target=int(team_id))

    def accept_merge(self, merge_id: int) -> None:
        self._call("POST", f"/merges/{merge_id:d}/accept")

    def decline_merge(self, merge_id: int) -> None:
        self._call("DELETE", f"/merges/{merge_id:d}")


class Hosting(Routes):
    """What only a host may do."""

    def invite(self, kind: Literal["participant", "host"] = "participant") -> str:
        """A link that brings in a participant, who starts a team, or a co-host."""
        return self._call("POST", "/invitations", kind=kind)["url"]

    def configure(self, **settings: Unpack[Settings]) -> Competition:
        self._call("PATCH", "", **as_fields(settings, Settings))
        return self._competition.refresh()

    def close(self) -> Competition:
        """Move the deadline to now. `wait_until_closed()` then waits for the final ranking."""
        self._call("POST", "/close")
        return self._competition.refresh()

    def reopen(self) -> Competition:
        """Open a closed workspace again, with no deadline. A hosted competition stays closed."""
        self._call("POST", "/reopen")
        return self._competition.refresh()

    def delete(self) -> None:
        """Delete the competition, with every submission, stack and file."""
        self._call("DELETE", "")

    def audit(self) -> pd.DataFrame:
        return self._list("/audit", "created_at", "actor", "action", "subject", "detail")

    def remove(self, username: str, reason: str) -> None:
        self._call("POST", "/members/remove", username=username, reason=reason)

    def allow_back(self, username: str) -> None:
        """Put a removed person back into their team."""
        self._call("POST", "/members/allow-back", username=username)

    def disqualify(self, team_id: int, reason: str) -> None:
        self._call("POST", f"/teams/{team_id:d}/disqualify", reason=reason)

    def reinstate(self, team_id: int) -> None:
        self._call("POST", f"/teams/{team_id:d}/reinstate")
