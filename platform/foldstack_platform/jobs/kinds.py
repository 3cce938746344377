"""Every kind of queued work. A new kind is one line here and one handler."""

from dataclasses import dataclass

# Scoring has its own queue, so that long training never delays it. The values are each queue's limit
# in seconds, after which Celery kills the process and the lease runs out.
QUEUES = {"score": 3600, "refit": 6 * 3600, "train": 24 * 3600}


@dataclass(frozen=True)
class Kind:
    queue: str
    subject: str  # the `Processed` model that the job works on
    handler: str  # called as handler(subject, lease); named, so that the web process never imports it
    action: str  # as the jobs page says it
    belongs_to: str = ""  # the way from the subject to the submission, batch or stack that people know it by


KINDS = {
    "score": Kind("score", "submissions.Submission", "submissions.judging.score_submission", "Score"),
    "trial": Kind("score", "submissions.Trial", "submissions.judging.score_trial", "Check"),
    "split": Kind("score", "submissions.Batch", "submissions.splitting.split_batch", "Unpack"),
    "portion": Kind("score", "submissions.Portion", "submissions.judging.score_portion", "Score part of", "batch"),
    "enter": Kind("score", "leaderboards.Entry", "leaderboards.hidden.score_entry", "Enter", "stack"),
    "prepare": Kind(
        "refit", "competitions.Competition", "competitions.preparing.prepare_competition", "Read the host's files"
    ),
    "references": Kind(
        "refit",
        "competitions.ReferenceTraining",
        "competitions.references.train_reference_models",
        "Train the reference models",
    ),
    "refit": Kind("refit", "stacks.Stack", "stacks.fitting.fit_and_publish", "Fit"),
    "upgrade": Kind("refit", "stacks.Upgrade", "stacks.upgrading.bring_up_to_date", "Upgrade the stored results"),
    "round": Kind("refit", "leaderboards.Round", "leaderboards.rounds.run_round", "Run"),
    "fit": Kind("train", "training.Fit", "training.fitting.train_fit", "Train", "training__submission"),
    "assemble": Kind("score", "submissions.Submission", "training.assembling.assemble_submission", "Score"),
    "predict": Kind(
        "train", "training.Prediction", "training.applying.predict_new_rows", "Predict new rows with", "stack"
    ),
    "boundary": Kind("train", "training.Boundary", "training.applying.draw_boundary", "Draw the boundary of", "stack"),
}
