"""Which stack is the team's, and that every door tells the same of it."""

import html

import pytest

from foldstack_platform.jobs.models import Job
from foldstack_platform.stacks import fitting
from foldstack_platform.stacks.models import Stack
from foldstack_stacking.problems import Refusal
from foldstack_workers.runner import run_next
from tests.support.hosted import run_night
from tests.support.people import run_jobs
from tests.support.problems import Toy

TOY = "/competitions/toy"


@pytest.fixture
def ids(host, toy):
    host.create(toy)
    submitted = [host.submit(toy.model(seed), f"model {seed}")["id"] for seed in range(3)]
    run_jobs()
    return submitted


def default(person, scope="team"):
    return person.get(f"{TOY}/stack?scope={scope}")


def stale_codes(stack):
    return [problem["code"] for problem in stack["stale"]]


def page(person, path):
    return person.browser.get(path).content.decode()


def check_board_and_stack_agree(person):
    stack, board = default(person), person.get(f"{TOY}/leaderboard")
    shares = {member["id"]: member["share"] for member in stack["members"]}
    assert [(row["name"], row["score"]) for row in board["benchmarks"]] == [
        (f"Stack {stack['number']}", stack["cv_score"])
    ]
    assert {row["id"]: row["share"] for row in board["rows"] if row.get("share") is not None} == shares
    assert {pk: person.get(f"/submissions/{pk}")["contribution"]["share"] for pk in shares} == shares


def test_upload_after_a_full_refit_learns_what_it_adds_and_each_undo_brings_the_full_stack_back(host, toy, ids):
    full = host.refit(effort="full")
    Stack.objects.filter(pk=full["id"]).update(cv_score=0.01)  # no score keeps a stack in place
    weak = host.submit(toy.model(5, noise=3), "weak")["id"]
    assert stale_codes(default(host)) == ["members_missing"]
    check_board_and_stack_agree(host)
    run_jobs()
    assert (len(default(host)["members"]), default(host)["stale"]) == (4, [])
    check_board_and_stack_agree(host)

    leak = host.submit(toy.upload(*toy.leaky_arrays(9)), "leak")["id"]
    host.call("POST", f"/submissions/{weak}/withdraw")
    changes = [
        ((f"/submissions/{leak}/review", {"decision": "admit"}), (f"/submissions/{leak}/review", {"decision": None})),
        ((f"/submissions/{ids[0]}/withdraw",), (f"/submissions/{ids[0]}/restore",)),
    ]
    for change, undo in changes:
        host.call("POST", *change)
        run_jobs()
        assert default(host)["id"] != full["id"]
        host.call("POST", *undo)
        assert default(host)["id"] == full["id"]
        check_board_and_stack_agree(host)
        run_jobs()
        assert (default(host)["id"], default(host)["stale"]) == (full["id"], [])


def test_with_its_only_member_withdrawn_there_is_nothing_to_hand_in(host, toy):
    host.create(toy)
    only = host.submit(toy.model(1), "only")["id"]
    stack = host.refit()["id"]
    host.call("POST", f"/submissions/{only}/withdraw")
    run_jobs()
    assert host.refused("GET", f"{TOY}/stack") == (409, "no_stack")
    assert host.get(f"{TOY}/leaderboard")["benchmarks"] == []
    assert "No submission is admitted" in page(host, "/c/toy/stack/")
    assert "Do not hand it in" in page(host, f"/stacks/{stack}/")
    assert host.request("GET", f"/stacks/{stack}/submission.csv")["Foldstack-Stale"] == "members_out"
    host.call("POST", f"/submissions/{only}/restore")
    assert default(host)["id"] == stack
    assert "Foldstack-Stale" not in host.request("GET", f"/stacks/{stack}/submission.csv")


def test_after_a_failed_refit_the_default_names_what_it_lacks_and_why(host, toy, ids, monkeypatch):
    def refuse(*_):
        raise Refusal.of("too_large", "It is too large.")

    monkeypatch.setattr(fitting, "check_stack_size", refuse)
    host.submit(toy.model(5), "newcomer")
    run_jobs()
    (problem,) = default(host)["stale"]
    assert problem["message"] == "Stack 1 lacks 1 model: newcomer. The last refit, stack 2, failed. It is too large."
    assert problem["message"] in page(host, "/c/toy/stack/")
    host.call("POST", f"/submissions/{ids[0]}/withdraw")
    run_jobs()
    assert host.refused("GET", f"{TOY}/stack") == (409, "no_stack")
    assert "It is too large." in page(host, "/c/toy/stack/")


