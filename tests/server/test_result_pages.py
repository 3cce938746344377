import html
import json
import re
from datetime import timedelta

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from foldstack_platform.competitions.models import Competition
from foldstack_platform.leaderboards.schedule import start_due_rounds
from foldstack_platform.stacks.models import Stack
from foldstack_platform.submissions.models import Admission, Submission
from foldstack_stacking.report.words import percent, score
from tests.support.crowd import add_submissions
from tests.support.people import run_jobs
from tests.support.problems import Toy, csv

BOARD, LIST, STACK, ENTRIES = (f"/c/toy/{page}/" for page in ("leaderboard", "submissions", "stack", "entries"))


def page(browser, path):
    response = browser.get(path)
    assert response.status_code == 200
    return response.content.decode()


def names(browser, path):
    """The names in the page's table, from the top."""
    cells = re.findall(r'<th scope="row" class="name">\s*(?:<a [^>]*>)?([^<]*)', page(browser, path))
    return [html.unescape(cell.strip()) for cell in cells]


def press(person, path, **form):
    response = person.browser.post(path, form)
    assert response.status_code == 302, response.content
    return response.url


def run_night():
    start_due_rounds(timezone.now() + timedelta(days=1))
    run_jobs()


def close():
    Competition.objects.update(ends_at=timezone.now() - timedelta(minutes=1))
    start_due_rounds(timezone.now())
    run_jobs()


@pytest.fixture
def models(host, toy):
    """A workspace with a published stack of three."""
    host.create(toy, solution=True)
    noises = {"fair": 0.9, "best": 0.4, "weak": 1.6}
    sent = {name: host.submit(toy.model(seed, noises[name]), name) for seed, name in enumerate(noises)}
    run_jobs()
    return sent


@pytest.fixture
def teams(host, person, toy):
    """A hosted competition in which two teams have a model each."""
    host.create(toy, mode="hosted")
    owner, rival = person("owner"), person("rival")
    for seed, (who, team) in enumerate(((owner, "Ours"), (rival, "Theirs"))):
        host.invite(who, "participant", team_name=team)
        who.model = who.submit(toy.model(seed, 0.4 + seed), f"secret-of-{team}")
    run_jobs()
    return owner, rival


def test_empty_pages_say_what_to_do_next(host, toy):
    host.create(toy, solution=True)
    for path in (BOARD, LIST, STACK, ENTRIES):
        assert re.search(r'class="empty".*href="/c/toy/upload/"', page(host.browser, path), re.DOTALL), path


def test_the_leaderboard_sorts_searches_and_groups_by_person(host, models):
    assert [name for name in names(host.browser, BOARD) if name in models] == ["best", "fair", "weak"]
    assert names(host.browser, f"{BOARD}?sort=-rank") == ["weak", "fair", "best", "Stack 1"]
    assert names(host.browser, f"{BOARD}?q=EA&sort=unknown&page=99") == ["weak"]
    assert names(host.browser, f"{BOARD}?by=person&sort=rank") == ["host", "Stack 1"]
    assert percent(1) in page(host.browser, f"{BOARD}?by=person")
    assert host.browser.get(f"{BOARD}?id=x").status_code == 404


def test_a_night_shows_what_changed_and_stays_viewable(host, toy, models):
    run_night()
    night = host.get("/competitions/toy/leaderboard")["id"]
    host.submit(toy.model(7, 0.1), "later")
    latest = page(host.browser, BOARD)
    assert "What changed" in latest
    assert latest.count('aria-label="down 1"') == 3
    assert "later" in names(host.browser, BOARD)
    assert "later" not in names(host.browser, f"{BOARD}?id={night}")


def test_rivals_see_teams_and_only_their_own_models(host, teams):
    owner, rival = teams
    run_night()
    assert names(rival.browser, f"{BOARD}?sort=rank") == ["Ours", "Theirs", "Grand stack"]
    assert names(rival.browser, f"{BOARD}?by=submission") == ["secret-of-Theirs"]
    assert names(rival.browser, f"{BOARD}?by=person") == ["rival"]
    for path in (BOARD, LIST, STACK, ENTRIES, f"/submissions/{rival.model['id']}/"):
        assert "secret-of-Ours" not in page(rival.browser, path)
    assert [rival.browser.get(f"{path}?scope=grand").status_code for path in (LIST, STACK)] == [403, 403]
    theirs, ours = (who.get("/competitions/toy/stack")["id"] for who in (rival, owner))
    assert rival.browser.get(f"/stacks/{theirs}/compare/{ours}/").status_code == 404
    assert sorted(names(host.browser, f"{STACK}?scope=grand")) == ["secret-of-Ours", "secret-of-Theirs"]


