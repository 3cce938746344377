"""The job that brings a competition's results, as the first release left them, under today's rules."""

from foldstack_platform.competitions.data import load_labels, load_layout
from foldstack_platform.competitions.models import Competition
from foldstack_platform.fields import finite
from foldstack_platform.jobs.leases import Lease
from foldstack_platform.jobs.models import Progress
from foldstack_platform.leaderboards.hidden import score_on, scored_predictions
from foldstack_platform.leaderboards.publishing import publish_live
from foldstack_platform.leaderboards.results import apply_sanctions
from foldstack_platform.leaderboards.schedule import redo_close
from foldstack_platform.stacks.arrays import decides_labels
from foldstack_platform.stacks.defaults import choose_default
from foldstack_platform.stacks.models import Effort, Stack, Upgrade
from foldstack_platform.stacks.queries import current_stack, has_work_to_stack
from foldstack_platform.stacks.requests import follow_with_refit, queue_stack
from foldstack_platform.submissions.screening import predictions_of
from foldstack_stacking.scoring import score_oof


def bring_up_to_date(upgrade: Upgrade, lease: Lease) -> None:
    competition = upgrade.competition
    if decides_labels(competition) and not competition.closed_at:
        _score_again(competition, lease)
    with lease.finishing():
        competition.refresh_from_db()
        for team in (None, *competition.teams.all()):
            # A final leaderboard names the default that it was published with.
            if not (competition.closed_at and current_stack(competition, team)):
                choose_default(competition, team)
            if team:
                follow_with_refit(competition, team)
        if competition.hosted and competition.closed_at:
            _finish_sanctions(competition)
        publish_live(competition)
        upgrade.finish()


def _finish_sanctions(competition: Competition) -> None:
    """The first release kept a team that was disqualified after the close on the public board and in the stack."""
    if not current_stack(competition, None) and has_work_to_stack(competition, None):
        queue_stack(competition, None, Effort.FULL, Stack.Trigger.MANUAL)
    if competition.teams.exclude(disqualified_reason="").exists():
        apply_sanctions(competition)
        redo_close(competition)


def _score_again(competition: Competition, lease: Lease) -> None:
    """Its submissions were scored with no tuned threshold, and would rank unfairly against stacks and newcomers."""
    truth, public = load_layout(competition).truth, load_labels(competition.public_labels)
    for submission in competition.submissions.filter(progress=Progress.DONE).defer("diagnostics", "report"):
        scores = score_oof(truth, predictions_of(submission).oof)
        entry = competition.entries.filter(submission=submission).first()
        public_score = score_on(competition, public, scored_predictions(entry)) if entry else None
        with lease.writing():
            if Competition.objects.filter(pk=competition.pk, closed_at=None).exists():
                competition.submissions.filter(pk=submission.pk).update(
                    cv_score=finite(scores.overall), cv_spread=finite(scores.spread), fold_scores=scores.per_fold
                )
                competition.entries.filter(submission=submission).update(public_score=public_score)
