"""Results as the first release left them. tests/operations/test_data_folders.py opens a whole folder of its."""

from importlib import import_module

import pytest
from django.apps import apps
from django.utils import timezone

from foldstack_platform.leaderboards.models import Entry, Leaderboard
from foldstack_platform.stacks.models import Stack
from foldstack_platform.submissions.models import Submission
from foldstack_platform.teams.models import Team
from tests.support.hosted import close
from tests.support.people import run_jobs

TOY = "/competitions/toy"


def migrate():
    Stack.objects.update(fitted_by="", member_count=0, used_at=None)
    for step in import_module("foldstack_platform.stacks.migrations.0003_new_default_rule").Migration.operations:
        step.code(apps, None)


def test_old_default_with_a_withdrawn_member_is_unseated_and_old_label_scores_are_tuned(host, toy):
    host.create(toy, solution=True, metric="f1")
    kept = host.submit(toy.upload(*(part**3 for part in toy.arrays(1))), "kept")
    run_jobs()
    withdrawn = host.submit(toy.model(2), "withdrawn")["id"]
    run_jobs()
    Submission.objects.filter(pk=withdrawn).update(withdrawn_at=timezone.now())
    Submission.objects.update(cv_score=0.1)
    Entry.objects.exclude(submission=None).update(public_score=0.1)

    migrate()
    assert host.refused("GET", f"{TOY}/stack") == (409, "no_stack")
    run_jobs()
    stack = host.get(f"{TOY}/stack")
    assert (stack["number"], [member["name"] for member in stack["members"]]) == (3, ["kept"])  # by today's engine
    (row,) = host.get(f"{TOY}/leaderboard")["rows"]
    assert (row["score"], row["public_score"]) == pytest.approx((kept["cv_score"], kept["public_score"]))


def test_team_that_was_disqualified_after_the_close_leaves_the_grand_stack_and_the_public_board(cast, toy):
    for seed, person in enumerate((cast.owner, cast.rival)):
        person.submit(toy.model(seed))
    close(cast.host)
    Team.objects.filter(memberships__user=cast.rival.user).update(disqualified_reason="Shared files")

    migrate()
    run_jobs()
    assert cast.host.fetch(f"{TOY}/grand/submission.csv")
    assert len(Stack.objects.get(team=None, current=True).members.all()) == 1
    assert len(Leaderboard.objects.get(kind="public").rows) == 1
