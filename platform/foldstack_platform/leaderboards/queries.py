"""Reading published leaderboards."""

from django.db.models import QuerySet

from foldstack_platform.accounts.models import User
from foldstack_platform.competitions.models import Competition
from foldstack_platform.errors import found
from foldstack_platform.leaderboards.models import Leaderboard
from foldstack_platform.leaderboards.rankings import Row, submission_rows
from foldstack_platform.prepared import first_row
from foldstack_platform.teams.access import require_member, require_ready


@first_row
def _latest(competition_id: int) -> QuerySet[Leaderboard]:
    return Leaderboard.objects.filter(competition=competition_id)


def get_leaderboard(competition: Competition, leaderboard_id: int | None = None) -> Leaderboard:
    """The latest, or an earlier one. Get the competition from `get_competition_for_leaderboard`."""
    require_ready(competition)
    latest = found(_latest(competition.pk), "leaderboard")
    if leaderboard_id is None:
        return latest
    board = Leaderboard.objects.filter(pk=leaderboard_id).first()
    if board is None and leaderboard_id < latest.pk:  # a live one, which each later one replaces
        return latest
    return found(board if board and board.competition_id == competition.pk else None, "leaderboard")


def list_leaderboards(competition: Competition) -> QuerySet[Leaderboard]:
    return competition.leaderboards.only("competition", "kind", "published_at")


def team_board(*, actor: User, competition: Competition) -> list[Row]:
    """The actor's own team's submissions, ranked. In a workspace that is the leaderboard."""
    return submission_rows(competition, require_member(actor, competition).team)
