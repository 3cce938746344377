from html.parser import HTMLParser

import pytest
from django.test import Client
from hypothesis import given, settings
from hypothesis import strategies as st

from foldstack_platform.pages.templatetags.pages import markdown, percent, score, signed, with_code
from tests.support.pages import press, text_of


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        (0.123456, "0.12346"),
        (12.3456789, "12.3457"),
        (123456.789, "123,457"),
        (0, "0.00000"),
        (-0.5, "\N{MINUS SIGN}0.50000"),
        (None, "\N{EN DASH}"),
        (float("nan"), "\N{EN DASH}"),
    ],
)
def test_a_score_keeps_about_six_digits(value, shown):
    assert score(value) == shown


@settings(derandomize=True, max_examples=200)
@given(st.floats(allow_nan=False, allow_infinity=False, allow_subnormal=False, min_value=-1e300, max_value=1e300))
def test_a_shown_score_reads_back_as_its_value(value):
    assert float(signed(value).replace("\N{MINUS SIGN}", "-").replace(",", "")) == pytest.approx(value, rel=6e-3, abs=0)


def test_a_share_that_rounds_to_nothing_has_no_sign():
    assert (percent(0.1234), percent(-1e-9)) == ("12.3%", "0.0%")


def test_a_message_sets_backticks_as_code_and_keeps_the_rest_as_text():
    assert with_code("<b> needs `a<b`") == "&lt;b&gt; needs <code>a&lt;b</code>"


def test_markdown_keeps_its_formatting_and_loses_whatever_could_run():
    elements = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: elements.append((tag, dict(attributes)))
    source = (
        '**bold** [site](https://example.org) <script>alert(1)</script><img src="x" onerror="alert(1)">'
        '<a href="javascript:alert(1)">a</a><b hx-post="/account/delete/" style="color:red" id="page">b</b>'
    )
    parser.feed(markdown(source))
    rel = {"rel": "noopener noreferrer nofollow"}
    assert elements == [("p", {}), ("strong", {}), ("a", {"href": "https://example.org", **rel}), ("a", rel), ("b", {})]


@pytest.mark.parametrize(
    ("method", "path", "status", "code"),
    [("GET", "/api/v1/nowhere", 404, "not_found"), ("PUT", "/api/v1/me", 405, "method_not_allowed")],
)
def test_the_api_keeps_its_error_shape_outside_its_routes(host, method, path, status, code):
    response = host.api.generic(method, path)
    assert (response.status_code, response.json()["problems"][0]["code"]) == (status, code)


def test_an_unknown_host_is_told_which_setting_to_change(db):
    for path, media_type in (("/", "text/html"), ("/api/v1/me", "application/json")):
        response = Client().get(path, headers={"Host": "elsewhere.invalid"})
        assert response.status_code == 400 and media_type in response["Content-Type"]
        assert b"FOLDSTACK_ALLOWED_HOSTS" in response.content


def test_a_crash_shows_a_plain_page_and_no_detail(host, monkeypatch):
    monkeypatch.setattr("foldstack_platform.competitions.views.home.seats_of", lambda _: 1 / 0)
    host.browser.raise_request_exception = False
    response = host.browser.get("/")
    assert response.status_code == 500
    assert "Something broke on our side" in text_of(response) and "division" not in text_of(response)


def test_a_form_without_its_csrf_token_changes_nothing(host):
    browser = Client(enforce_csrf_checks=True)
    browser.force_login(host.user)
    response = browser.post("/account/", {"name": "forged"})
    assert response.status_code == 403 and "reload the page" in text_of(response)
    assert not host.user.tokens.filter(name="forged").exists()


def test_a_refused_button_returns_to_its_page_but_never_to_another_site(host, toy):
    host.create(toy)
    page = press(host, "/c/toy/team/leave/", on="/c/toy/team/")
    assert "would have no host" in page and "Invite people" in page
    response = host.browser.post("/c/toy/team/leave/", headers={"Referer": "https://example.org/"})
    assert response.status_code == 409 and "would have no host" in text_of(response)
