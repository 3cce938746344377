"""Whatever people do, in whatever order, four things hold. Each step goes through the API and the real job runner.

1. The default download holds only admitted members.
2. The leaderboard and the stack agree.
3. Each undo restores what was there.
4. Nothing but a sanction changes a final ranking, and that moves only the sanctioned team.
"""

import os
from contextlib import ExitStack, suppress

import pytest
from django.db import connection, transaction
from hypothesis import HealthCheck, Phase, event, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from foldstack_platform.accounts.models import User
from foldstack_platform.accounts.users import delete_account
from foldstack_platform.competitions.models import Competition
from foldstack_platform.errors import Conflict
from foldstack_platform.leaderboards.models import Entry
from foldstack_platform.submissions.models import Submission
from foldstack_platform.teams.models import Membership, Team
from tests.support.hosted import close
from tests.support.people import Person, run_jobs
from tests.support.problems import Toy

TOY = "/competitions/toy"
toy = Toy(rows=200)
# For a longer search: FOLDSTACK_TEST_HISTORIES=200 FOLDSTACK_TEST_SEED=1
HISTORIES = int(os.environ.get("FOLDSTACK_TEST_HISTORIES", 4))
SEED = int(os.environ.get("FOLDSTACK_TEST_SEED", 0))
choices = st.sampled_from(range(12))


def one_of(things, choice):
    things = list(things)
    return things[choice % len(things)] if things else None


def seated():
    return Membership.objects.filter(left_at=None)


def guests():
    return seated().exclude(role="host")


def rivals():
    return Team.objects.filter(house=False)


def models():
    return Submission.objects.filter(progress="done").order_by("pk")


