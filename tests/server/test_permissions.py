"""Every route, for every role, before and after the close; and what the private labels may change."""

import io
import re
import zipfile
from contextlib import contextmanager
from copy import copy

import numpy as np
import pytest
from django.apps import apps
from django.core.management.color import no_style
from django.db import connection, transaction
from django.test import Client

from tests.server import world
from tests.server.permissions import API, PAGES, ROLES
from tests.support.hosted import close, make_cast
from tests.support.problems import Toy

RIVALS_SECRETS = {
    "rival": (b"teammate model", b"teammate leak"),
    "teammate": (b"rival model",),
    "owner": (b"rival model",),
}


@contextmanager
def undone():
    with transaction.atomic():
        yield
        transaction.set_rollback(True)


def people_of(cast):
    stranger = copy(cast.host)
    stranger.api, stranger.browser = Client(), Client()
    return {role: stranger if role == "anonymous" else getattr(cast, role) for role in ROLES}


def call_api(person, route, values):
    method, path = route.split()
    return person.request(method, path.format(**values), **world.api_arguments(route, values))


def call_page(person, method, name, values):
    fields = {**world.field_values(name, values), "options": ""}
    browser = Client()
    browser.cookies.load({key: morsel.value for key, morsel in person.browser.cookies.items()})
    address = world.page_address(name, values)
    return browser.get(address) if method == "GET" else browser.post(address, fields)


def got_past(response):
    assert response.status_code < 500
    return response.status_code not in (401, 403, 404) and "/accounts/login/" not in response.get("Location", "")


def test_every_route_has_a_line_in_the_table():
    assert set(world.api_routes()) - set(API) == set()
    assert set(world.page_routes()) == set(PAGES)


def faults_in(people, values):
    def answers(call, *arguments):
        responses = {}
        for role, person in people.items():
            with undone():
                responses[role] = call(person, *arguments, values)
                body = b"".join(responses[role])
            assert not any(secret in body for secret in RIVALS_SECRETS.get(role, ())), (role, arguments)
        return responses

    outcomes = {route: (answers(call_api, route), allowed) for route, allowed in API.items()}
    for name, allowed in PAGES.items():
        for method, roles in zip(
            ("GET", "POST"), allowed if isinstance(allowed, tuple) else [allowed] * 2, strict=True
        ):
            responses = answers(call_page, method, name)
            if all(response.status_code != 405 for response in responses.values()):
                outcomes[f"{method} {name}"] = responses, roles
    return {
        route: {role: response.status_code for role, response in responses.items()}
        for route, (responses, allowed) in outcomes.items()
        if {role for role, response in responses.items() if got_past(response)} != allowed
    }


@pytest.mark.django_db
def test_each_role_gets_past_its_own_doors_only():
    toy = Toy(rows=200, features=True)
    cast = make_cast(toy)
    values = world.fill(cast, toy)
    assert not (faults := faults_in(people_of(cast), values)), str(faults)
    close(cast.host)
    assert not (faults := faults_in(people_of(cast), values)), str(faults)


VOLATILE = re.compile(
    rb"<time .*?</time>|\d{4}-\d\d-\d\d[T ][\d:.]+|\d\d:\d\d(:\d\d)?|"  # times
    rb'"fit_seconds": [\d.e-]+|[\d.]+(\xc2\xa0| )(ms|s)\b|'  # durations
    rb"[\w-]{64}|fs_[\w-]{5}"  # form tokens, and the prefixes of API tokens
)


def everything_fetchable(cast, values):
    fetched = {}
    for role in ("teammate", "owner", "rival"):
        person = getattr(cast, role)
        responses = {route: call_api(person, route, values) for route in API if route.startswith("GET")}
        responses |= {name: call_page(person, "GET", name, values) for name in PAGES if name != "readyz"}
        fetched |= {(role, route): comparable(response, values) for route, response in responses.items()}
    return fetched


def fetched_around_the_close(toy):
    with undone():
        restart_ids()
        cast = make_cast(toy)
        values = world.fill(cast, toy)
        before = everything_fetchable(cast, values)
        close(cast.host)
        return before, cast.rival.get(f"{world.TOY}/leaderboard")["rows"]


def restart_ids():
    """PostgreSQL's sequences survive a rollback."""
    with connection.cursor() as cursor:
        for statement in connection.ops.sequence_reset_sql(no_style(), apps.get_models()):
            cursor.execute(statement)


def comparable(response, values):
    body = b"".join(response).replace(values["secret"].encode(), b"")
    if body.startswith(b"PK"):  # an archive's entries carry the time
        with zipfile.ZipFile(io.BytesIO(body)) as archive:
            return b"".join(map(archive.read, archive.namelist()))
    return re.sub(rb'name="idempotency_key" value="[^"]*"', b"", VOLATILE.sub(b"", body))


@pytest.mark.django_db
def test_private_labels_change_no_byte_that_a_participant_can_fetch_before_the_close():
    toy, flipped = Toy(rows=200, features=True), Toy(rows=200, features=True)
    flipped.y_test = np.where(toy.public, toy.y_test, np.where(toy.y_test == "yes", "no", "yes"))
    (before, after), (flipped_before, flipped_after) = (fetched_around_the_close(labels) for labels in (toy, flipped))
    for key, body in before.items():
        assert body == flipped_before[key], key
    assert after != flipped_after
