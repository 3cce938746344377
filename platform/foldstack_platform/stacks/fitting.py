"""The refit job: screen again, fit the meta-learner, and publish the stack in one transaction."""

import time
from typing import Any

from django.utils import timezone

from foldstack_platform.competitions.data import load_frame, load_labels, load_layout
from foldstack_platform.fields import finite
from foldstack_platform.files.storage import store_written
from foldstack_platform.jobs.leases import Lease
from foldstack_platform.jobs.models import Progress
from foldstack_platform.leaderboards.hidden import score_on
from foldstack_platform.leaderboards.models import Entry
from foldstack_platform.leaderboards.publishing import publish_live
from foldstack_platform.stacks.arrays import drop_old_arrays, store_arrays
from foldstack_platform.stacks.defaults import choose_default
from foldstack_platform.stacks.models import VERSION, Effort, Member, Repeat, Stack, member_keys
from foldstack_platform.stacks.repeats import fingerprint_inputs, may_repeat_a_running_refit, with_same_members
from foldstack_platform.stacks.requests import awaits_files
from foldstack_platform.submissions.models import Submission
from foldstack_platform.submissions.queries import admitted_submissions, scored_submissions
from foldstack_platform.submissions.screening import parents_among, predictions_of, record_verdicts, screen_again
from foldstack_stacking.diagnostics import diagnose_stack
from foldstack_stacking.engine import StackResult, fit_stack
from foldstack_stacking.problems import Refusal
from foldstack_stacking.truth import Predictions
from foldstack_submissions.limits import check_stack_size

POLL_SECONDS = 0.5


def fit_and_publish(stack: Stack, lease: Lease) -> None:
    started = time.monotonic()
    competition = stack.competition
    if not _begin(stack, lease):
        lease.postpone(POLL_SECONDS)
        return
    members, predictions = _screened_members(stack, lease)
    twin = with_same_members(stack, members.values())
    if (twin and twin.oof_array) or (not members and stack.trigger == Stack.Trigger.AUTOMATIC):
        with lease.finishing():
            _give_way(stack, twin)
        return
    if not members:
        raise Refusal.of("no_members", "Every submission is held or withdrawn. Admit or upload one, then refit.")

    truth = load_layout(competition).truth
    check_stack_size(len(truth.y), max(1, truth.n_classes), len(members))
    features = load_frame(competition.features_file)
    result = fit_stack(
        truth,
        predictions,
        features=features,
        test_features=load_frame(competition.test_features_file),
        effort="full" if stack.effort == Effort.FULL else "quick",
        parents=parents_among(members),
        **stack.options,
    )
    if twin:  # the stack stands, and lacked only the arrays that it gave up when it was superseded
        arrays = store_arrays(competition, result)
        with lease.finishing():
            Stack.objects.filter(pk=twin.pk).update(**arrays)
            _give_way(stack, twin)
        return
    results = {
        **store_arrays(competition, result),
        "model_file": store_written(lambda file: file.write(result.model.to_bytes())),
        "fit_seconds": time.monotonic() - started,
        "diagnostics": diagnose_stack(truth, result, competition.facts["classes"], features),
    }
    _publish(stack, members, result, results, lease)


def _begin(stack: Stack, lease: Lease) -> bool:
    """False if it must wait. Once it has begun, a change of members queues another refit."""
    with lease.writing():
        stack.refresh_from_db(fields=["team", "trigger", "created_at"])
        inputs = fingerprint_inputs(stack.competition, stack.team)
        stack.inputs = "" if awaits_files(stack) or may_repeat_a_running_refit(stack, inputs) else inputs
        stack.save(update_fields=["inputs"])
    return bool(stack.inputs)


def _screened_members(stack: Stack, lease: Lease) -> tuple[dict[str, Submission], dict[str, Predictions]]:
    competition, team = stack.competition, stack.team
    scored = scored_submissions(competition, team).defer("diagnostics")
    candidates = list(scored.prefetch_related("admissions", "parents"))
    # Loaded first, so that the screen and the fit share arrays that had to be decoded.
    loaded = {submission.pk: predictions_of(submission) for submission in candidates}
    verdicts = screen_again(competition, stack.scope, candidates)
    with lease.writing():
        if record_verdicts(stack.scope, candidates, verdicts):
            choose_default(competition, team)
            publish_live(competition)
        admitted = set(admitted_submissions(competition, team).values_list("pk", flat=True))
    members = member_keys(submission for submission in candidates if submission.pk in admitted)
    return members, {key: loaded[submission.pk] for key, submission in members.items()}


def _give_way(stack: Stack, twin: Stack | None) -> None:
    """End a refit that has nothing new to publish. Whoever is waiting for it is led to its twin."""
    if twin:
        Repeat.objects.create(pk=stack.pk, stack=twin)
        Stack.objects.filter(pk=twin.pk).update(inputs=stack.inputs, used_at=timezone.now())
        drop_old_arrays(stack.competition, twin.team)
    stack.delete()


def _publish(
    stack: Stack, members: dict[str, Submission], result: StackResult, results: dict[str, Any], lease: Lease
) -> None:
    competition = stack.competition
    summary = result.summary()
    rows = summary.pop("members")
    # A competing team's refit is no free look at the public rows: its stack is entered nightly, or for quota.
    is_entry = bool(competition.public_labels) and (stack.team is None or stack.team.house)
    labels = load_labels(competition.public_labels) if is_entry else None
    public_score = score_on(competition, labels, result.test_decisions)
    with lease.finishing():
        stack.refresh_from_db(fields=["team", "number"])  # teams may have merged meanwhile
        present = set(competition.submissions.values_list("pk", flat=True))
        Member.objects.bulk_create(_member(stack, row, members[row["name"]].pk, present) for row in rows)
        stack.finish(
            summary=summary,
            fitted_by=VERSION,
            member_count=len(rows),
            used_at=timezone.now(),
            cv_score=finite(result.cv_score),
            best_single_score=summary["baselines"]["best_single"],
            **results,
        )
        choose_default(competition, stack.team)
        drop_old_arrays(competition, stack.team)
        if is_entry:
            Entry.objects.create(
                competition=competition, team=stack.team, stack=stack, progress=Progress.DONE, public_score=public_score
            )
        publish_live(competition)


def _member(stack: Stack, row: dict[str, Any], submission_id: int, present: set[int]) -> Member:
    return Member(
        stack=stack,
        submission_id=submission_id if submission_id in present else None,
        key=row["name"],
        weight=row["weight"] or 0.0,
        share=row["share"] or 0.0,
        details={name: value for name, value in row.items() if name not in ("name", "weight", "share")},
    )