class History(RuleBasedStateMachine):
    """The database only names the things to act on. What is checked is what the API tells people."""

    def __init__(self, people):
        super().__init__()
        self.people, self.host = people, people["host"]
        self.hosted = Competition.objects.get().hosted
        self.uploads, self.frozen, self.out = 0, None, set()
        self.transaction = ExitStack()
        self.transaction.enter_context(transaction.atomic())
        self.answers = {}
        self.transaction.enter_context(connection.execute_wrapper(self.forget_answers_on_a_write))

    def teardown(self):
        transaction.set_rollback(True)
        self.transaction.close()

    def person_in(self, seat):
        return seat and self.people[seat.user.username]

    def owner_of(self, team):
        return self.person_in(seated().filter(team=team).exclude(role="member").first())

    def attempt(self, what, person, method, path, body=None, **arguments):
        """Whether it was allowed. Any step may be refused, but only for the state that it meets."""
        if person is None:
            return False
        response = person.request(method, path, body, **arguments)
        assert response.status_code < 300 or response.status_code in (403, 409), response.content
        event(f"{what}: {'done' if response.status_code < 300 else 'refused'}")
        return response.status_code < 300

    def on_model(self, action, model, body=None):
        what = (body["decision"] or "take back") if body else action
        return model and self.attempt(
            what, self.owner_of(model.team), "POST", f"/submissions/{model.pk}/{action}", body
        )

    def on_person(self, action, seat, **body):
        path = f"{TOY}/members/{action}"
        return seat and self.attempt(action, self.host, "POST", path, {"username": seat.user.username, **body})

    def on_team(self, action, team):
        body = {"reason": "Outside data"} if action == "disqualify" else None
        done = team and self.attempt(action, self.host, "POST", f"{TOY}/teams/{team.pk}/{action}", body)
        if done:
            (self.out.add if action == "disqualify" else self.out.discard)(team.pk)
        return done

    # Steps. They leave their jobs waiting, so the invariants are also checked while a refit is due.

    @rule()
    def let_the_workers_finish(self):
        run_jobs()
        if Competition.objects.get().accepts_changes:
            for person in self.readers():
                members = {member["id"] for member in self.stack(person).get("members", ())}
                assert members == self.admitted(person) or person.get(TOY)["you"]["disqualified_reason"]

    @rule(who=choices, leaky=st.booleans())
    def upload(self, who, leaky):
        self.uploads += 1
        number = 100 + self.uploads
        files = toy.upload(*toy.leaky_arrays(number)) if leaky else toy.model(number, noise=0.3 + who / 10)
        person = self.person_in(one_of(seated(), who))
        self.attempt("upload", person, "POST", f"{TOY}/submissions", form={"name": f"m{number}"}, files=files)
        run_jobs("score")

    @rule(which=choices)
    def withdraw(self, which):
        self.on_model("withdraw", one_of(models().filter(withdrawn_at=None), which))

    @precondition(lambda self: models().exclude(withdrawn_at=None).exists())
    @rule(which=choices)
    def restore(self, which):
        self.on_model("restore", one_of(models().exclude(withdrawn_at=None), which))

    @rule(which=choices, decision=st.sampled_from(["admit", "exclude", None]))
    def review(self, which, decision):
        self.on_model("review", one_of(models(), which), {"decision": decision})

    @rule(who=choices, effort=st.sampled_from(["quick", "full"]))
    def refit(self, who, effort):
        self.attempt("refit", self.person_in(one_of(seated(), who)), "POST", f"{TOY}/stacks", {"effort": effort})
        run_jobs()

    @precondition(lambda self: rivals().count() > 1)
    @rule(first=choices, second=choices)
    def merge(self, first, second):
        source = one_of(rivals(), first)
        target = one_of(rivals().filter(pk__in=seated().values("team")).exclude(pk=source.pk), second)
        kept = self.picks(), self.roles()
        if target and self.attempt("offer", self.owner_of(source), "POST", f"{TOY}/merges", {"target": target.pk}):
            (offer,) = self.owner_of(source).get(f"{TOY}/merges")["items"]
            self.owner_of(target).call("POST", f"{TOY}/merges/{offer['id']}/accept")
            assert (self.picks(), self.roles()) == kept

    @rule(who=choices)
    def leave(self, who):
        self.attempt("leave", self.person_in(one_of(guests(), who)), "POST", f"{TOY}/team/leave")

    @rule(who=choices)
    def remove(self, who):
        self.on_person("remove", one_of(guests(), who), reason="Second account")

    @precondition(lambda self: Membership.objects.exclude(removed_reason="").exists())
    @rule(who=choices)
    def allow_back(self, who):
        seat = one_of(Membership.objects.exclude(removed_reason=""), who)
        assert self.on_person("allow-back", seat)
        assert self.person_in(seat).get(TOY)["you"]["team_id"] == seat.team_id

    @rule(who=choices)
    def delete_an_account(self, who):
        user = one_of(User.objects.filter(is_active=True).order_by("-pk"), who)
        before = self.ranking(), self.picks()
        with suppress(Conflict):  # the last host
            delete_account(actor=user)
            event("delete account: done")
        assert (self.ranking(), self.picks()) == before

    @precondition(lambda self: self.hosted)
    @rule(which=choices, action=st.sampled_from(["disqualify", "reinstate"]))
    def sanction(self, which, action):
        self.on_team(action, one_of(rivals().filter(pk__in=self.out) if action == "reinstate" else rivals(), which))

    @precondition(lambda self: self.frozen is None)
    @rule()
    def close_it(self):
        close(self.host)
        event("close: done")

    @precondition(lambda self: self.frozen is not None and not self.hosted)
    @rule()
    def reopen(self):
        assert self.attempt("reopen", self.host, "POST", f"{TOY}/reopen")
        self.frozen = None

    # 3. Each undo restores what was there, whether or not the workers ran in between.

    def check_undone(self, do, undo, work_between):
        run_jobs()
        before = self.everything()
        if do():
            if work_between:
                run_jobs()
            self.default_download_holds_only_admitted_members()
            assert undo()
            run_jobs()
            assert self.everything() == before

    @rule(which=choices, work_between=st.booleans())
    def withdraw_and_restore(self, which, work_between):
        model = one_of(models().filter(withdrawn_at=None), which)
        self.check_undone(
            lambda: self.on_model("withdraw", model), lambda: self.on_model("restore", model), work_between
        )

    @rule(which=choices, work_between=st.booleans())
    def overrule_the_screen_and_take_it_back(self, which, work_between):
        model = one_of(models().filter(admissions__scope="team", admissions__decision=""), which)
        decision = "admit" if model and model.state == "held" else "exclude"
        self.check_undone(
            lambda: self.on_model("review", model, {"decision": decision}),
            lambda: self.on_model("review", model, {"decision": None}),
            work_between,
        )

    @rule(who=choices)
    def remove_and_allow_back(self, who):
        seat = one_of(guests(), who)
        self.check_undone(
            lambda: self.on_person("remove", seat, reason="A mistake"),
            lambda: self.on_person("allow-back", seat),
            False,
        )

    @precondition(lambda self: self.hosted)
    @rule(which=choices, work_between=st.booleans())
    def disqualify_and_reinstate(self, which, work_between):
        team = one_of(rivals().exclude(pk__in=self.out), which)
        self.check_undone(
            lambda: self.on_team("disqualify", team), lambda: self.on_team("reinstate", team), work_between
        )

    # What people are told.

    def read(self, person, path):
        """The answer, or nothing for a 409. Reading takes most of this test's time, so nothing is asked twice."""
        if (person, path) not in self.answers:
            response = person.request("GET", path)
            assert response.status_code in (200, 409), response.content
            self.answers[person, path] = response.json() if response.status_code == 200 else {}
        return self.answers[person, path]

    def forget_answers_on_a_write(self, execute, sql, *arguments):
        if sql.startswith(("INSERT", "UPDATE", "DELETE")):
            self.answers.clear()
        return execute(sql, *arguments)

    def readers(self):
        """Someone from each team that has people and models."""
        return {
            seat.team_id: self.person_in(seat) for seat in seated().filter(team__in=models().values("team"))
        }.values()

    def stack(self, person, scope="team"):
        return self.read(person, f"{TOY}/stack?scope={scope}")

    def admitted(self, person):
        return {
            model["id"] for model in self.read(person, f"{TOY}/submissions")["items"] if model["state"] == "accepted"
        }

    def picks(self):
        return set(Entry.objects.filter(final=True).values_list("pk", flat=True))

    def roles(self):
        teams = self.read(self.host, f"{TOY}/teams")["items"]
        return {member["username"]: member["role"] for team in teams for member in team["members"]}

    def ranking(self, board=""):
        """Without names, which go with an account."""
        board = self.read(self.host, f"{TOY}/leaderboard{board}")
        return {
            part: [(row["id"], row["score"], row.get("public_score")) for row in board[part]]
            for part in ("rows", "contributions")
        }

    def everything(self):
        board = self.read(self.host, f"{TOY}/leaderboard")
        stacks = [(person, self.stack(person).get("id")) for person in self.readers()]
        return {
            "board": [board[part] for part in ("rows", "benchmarks", "contributions")],
            "teams": self.read(self.host, f"{TOY}/teams"),
            "picks": self.picks(),
            "admitted": [self.admitted(person) for person in self.readers()],
            "downloads": [(pk, pk and person.fetch(f"/stacks/{pk}/submission.csv")) for person, pk in stacks],
        }

    @invariant()
    def default_download_holds_only_admitted_members(self):
        for person in self.readers():
            assert {member["id"] for member in self.stack(person).get("members", ())} <= self.admitted(person)
        if self.hosted:
            allowed = models().filter(withdrawn_at=None).exclude(team__in=self.out).values_list("pk", flat=True)
            assert {member["id"] for member in self.stack(self.host, "grand").get("members", ())} <= set(allowed)

    @invariant()
    def board_and_stack_agree(self):
        for person in self.readers():
            stack = self.stack(person)
            parts = {member["id"]: (member["weight"], member["share"]) for member in stack.get("members", ())}
            if self.hosted:
                rows = self.read(person, f"{TOY}/team/leaderboard")
            else:
                board = self.read(person, f"{TOY}/leaderboard")
                rows, headed_by = board["rows"], [(row["name"], row["score"]) for row in board["benchmarks"]]
                assert headed_by == ([(f"Stack {stack['number']}", stack["cv_score"])] if stack else [])
            assert {row["id"]: (row["weight"], row["share"]) for row in rows if row.get("share") is not None} == parts

    @invariant()
    def only_a_sanction_changes_a_final_ranking_and_it_moves_only_that_team(self):
        boards = self.read(self.host, f"{TOY}/leaderboards")["items"]
        kept = {board["kind"]: board["id"] for board in reversed(boards) if board["kind"] in ("public", "final")}
        if not kept:
            assert self.frozen is None
            return
        now = {(kind, part): rows for kind, pk in kept.items() for part, rows in self.ranking(f"?id={pk}").items()}
        if self.frozen is None:
            self.frozen, self.out_at_the_close = now, set(self.out)
        for name, rows in now.items():
            others = [row for row in rows if row[0] not in self.out_at_the_close]
            assert others == [row for row in self.frozen[name] if row[0] not in self.out], name
            assert not self.out & {row[0] for row in rows}, name


