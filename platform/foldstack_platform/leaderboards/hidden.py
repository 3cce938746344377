"""Scoring entries on hidden rows."""

from foldstack_platform.competitions.data import load_labels, load_layout
from foldstack_platform.competitions.models import Competition
from foldstack_platform.fields import finite
from foldstack_platform.files.cache import load_array, load_predictions
from foldstack_platform.jobs.leases import Lease
from foldstack_platform.leaderboards.models import Entry
from foldstack_platform.leaderboards.publishing import publish_live
from foldstack_platform.stacks.arrays import decides_labels, decisions_for_test
from foldstack_platform.stacks.models import Stack
from foldstack_stacking.scoring import decide_test
from foldstack_stacking.truth import Array, HiddenLabels


def score_on(competition: Competition, labels: HiddenLabels | None, test: Array | None) -> float | None:
    if labels is None or test is None:
        return None
    return finite(competition.scorer.score(labels.y, test[labels.rows]))


def scored_predictions(entry: Entry) -> Array:
    """Under a label metric a submission's threshold is tuned as a stack's is, so that like is compared with like."""
    subject = entry.subject
    if isinstance(subject, Stack):
        return decisions_for_test(subject)
    if not decides_labels(entry.competition):
        return load_array(subject.test_array)
    decided = decide_test(load_layout(entry.competition).truth, load_predictions(subject.oof_array, subject.test_array))
    assert decided is not None
    return decided


def score_entry(entry: Entry, lease: Lease) -> None:
    competition = entry.competition
    score = score_on(competition, load_labels(competition.public_labels), scored_predictions(entry))
    with lease.finishing():
        entry.finish(public_score=score)
        publish_live(competition)
