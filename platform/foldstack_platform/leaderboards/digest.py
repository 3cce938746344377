"""The email that tells each member what the night, or the close, changed."""

from django.conf import settings
from django.core.mail import get_connection, send_mass_mail
from django.template.loader import render_to_string

from foldstack_platform.leaderboards.models import Leaderboard
from foldstack_platform.stacks.queries import current_stack


def send_digests(board: Leaderboard) -> None:
    """One message a person, with the published board and their own team's stack. A quiet night sends none."""
    competition = board.competition
    final = board.kind == Leaderboard.Kind.FINAL
    if not settings.EMAIL_HOST or not (final or board.changes.get("new_members") or board.changes.get("moved")):
        return
    subject = f"[{competition.slug}] {'Final results' if final else 'Nightly leaderboard'}"
    readers = competition.memberships.filter(left_at=None, user__wants_digest=True).exclude(user__email="")
    messages = []
    for seat in readers.select_related("user", "team"):
        context = {
            "competition": competition,
            "board": board,
            "stack": current_stack(competition, seat.team),
            "site": settings.PUBLIC_URL,
        }
        messages.append((subject, render_to_string("leaderboards/digest.txt", context), None, [seat.user.email]))
    send_mass_mail(messages, connection=get_connection(wait=True))