def start(mode):
    """Four people with two honest models each or, in one case, one and a held leak. Hosted, they are three teams."""
    people = {name: Person(name) for name in ("host", "ann", "bob", "cat", "dan")}
    host, ann, bob, cat, dan = people.values()
    host.create(toy, mode=mode, solution=True, final_entries=1, daily_quota=100)
    for person in (ann, cat, dan):
        host.invite(person, "participant" if mode == "hosted" else "teammate")
    (ann if mode == "hosted" else host).invite(bob)
    for number, person in enumerate([ann, bob, cat, dan, ann, bob, cat]):
        person.submit(toy.model(number, noise=0.5 + number / 10), f"m{number}")
    assert ann.submit(toy.upload(*toy.leaky_arrays(50)), "leak")["state"] == "held"
    for person in (ann, cat) if mode == "hosted" else ():
        worst = max(person.get(f"{TOY}/entries")["items"], key=lambda entry: entry["public_score"])
        person.call("PUT", f"{TOY}/entries/final", {"entries": [worst["id"]]})
    ann.refit(effort="full")
    return people


@pytest.mark.django_db
@pytest.mark.parametrize(("mode", "closed"), [("workspace", False), ("hosted", False), ("hosted", True)])
def test_no_history_breaks_a_promise(mode, closed):
    people = start(mode)
    if closed:  # few histories would otherwise go on for long after the close
        close(people["host"])
    limits = settings(
        max_examples=HISTORIES,
        stateful_step_count=12,
        deadline=None,
        database=None,
        phases=[Phase.generate],  # shrinking would take minutes, and twelve steps are few enough to read
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(seed(SEED)(lambda: History(people)), settings=limits)
