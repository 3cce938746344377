"""The refit job: screen again, fit the meta-learner, and publish the stack in one transaction."""

import time
from functools import partial
from typing import Any

from foldstack_platform.competitions.data import load_frame, load_labels, load_layout
from foldstack_platform.competitions.models import Competition
from foldstack_platform.fields import finite
from foldstack_platform.files.cache import store_array
from foldstack_platform.files.storage import store_written
from foldstack_platform.jobs.leases import Lease
from foldstack_platform.jobs.models import Progress
from foldstack_platform.leaderboards.hidden import score_on
from foldstack_platform.leaderboards.models import Entry
from foldstack_platform.leaderboards.publishing import publish_live
from foldstack_platform.stacks.defaults import offer_as_default
from foldstack_platform.stacks.models import Effort, Member, Stack, member_keys
from foldstack_platform.stacks.queries import has_lapsed_member, stacks_of
from foldstack_platform.stacks.requests import fingerprint_inputs
from foldstack_platform.submissions.models import Submission
from foldstack_platform.submissions.queries import admitted_submissions, has_files_waiting, scored_submissions
from foldstack_platform.submissions.screening import parents_among, predictions_of, record_verdicts, screen_again
from foldstack_stacking.diagnostics import diagnose_stack
from foldstack_stacking.engine import StackResult, fit_stack
from foldstack_stacking.problems import Refusal
from foldstack_submissions import export
from foldstack_submissions.limits import check_stack_size

POLL_SECONDS = 0.3


def fit_and_publish(stack: Stack, lease: Lease) -> None:
    started = time.monotonic()
    competition = stack.competition
    if stack.trigger == Stack.Trigger.MANUAL and has_files_waiting(competition, stack.team, stack.created_at):
        lease.postpone(POLL_SECONDS)  # whoever uploads and then refits means those uploads too
        return
    inputs, members = _screened_members(stack, lease)
    if stack.trigger == Stack.Trigger.AUTOMATIC and (not members or _already_fitted(stack, members)):
        with lease.finishing():
            stack.delete()
        return
    if not members:
        raise Refusal.of("no_members", "Every submission is held or withdrawn. Admit or upload one, then refit.")

    truth = load_layout(competition).truth
    check_stack_size(len(truth.y), max(1, truth.n_classes), len(members))
    features = load_frame(competition.features_file)
    result = fit_stack(
        truth,
        {key: predictions_of(submission) for key, submission in members.items()},
        features=features,
        test_features=load_frame(competition.test_features_file),
        effort="full" if stack.effort == Effort.FULL else "quick",
        parents=parents_among(members),
        **stack.options,
    )
    results = {**_store_files(competition, result), "inputs": inputs, "fit_seconds": time.monotonic() - started}
    results["diagnostics"] = diagnose_stack(truth, result, competition.facts["classes"], features)
    _publish(stack, members, result, results, lease)


def _screened_members(stack: Stack, lease: Lease) -> tuple[str, dict[str, Submission]]:
    competition, team = stack.competition, stack.team
    inputs = fingerprint_inputs(competition, team)
    scored = scored_submissions(competition, team).defer("diagnostics")
    candidates = list(scored.prefetch_related("admissions", "parents"))
    verdicts = screen_again(competition, stack.scope, candidates)
    with lease.writing():
        if record_verdicts(stack.scope, candidates, verdicts):
            publish_live(competition)
        admitted = set(admitted_submissions(competition, team).values_list("pk", flat=True))
    return inputs, member_keys(submission for submission in candidates if submission.pk in admitted)


def _already_fitted(stack: Stack, members: dict[str, Submission]) -> bool:
    """Whether the last stack had these very members, and the default download is still sound."""
    published = stacks_of(stack.competition, stack.team).filter(progress=Progress.DONE)
    last, current = published.first(), published.filter(current=True).first()
    if last is None or current is None or last.is_custom or has_lapsed_member(current):
        return False
    return set(last.members.values_list("submission", flat=True)) == {member.pk for member in members.values()}


def _store_files(competition: Competition, result: StackResult) -> dict[str, Any]:
    layout = load_layout(competition)
    test = result.test_decisions
    return {
        "model_file": store_written(lambda file: file.write(result.model.to_bytes())),
        "oof_array": store_array(result.oof_decisions),
        "test_array": store_array(test),
        "oof_csv": store_written(partial(export.write_oof, layout, result.oof_decisions)),
        "submission_csv": "" if test is None else store_written(partial(export.write_submission, layout, test)),
    }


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
            cv_score=finite(result.cv_score),
            best_single_score=summary["baselines"]["best_single"],
            **results,
        )
        offer_as_default(stack)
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