def test_a_visitor_sees_a_public_leaderboard_and_is_asked_to_sign_in_for_any_other(host, teams):
    assert Client().get(BOARD).url.startswith("/accounts/login/")
    host.call("PATCH", "/competitions/toy", {"public_leaderboard": True})
    assert names(Client(), f"{BOARD}?by=submission") == ["Ours", "Theirs"]


def test_the_close_shows_private_scores_and_the_contribution_board(teams):
    owner, _ = teams
    close()
    board = owner.get("/competitions/toy/leaderboard")
    final = page(owner.browser, BOARD)
    assert "Private leaderboard" in final
    assert score(board["rows"][0]["score"]) in final
    assert percent(board["contributions"][0]["score"]) in page(owner.browser, f"{BOARD}?by=contribution")
    assert "Save picks" not in page(owner.browser, ENTRIES)
    assert "Refit now" not in page(owner.browser, STACK)


def test_an_owner_enters_a_stack_for_quota_and_picks_it(teams):
    owner, rival = teams
    enter = f"/stacks/{owner.get('/competitions/toy/stack')['id']}/enter/"
    assert enter in page(owner.browser, ENTRIES)
    press(owner, enter)
    run_jobs()
    entry = owner.get("/competitions/toy/entries")["items"][-1]["id"]
    press(owner, ENTRIES, entries=[entry])
    shown = page(owner.browser, ENTRIES)
    assert "18 of 20 are left" in shown
    assert re.findall(r'value="(\d+)"[^>]* checked', shown) == [str(entry)]
    assert f'type="hidden" name="entries" value="{entry}"' in page(owner.browser, f"{ENTRIES}?q=secret")
    assert [rival.browser.post(ENTRIES, {"entries": pick}).status_code for pick in (entry, "x")] == [422, 422]


def test_a_submission_is_live_until_judged_and_then_shows_what_it_adds(host, toy, models):
    queued = host.call("POST", "/competitions/toy/submissions", form={"name": "new"}, files=toy.model(5))
    path = f"/submissions/{queued['id']}/"
    assert 'hx-trigger="every 1s" hx-select="#page"' in page(host.browser, path)
    run_jobs("score")
    poll = html.unescape(re.search(r'id="activity" hx-get="([^"]*)"', page(host.browser, path))[1])
    assert "HX-Refresh" not in host.browser.get(poll, headers={"HX-Request": "true"})
    run_jobs()
    assert host.browser.get(poll, headers={"HX-Request": "true"})["HX-Refresh"] == "true"
    shown, judged = page(host.browser, path), host.get(f"/submissions/{queued['id']}")
    figures = [json.loads(text) for text in re.findall(r'<script type="application/json">(.*?)</script>', shown)]
    assert figures[0]["data"][0]["y"] == judged["fold_scores"]
    assert f"/submissions/{models[judged['contribution']['neighbour']]['id']}/" in shown
    for text in (percent(judged["contribution"]["share"]), "Calibration", *judged["report"]["sentences"]):
        assert text in html.unescape(shown)
    assert "hx-get" not in shown


def test_an_ambiguous_upload_is_settled_by_a_button(host, toy):
    host.create(toy)
    pairs = zip(toy.frames(*toy.arrays(0)), toy.arrays(1), strict=True)
    oof, test = (csv(frame.rename(columns={"prediction": "lgb"}).assign(knn=other)) for frame, other in pairs)
    path = f"/submissions/{host.submit({'oof': oof, 'test': test})['id']}/"
    assert {'name="value" value="knn"', f"{path}split/"} == set(
        re.findall(r'name="value" value="knn"|/[\w/]*split/', page(host.browser, path))
    )
    settled = press(host, f"{path}reread/", option="columns", value="knn")
    assert host.browser.post(f"{path}split/").status_code == 409  # an upload is settled once
    second = f"/submissions/{host.submit({'oof': oof, 'test': test})['id']}/"
    assert press(host, f"{second}split/").startswith("/batches/")
    run_jobs("score")
    assert 'data-state="accepted"' in page(host.browser, settled)
    assert sorted(name.split()[0] for name in names(host.browser, f"{LIST}?state=accepted")) == ["knn", "lgb", "model"]
    assert [name.split()[0] for name in names(host.browser, f"{LIST}?state=unsuccessful")] == ["model", "model"]


def test_a_held_submission_shows_its_evidence_and_an_owner_admits_it_on_the_record(host, person, toy, models):
    held, teammate = host.submit(toy.upload(*toy.leaky_arrays(9)), "leaky"), person("teammate")
    host.invite(teammate)
    path = f"/submissions/{held['id']}/"
    shown = html.unescape(page(teammate.browser, path))
    assert held["problems"][0]["message"] in shown
    assert 'value="admit"' not in shown
    assert names(host.browser, f"{LIST}?state=held") == ["leaky"]
    assert teammate.browser.post(f"{path}review/", {"scope": "team", "decision": "admit"}).status_code == 403
    press(host, f"{path}review/", scope="team", decision="admit", reason="Checked the code")
    assert re.search(r"<h2>Log</h2>.*Admitted.*Checked the code", page(teammate.browser, path), re.DOTALL)
    assert "leaky" in names(host.browser, BOARD)


