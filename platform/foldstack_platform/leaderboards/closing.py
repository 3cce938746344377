"""The close: the one place where private labels are read."""

from collections.abc import Iterable
from functools import lru_cache
from itertools import pairwise

from django.utils import timezone

from foldstack_platform.competitions.audit import record
from foldstack_platform.competitions.data import load_labels, load_layout
from foldstack_platform.competitions.models import Competition
from foldstack_platform.jobs.leases import Lease
from foldstack_platform.jobs.models import PENDING
from foldstack_platform.leaderboards.digest import send_digests
from foldstack_platform.leaderboards.hidden import score_on, scored_predictions
from foldstack_platform.leaderboards.models import Entry, Leaderboard, Round
from foldstack_platform.leaderboards.publishing import public_rows, publish, publish_live
from foldstack_platform.leaderboards.rankings import Row, benchmark_rows, with_movement
from foldstack_platform.leaderboards.results import private_rows, rank_contributions
from foldstack_platform.stacks.models import Member
from foldstack_platform.submissions.queries import admitted_submissions
from foldstack_platform.submissions.screening import predictions_of
from foldstack_stacking.comparison import paired_difference
from foldstack_stacking.contributions import group_shares
from foldstack_stacking.truth import Array, HiddenLabels


def has_pending_work(competition: Competition) -> bool:
    queues = (competition.submissions, competition.batches, competition.entries, competition.stacks)
    landing = competition.landings.filter(expires_at__gt=timezone.now())
    return landing.exists() or any(work.filter(progress__in=PENDING).exists() for work in queues)


def _standing(competition: Competition) -> list[object]:
    """What the final ranking rests on, to notice a change made while it is worked out."""
    return [
        list(competition.teams.values_list("pk", "name", "disqualified_reason")),
        list(competition.entries.values_list("pk", flat=True)),
        list(competition.leaderboards.filter(kind=Leaderboard.Kind.FINAL).values_list("revised_at", flat=True)),
        has_pending_work(competition),
    ]


def close_competition(round: Round, lease: Lease) -> None:
    """Work everything out first: private scores appear in the same transaction as the close itself.

    After a sanction it runs again, and then only fills in what `results.apply_sanctions` had to leave out.
    """
    competition = round.competition
    standing = _standing(competition)
    private = load_labels(competition.private_labels)
    final = competition.leaderboards.filter(kind=Leaderboard.Kind.FINAL).first()
    entries = [] if final else _scored_privately(competition, private)
    results = {}
    if private is not None and competition.hosted:
        rows = final.rows if final else _first_ranking(competition, entries)
        results = {
            "rows": _with_noise(competition, rows, private),
            "contributions": _contribution_rows(competition, private, final.contributions if final else []),
        }

    with lease.writing():
        unchanged = _standing(competition) == standing and not standing[-1]
        if unchanged:
            if final:
                final.revise(**results)
            else:
                board = _publish_final(competition, entries, results)
            with lease.finishing():
                round.finish()
    if not unchanged:
        lease.postpone(0)
    elif not final:
        send_digests(board)


def _scored_privately(competition: Competition, private: HiddenLabels | None) -> list[Entry]:
    entries = list(competition.entries.exclude(public_score=None).select_related("submission", "stack"))
    for entry in entries:
        entry.private_score = score_on(competition, private, scored_predictions(entry))
    return entries


def _first_ranking(competition: Competition, entries: list[Entry]) -> list[Row]:
    scores = {entry.pk: entry.private_score for entry in entries}
    return with_movement(private_rows(competition, scores), public_rows(competition))


def _publish_final(competition: Competition, entries: list[Entry], results: dict[str, list[Row]]) -> Leaderboard:
    # The last public leaderboard stays viewable beside the private one.
    publish_live(competition)
    competition.leaderboards.filter(kind=Leaderboard.Kind.LIVE).update(kind=Leaderboard.Kind.PUBLIC)
    Entry.objects.bulk_update(entries, ["private_score"], batch_size=500)
    competition.closed_at = timezone.now()
    competition.save(update_fields=["closed_at"])
    record(competition, competition.closed_by, "closed", "" if competition.closed_by else "at its deadline")
    benchmarks = benchmark_rows(competition, "private_score" if competition.private_labels else "public_score")
    results = results or {"rows": public_rows(competition)}
    return publish(competition, Leaderboard.Kind.FINAL, benchmarks=benchmarks, **results)


def _with_noise(competition: Competition, rows: list[Row], private: HiddenLabels) -> list[Row]:
    """Test each team's entry against the winner's, and against that of the team just above."""
    entries = competition.entries.select_related("submission", "stack").in_bulk([row["entry"] for row in rows])

    @lru_cache(maxsize=3)  # the winner's, and two neighbours'
    def predictions(entry_id: int) -> Array:
        return scored_predictions(entries[entry_id])[private.rows]

    def within_noise(row: Row, other: Row) -> bool | None:
        if not {row["entry"], other["entry"]} <= entries.keys():  # version 0.1 deleted entries with their author
            return None
        a, b = predictions(row["entry"]), predictions(other["entry"])
        return bool(paired_difference(competition.scorer, private.y, a, b).within_noise)

    return rows[:1] + [
        {**row, "within_noise": within_noise(row, rows[0]), "within_noise_of_above": within_noise(row, above)}
        for above, row in pairwise(rows)
    ]


def _contribution_rows(competition: Competition, private: HiddenLabels, published: list[Row]) -> list[Row]:
    """Teams by what they add to the grand stack on the private rows, which no out-of-fold file can fake.

    A published share stands. So a team that was out at the close, and is reinstated, moves no other.
    """
    members = {str(submission.pk): submission for submission in admitted_submissions(competition, None)}
    unranked = {member.team_id for member in members.values()} - {row["id"] for row in published}
    teams = competition.teams.filter(pk__in=unranked, house=False)
    if not teams:
        return published
    shares = group_shares(
        load_layout(competition).truth,
        {key: predictions_of(submission) for key, submission in members.items()},
        {key: str(submission.team_id) for key, submission in members.items()},
        private,
        _grand_weights(competition, members),
    )
    rows = [{"id": team.pk, "name": team.name, "score": shares[str(team.pk)]} for team in teams]
    return rank_contributions([*published, *rows])


def _grand_weights(competition: Competition, members: Iterable[str]) -> dict[str, float] | None:
    """None if the last refit failed and left members out: their teams are then judged by the private rows alone."""
    parts = Member.objects.filter(stack__competition=competition, stack__team=None, stack__current=True)
    weights = {str(submission): weight for submission, weight in parts.values_list("submission", "weight")}
    return weights if weights.keys() == set(members) else None
