import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser.visitor import PATIENCE, Visitor

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


@pytest.fixture(scope="module")
def browser():
    """For one module only: while Playwright's event loop runs, Django refuses to use the database."""
    if CHROMIUM is None:
        pytest.skip("There is no chromium on PATH.")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def visit(browser, server):
    """Opens browsers that share no cookies. A console error in any of them fails the test."""
    visitors = []

    def open_browser(caller=None, **options):
        visitors.append(visitor := Visitor(browser, server.url, **options))
        if caller:
            visitor.sign_in(caller.name, caller.password)
        return visitor

    yield open_browser
    for visitor in visitors:
        visitor.page.context.close()
    assert [error for visitor in visitors for error in visitor.errors] == []
