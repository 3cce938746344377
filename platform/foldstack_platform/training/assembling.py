"""The job that turns a model's finished folds into a submission like any other."""

from foldstack_platform.competitions.data import load_layout
from foldstack_platform.files.cache import load_predictions
from foldstack_platform.jobs.leases import Lease
from foldstack_platform.jobs.models import Progress
from foldstack_platform.submissions.judging import judge
from foldstack_platform.submissions.models import Submission
from foldstack_platform.training.models import Output
from foldstack_stacking.problems import Refusal
from foldstack_submissions.models.assembly import assemble, plan_fits
from foldstack_submissions.predictions import check_arrays


def assemble_submission(submission: Submission, lease: Lease) -> None:
    training, layout = submission.training, load_layout(submission.competition)
    plan = plan_fits(layout.truth, training.test_from)
    fits = list(training.fits.select_related("output").defer("log"))
    outputs = ((fit, load_predictions(fit.output.valid_array, fit.output.test_array)) for fit in fits)
    predictions = assemble(layout.truth, ((plan[fit.repeat, fit.fold], out.oof, out.test) for fit, out in outputs))
    try:
        reading = check_arrays(layout, predictions)
    except Refusal as refusal:
        with lease.writing():
            training.stop(Progress.REJECTED, refusal.problems)
        return
    reading.report["sentences"] += [
        f"Its predictions come from {fits[0].method}().",
        f"Test rows and new rows: {training.get_test_from_display().lower()}.",
    ]
    judge(
        submission,
        reading,
        lease,
        fit_seconds=sum(fit.fit_seconds or 0 for fit in fits),
        predict_seconds=sum(fit.predict_seconds or 0 for fit in fits),
    )
    Output.objects.filter(fit__training=training).delete()