def test_grand_stack_is_withheld_while_a_member_is_out(cast, toy):
    first = cast.teammate.submit(toy.model(1))["id"]
    cast.rival.submit(toy.model(2))
    grand = cast.host.refit(scope="grand")["id"]
    cast.teammate.call("POST", f"/submissions/{first}/withdraw")
    assert cast.host.refused("GET", f"{TOY}/grand/submission.csv") == (409, "no_stack")
    cast.teammate.call("POST", f"/submissions/{first}/restore")
    cast.rival.submit(toy.model(3))
    stack = default(cast.host, "grand")
    assert (stack["id"], stale_codes(stack)) == (grand, ["members_missing"])


def test_stack_of_chosen_learners_does_not_displace_the_standard_one(host, ids):
    standard = default(host)["id"]
    assert not host.refit(learners=["linear"])["current"]
    assert default(host)["id"] == standard


def test_renamed_submission_has_its_new_name_everywhere_but_in_the_fitted_stack(host, ids):
    for pk in ids:
        host.call("PATCH", f"/submissions/{pk}", {"name": f"renamed {pk}"})
    run_jobs()
    stack = default(host)
    assert [member.pop("key") for member in stack["members"]] == ["model 0", "model 1", "model 2"]
    path = f"/stacks/{stack['id']}"
    weights = host.fetch(f"{path}/weights.csv").decode()
    for text in (str(stack), weights, page(host, f"{path}/"), page(host, f"{path}/compare/{stack['id']}/")):
        assert f"renamed {ids[0]}" in text
        assert not any(f"model {seed}" in text for seed in range(3))


@pytest.fixture
def fits(monkeypatch):
    """The effort of each call of the engine."""
    calls, fit_stack = [], fitting.fit_stack
    monkeypatch.setattr(fitting, "fit_stack", lambda *a, **k: calls.append(k["effort"]) or fit_stack(*a, **k))
    return calls


def test_same_members_are_fitted_once_whoever_asks(host, toy, fits):
    host.create(toy)
    host.submit(toy.model(1))
    first = host.refit()  # takes the place of the automatic one that waits
    assert host.refit()["id"] == first["id"]
    host.submit(toy.upload(*toy.leaky_arrays(9)), "held, so no member")
    asked = host.call("POST", f"{TOY}/stacks", {"effort": "quick"})
    run_jobs()
    assert asked["id"] != first["id"] == host.get(f"/stacks/{asked['id']}")["id"]
    full = host.refit(effort="full")
    run_night()
    assert fits == ["quick", "full"]
    assert [stack["id"] for stack in host.get(f"{TOY}/stacks")["items"]] == [full["id"], first["id"]]


def test_refit_does_not_start_beside_a_running_one_of_the_same_members(host, toy, fits, monkeypatch):
    host.create(toy)
    model = host.submit(toy.model(1))["id"]
    fit_stack, asked = fitting.fit_stack, []

    def fit_while_others_ask(*arguments, **settings):
        asked.append(host.call("POST", f"{TOY}/stacks", {"effort": "quick"})["id"])
        host.call("PATCH", f"/submissions/{model}", {"notes": "queues an automatic refit"})
        Job.objects.filter(state="queued").update(run_after="2000-01-01T00:00Z")
        assert run_next("refit")
        return fit_stack(*arguments, **settings)

    monkeypatch.setattr(fitting, "fit_stack", fit_while_others_ask)
    run_jobs()
    assert (fits, asked) == (["quick"], [Stack.objects.get().pk])


def test_automatic_refit_waits_for_the_files_that_are_still_to_be_judged(host, toy, fits):
    host.create(toy)
    for seed in range(3):
        host.call("POST", f"{TOY}/submissions", form={"name": f"model {seed}"}, files=toy.model(seed))
    while run_next("score"):
        Job.objects.filter(state="queued").update(run_after="2000-01-01T00:00Z")
        run_next("refit")
    assert (fits, len(default(host)["members"])) == (["quick"], 3)


def test_page_and_api_say_what_the_score_is_of_and_how_many_values_were_replaced(host):
    toy = Toy("regression")
    host.create(toy)
    for seed in range(3):
        oof, test = toy.arrays(seed)
        test[: 2 * (seed == 0)] = 1e9
        submission = host.submit(toy.upload(oof, test), f"model {seed}")
        host.call("POST", f"/submissions/{submission['id']}/review", {"decision": "admit"})
    run_jobs()
    told = default(host)["sentences"]
    assert told[1].startswith("The score is that of")
    assert told[-1] == "2 absurd values were replaced: 2 in the test predictions of model 0."
    assert " ".join(told) in html.unescape(page(host, "/c/toy/stack/"))
