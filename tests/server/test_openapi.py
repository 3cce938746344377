"""Schemathesis finds no server error, and no answer that is off the schema."""

import pytest
import schemathesis
from django.core.signals import request_finished, request_started
from django.db import close_old_connections
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from foldstack_platform.wsgi import application
from tests.server import world
from tests.server.test_permissions import undone
from tests.support.hosted import make_cast
from tests.support.problems import Toy

CHECKS = [not_a_server_error, status_code_conformance, content_type_conformance, response_schema_conformance]


@pytest.fixture
def filled(db):
    """A full competition, and requests that stay inside the test's transaction."""
    toy = Toy(rows=200, features=True)
    cast = make_cast(toy)
    values = world.fill(cast, toy)
    for signal in (request_started, request_finished):
        signal.disconnect(close_old_connections)
    yield cast, values
    for signal in (request_started, request_finished):
        signal.connect(close_old_connections)


def test_every_operation_keeps_to_its_schema(filled, subtests):
    cast, values = filled
    schema = schemathesis.openapi.from_wsgi("/api/v1/openapi.json", application)

    for result in schema.get_all_operations():
        operation = result.ok()
        cases = st.one_of([operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode])

        @settings(
            max_examples=6 if operation.method == "get" else 15,
            derandomize=True,
            deadline=None,
            database=None,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        )
        @given(case=cases, person=st.sampled_from([cast.owner, cast.host]), known=st.sampled_from([True, True, False]))
        def fuzz(case, person, known):
            if known:  # random ids would meet nothing but 404
                case.path_parameters = {name: values[name] for name in case.path_parameters or {}}
            with undone():
                case.call_and_validate(headers={"Authorization": f"Bearer {person.token}"}, checks=CHECKS)

        with subtests.test(operation.label):
            fuzz()
