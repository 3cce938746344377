"""The close: the one place where private labels are read."""

from itertools import pairwise

from django.utils import timezone

from foldstack_platform.competitions.audit import record
from foldstack_platform.competitions.data import load_labels, load_layout
from foldstack_platform.competitions.models import Competition
from foldstack_platform.files.cache import load_array
from foldstack_platform.jobs.leases import Lease
from foldstack_platform.jobs.models import PENDING
from foldstack_platform.leaderboards.digest import send_digests
from foldstack_platform.leaderboards.entries import final_entry_ids
from foldstack_platform.leaderboards.hidden import score_on
from foldstack_platform.leaderboards.models import Entry, Leaderboard, Round
from foldstack_platform.leaderboards.publishing import public_rows, publish
from foldstack_platform.leaderboards.rankings import Row, benchmark_rows, competing_entries, team_rows, with_movement
from foldstack_platform.submissions.queries import admitted_submissions
from foldstack_platform.submissions.screening import predictions_of
from foldstack_stacking.comparison import paired_difference
from foldstack_stacking.contributions import group_shares
from foldstack_stacking.truth import HiddenLabels


def has_pending_work(competition: Competition) -> bool:
    queues = (competition.submissions, competition.batches, competition.entries, competition.stacks)
    landing = competition.landings.filter(expires_at__gt=timezone.now())
    return landing.exists() or any(work.filter(progress__in=PENDING).exists() for work in queues)


def _standing(competition: Competition) -> list[object]:
    """What the final ranking rests on, to notice a change made while it is worked out."""
    return [
        list(competition.teams.values_list("pk", "disqualified_reason")),
        list(competition.entries.values_list("pk", flat=True)),
        has_pending_work(competition),
    ]


def close_competition(round: Round, lease: Lease) -> None:
    """Work everything out first: private scores appear in the same transaction as the close itself."""
    competition = round.competition
    standing = _standing(competition)
    private = load_labels(competition.private_labels)
    entries = list(competition.entries.exclude(public_score=None).select_related("submission", "stack"))
    for entry in entries:
        entry.private_score = score_on(competition, private, load_array(entry.subject.test_array))
    contest = private is not None and competition.hosted
    rows = _private_rows(competition, entries, private) if private and contest else []
    contributions = _contribution_rows(competition, private) if private and contest else []

    with lease.writing():
        unchanged = _standing(competition) == standing and not standing[-1]
        if unchanged:
            Entry.objects.bulk_update(entries, ["private_score"], batch_size=500)
            first_time = competition.closed_at is None
            board = _publish_final(competition, rows if contest else public_rows(competition), contributions)
            with lease.finishing():
                round.finish()
    if not unchanged:
        lease.postpone(0)
    elif first_time:
        send_digests(board)


def _publish_final(competition: Competition, rows: list[Row], contributions: list[Row]) -> Leaderboard:
    if competition.closed_at is None:
        # The last public leaderboard stays viewable beside the private one.
        competition.leaderboards.filter(kind=Leaderboard.Kind.LIVE).update(kind=Leaderboard.Kind.PUBLIC)
        competition.closed_at = timezone.now()
        competition.save(update_fields=["closed_at"])
        record(competition, None, "closed")
    benchmarks = benchmark_rows(competition, "private_score" if competition.private_labels else "public_score")
    return publish(competition, Leaderboard.Kind.FINAL, rows=rows, benchmarks=benchmarks, contributions=contributions)


def _private_rows(competition: Competition, entries: list[Entry], private: HiddenLabels) -> list[Row]:
    """Teams under their best final entry, each tested against the winner and the team just above."""
    by_id = {entry.pk: entry for entry in entries}
    final = [pk for team in competition.teams.all() for pk in final_entry_ids(competition, team)]
    scores = {pk: entry.private_score for pk, entry in by_id.items()}
    public = public_rows(competition)
    rows = with_movement(team_rows(competition, competing_entries(competition).filter(pk__in=final), scores), public)
    public_score = {row["id"]: row["score"] for row in public}

    def within_noise(row: Row, other: Row) -> bool:
        a, b = (load_array(by_id[side["entry"]].subject.test_array)[private.rows] for side in (row, other))
        return bool(paired_difference(competition.scorer, private.y, a, b).within_noise)

    for above, row in pairwise(rows):
        row |= {"within_noise": within_noise(row, rows[0]), "within_noise_of_above": within_noise(row, above)}
    return [{**row, "public_score": public_score[row["id"]]} for row in rows]


def _contribution_rows(competition: Competition, private: HiddenLabels) -> list[Row]:
    """Teams by what they add to the grand stack on the private rows, which no out-of-fold file can fake."""
    members = {str(submission.pk): submission for submission in admitted_submissions(competition, None)}
    if not members:
        return []
    shares = group_shares(
        load_layout(competition).truth,
        {key: predictions_of(submission) for key, submission in members.items()},
        {key: str(submission.team_id) for key, submission in members.items()},
        private,
    )
    teams = [team for team in competition.teams.filter(house=False) if str(team.pk) in shares]
    teams.sort(key=lambda team: -shares[str(team.pk)])
    return [
        {"rank": rank, "id": team.pk, "name": team.name, "score": shares[str(team.pk)]}
        for rank, team in enumerate(teams, start=1)
    ]
