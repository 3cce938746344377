"""Many submissions, quickly: written straight to the database, since uploading a thousand takes minutes."""

import numpy as np

from foldstack_platform.competitions.data import load_labels, load_layout
from foldstack_platform.files.cache import store_array
from foldstack_platform.leaderboards.hidden import score_on
from foldstack_platform.leaderboards.models import Entry
from foldstack_platform.submissions.models import Admission, Submission
from foldstack_stacking.scoring import score_oof


def add_submissions(toy, like_id, count):
    """Accepted submissions of the same author as `like_id`, each with predictions and scores of its own."""
    like = Submission.objects.get(pk=like_id)
    competition = like.competition
    truth, public = load_layout(competition).truth, load_labels(competition.public_labels)
    shared = {"competition": competition, "team": like.team, "progress": "done"}
    first = 1000 + competition.submissions.count()
    for seed in range(first, first + count):
        oof, test = toy.arrays(seed, noise=np.random.default_rng(seed).uniform(0.7, 2))
        scores = score_oof(truth, oof)
        submission = Submission.objects.create(
            **shared,
            author=like.author,
            batch_id=like.batch_id,
            name=f"model-{seed}",
            oof_array=store_array(oof),
            test_array=store_array(test),
            cv_score=scores.overall,
            cv_spread=scores.spread,
            fold_scores=scores.per_fold,
            report=like.report,
            diagnostics=like.diagnostics,
        )
        Admission.objects.create(submission=submission, scope="team", admitted=True)
        if public:
            Entry.objects.create(**shared, submission=submission, public_score=score_on(competition, public, test))
