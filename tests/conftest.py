from pathlib import Path

import pytest

from tests.support.files import Desk
from tests.support.problems import Toy
from tests.support.server import POSTGRES, Server


def pytest_addoption(parser):
    parser.addoption("--list-skipped", type=Path, help="Write the skipped tests to this file, for `pytest @FILE`.")


def pytest_terminal_summary(terminalreporter, config):
    if listing := config.getoption("--list-skipped"):
        listing.write_text("".join(f"{report.nodeid}\n" for report in terminalreporter.getreports("skipped")))
    if not POSTGRES:
        terminalreporter.write_line("Skipped: the run on PostgreSQL and Redis, which .ci/run starts.")


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One real `foldstack serve` for the whole run. Tests give their users and competitions unique names."""
    with Server(tmp_path_factory.mktemp("server"), FOLDSTACK_TICK_SECONDS="1") as running:
        yield running


@pytest.fixture
def toy():
    return Toy()


@pytest.fixture
def person(db):
    """Makes people who call the API in this process."""
    from tests.support.people import Person

    return Person


@pytest.fixture
def host(person):
    return person("host")


@pytest.fixture
def cast(db, toy):
    from tests.support.hosted import make_cast

    return make_cast(toy)


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)