def test_a_ruling_for_the_grand_stack_is_the_hosts_alone(host, teams):
    owner, _ = teams
    path = f"/submissions/{owner.model['id']}/"
    back = press(host, f"{path}review/?scope=grand", scope="grand", decision="exclude", reason="Like a rival's")
    assert back == f"{LIST}?scope=grand"
    assert "Excluded" in page(host.browser, back)
    assert not Admission.objects.get(submission=owner.model["id"], scope="grand").admitted
    assert "Like a rival" in page(host.browser, path)
    for seen in (path, LIST):
        assert not re.search("Like a rival|Excluded|grand", page(owner.browser, seen))


def test_withdrawing_marks_the_stacks_that_hold_it_until_it_is_restored(host, models):
    path = f"/submissions/{models['best']['id']}/"
    stack = f"/stacks/{host.get('/competitions/toy/stack')['id']}/"
    press(host, f"{path}withdraw/")
    assert page(host.browser, stack).count("no longer admitted") == 1
    press(host, f"{path}restore/")
    assert "no longer admitted" not in page(host.browser, STACK)


def test_a_refit_is_followed_to_its_page_and_compared_with_an_earlier_one(host, toy, models):
    earlier = host.get("/competitions/toy/stack")
    host.submit(toy.model(7, 0.1), "later")
    path = press(host, f"{STACK}refit/", effort="quick", scope="team")
    assert "Waiting for a worker" in page(host.browser, path)
    run_jobs()
    shown, stack = page(host.browser, path), host.get(path.rstrip("/"))
    for text in (score(stack["cv_score"]), "Where the stack is weakest", "Class yes", "How it is built"):
        assert text in shown
    assert shown.count('class="chart"') == 6
    comparison = f"{path}compare/{earlier['id']}/"
    assert names(host.browser, comparison)[0] == "later"
    assert re.search(rf"Stack {stack['number']} scores [\d.]+ better", page(host.browser, comparison))
    assert re.search(r"scores [\d.]+ worse", page(host.browser, f"/stacks/{earlier['id']}/compare/{stack['id']}/"))


def test_names_and_notes_stay_text_and_a_link_must_be_a_web_address(host, models):
    path, markup = f"/submissions/{models['best']['id']}/", "<a href=x>m</a>"
    refused = host.browser.post(f"{path}describe/", {"name": "m", "notes": "kept", "code_url": "ftp://example.com"})
    assert (refused.status_code, b"kept" in refused.content) == (422, True)
    press(host, f"{path}describe/", name=markup, notes="**bold** <i class=x>", code_url="https://example.com/m")
    host.refit()
    stack = Stack.objects.first().pk
    for seen in (path, BOARD, LIST, f"/stacks/{stack}/"):
        shown = page(host.browser, seen)
        assert html.escape(markup) in shown
        assert not re.search(r"(<|\\u003C)(a href=x|i class=x)", shown)
    assert "<strong>bold</strong>" in page(host.browser, path)


@pytest.mark.parametrize("task", ["regression", "multiclass"])
def test_pages_of_a_holdout_outlive_a_deleted_member(host, task):
    toy = Toy(task)
    host.create(toy, fold_scheme="holdout")
    kept, gone = (host.submit(toy.model(seed), f"m{seed}")["id"] for seed in range(2))
    first, second = host.refit()["id"], host.refit()["id"]
    Submission.objects.filter(pk=gone).delete()
    assert "(deleted account)" in page(host.browser, STACK)
    assert "Score by fold" not in page(host.browser, f"/submissions/{kept}/")
    assert "score the same" in page(host.browser, f"/stacks/{first}/compare/{second}/")


def test_queries_do_not_grow_with_the_submissions(host, toy, teams):
    owner, _ = teams

    def count_queries(more):
        add_submissions(toy, owner.model["id"], more)
        stack, counts = owner.refit()["id"], {}
        host.refit(scope="grand")
        ours = [BOARD, f"{BOARD}?by=submission", f"{BOARD}?by=person", LIST, STACK, ENTRIES]
        ours += [f"/submissions/{owner.model['id']}/", f"/stacks/{stack}/compare/{stack}/"]
        for who, paths in ((owner, ours), (host, [f"{LIST}?scope=grand", f"{STACK}?scope=grand"])):
            for path in paths:
                with CaptureQueriesContext(connection) as queries:
                    page(who.browser, path)
                counts[re.sub(r"\d+", "N", path)] = len(queries)
        return counts

    assert count_queries(2) == count_queries(30)
