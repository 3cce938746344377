import pytest

from tests.operations.rig.services import Missing
from tests.support.server import POSTGRES


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup():
    """A test whose fixtures need a program that is not here skips, and says which."""
    try:
        return (yield)
    except Missing as reason:
        pytest.skip(str(reason))


@pytest.fixture(scope="session")
def once():
    if POSTGRES:
        pytest.skip("it starts services of its own, in the run on the embedded default")


@pytest.fixture
def own_folders(settings, tmp_path):
    """A store, cache and temporary folder that no other test has left files in."""
    settings.HOME, settings.MEDIA_ROOT, settings.FILE_UPLOAD_TEMP_DIR = tmp_path, tmp_path / "files", tmp_path / "tmp"
    for name in ("files", "cache", "tmp"):
        (tmp_path / name).mkdir()
    return tmp_path


@pytest.fixture
def administrator(person):
    return person("administrator", is_staff=True)


@pytest.fixture
def queued(host, toy):
    """The id of an upload that no worker has seen yet."""
    host.create(toy)
    return host.call("POST", "/competitions/toy/submissions", form={"name": "model"}, files=toy.model(1))["id"]
