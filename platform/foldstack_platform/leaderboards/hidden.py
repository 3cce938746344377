"""Scoring entries on hidden rows."""

from foldstack_platform.competitions.data import load_labels
from foldstack_platform.competitions.models import Competition
from foldstack_platform.fields import finite
from foldstack_platform.files.cache import load_array
from foldstack_platform.jobs.leases import Lease
from foldstack_platform.leaderboards.models import Entry
from foldstack_platform.leaderboards.publishing import publish_live
from foldstack_stacking.truth import Array, HiddenLabels


def score_on(competition: Competition, labels: HiddenLabels | None, test: Array | None) -> float | None:
    if labels is None or test is None:
        return None
    return finite(competition.scorer.score(labels.y, test[labels.rows]))


def test_predictions_of(entry: Entry) -> Array:
    return load_array(entry.subject.test_array)


def score_entry(entry: Entry, lease: Lease) -> None:
    competition = entry.competition
    score = score_on(competition, load_labels(competition.public_labels), test_predictions_of(entry))
    with lease.finishing():
        entry.finish(public_score=score)
        publish_live(competition)
