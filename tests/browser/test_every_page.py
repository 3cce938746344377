"""Follows the site's own links, so that a new page is checked without being listed here."""

from urllib.parse import urlsplit

import pytest
from django.urls import resolve
from playwright.sync_api import expect

from tests.support.problems import Toy, csv
from tests.support.server import wait_for

SLUG = "browser-tour"
HERE = f"/competitions/{SLUG}"
MUST_REACH = {
    *("home", "account", "delete_account", "account_change_password", "competition_new", "jobs"),
    *("competition", "settings", "audit", "team", "teams", "upload", "batch", "dry_run", "train"),
    *("submissions", "submission", "leaderboard", "entries", "stacks", "stack", "stack_compare"),
    *("stack_predict", "stack_boundary"),
}


@pytest.fixture(scope="module")
def operator(browser, server):
    return server.add_user("browser-operator", "--admin")


def fill_competition(host, player, toy):
    """A hosted competition with something on every page. Returns the pages to which no link leads."""
    settings = {"mode": "hosted", "description": "## Goal\n\nSee [the data](#data).\n\n    code", "rules": "Be *fair*."}
    host.call("POST", "/competitions", data=toy.form(SLUG, **settings), files=toy.files(solution=True))
    host.settled(HERE)
    secret = host.call("POST", f"{HERE}/invitations", json={"kind": "participant"})["secret"]
    player.call("POST", "/invitations/accept", json={"secret": secret})

    def send(kind, files=None, **data):
        return player.settled(f"/{kind}/{player.call('POST', f'{HERE}/{kind}', data=data, files=files)['id']}")

    def refit():
        return player.settled(f"/stacks/{player.call('POST', f'{HERE}/stacks', json={'effort': 'quick'})['id']}")

    send("submissions", name="trained", catalogue="linear")
    trained = refit()
    parts = zip(("oof", "test"), toy.frames(*toy.arrays(1)), toy.arrays(2), strict=True)
    batch = send("batches", {part: csv(frame.assign(other=second), f"{part}.csv") for part, frame, second in parts})
    held = send("submissions", toy.upload(*toy.leaky_arrays(3)), name="leaky")
    trial = send("dry-runs", toy.model(4))
    wait_for(lambda: player.call("GET", f"/batches/{batch['id']}")["submissions"][-1]["state"] == "accepted")
    refit()
    return [
        f"/batches/{batch['id']}/",
        f"/dry-runs/{trial['id']}/",
        f"/submissions/{held['id']}/",
        f"/stacks/{trained['id']}/",
    ]


def tour(visitor, start, seen):
    """Check the `start` pages, then one page of each route that their links reach and that is not in `seen`."""
    faults, waiting = [], list(start)
    seen |= {resolve(urlsplit(path).path).view_name for path in start}
    while waiting:
        path = waiting.pop(0)
        assert visitor.page.goto(path).ok, path
        visitor.let_settle()
        expect(visitor.page.locator(".chart:not([data-drawn])")).to_have_count(0)
        faults += visitor.faults()
        for link in visitor.page.evaluate("[...document.links].filter(a => a.origin == origin).map(a => a.pathname)"):
            route = resolve(link)
            if route.view_name not in seen and not route.namespace:
                seen.add(route.view_name)
                waiting.append(link)
    return faults


def test_every_page_is_accessible_in_light_and_dark_and_fits_a_phone(visit, server, operator):
    player, seen = server.add_user("browser-player"), set()
    unlinked = fill_competition(operator, player, Toy(features=True))
    faults = tour(visit(player), unlinked, seen)
    faults += tour(visit(operator), [f"/c/{SLUG}/teams/", f"/c/{SLUG}/stack/?scope=grand"], seen)
    link = operator.call("POST", f"{HERE}/invitations", json={"kind": "participant"})["url"]
    faults += tour(visit(), [link, "/accounts/login/", "/accounts/signup/"], seen)
    assert faults == []
    assert seen >= MUST_REACH | {"join", "account_login", "account_reset_password"}


def test_the_error_page_is_accessible(visit):
    visitor = visit()
    assert visitor.page.goto("/nowhere/").status == 404
    visitor.sees("There is nothing at this address.")
    assert visitor.faults() == []


def test_the_api_reference_works_with_no_outside_request(visit, server, operator):
    visitor, requested = visit(operator), []
    visitor.page.on("request", lambda request: requested.append(request.url))
    visitor.page.get_by_role("link", name="API reference").click()
    visitor.page.get_by_text("Get Me", exact=True).click()
    visitor.press("Try it out")
    visitor.press("Execute")
    visitor.page.get_by_text('"browser-operator"').wait_for()
    assert [url for url in requested if not url.startswith((server.url, "data:"))] == []
