import json
import uuid

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.ensemble import ExtraTreesClassifier

import foldstack
from foldstack.cli import main


@pytest.fixture(autouse=True)
def clean_machine(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FOLDSTACK_CLIENT_HOME", str(tmp_path / ".client"))
    for name in ("FOLDSTACK_URL", "FOLDSTACK_TOKEN"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session")
def tokens(server):
    return {role: server.add_user(f"client-{role}").token for role in ("host", "rival")}


@pytest.fixture
def client(server, tokens, monkeypatch):
    """The host, as whom commands run too."""
    monkeypatch.setenv("FOLDSTACK_URL", server.url)
    monkeypatch.setenv("FOLDSTACK_TOKEN", tokens["host"])
    with foldstack.Client() as client:
        yield client


@pytest.fixture
def rival(server, tokens):
    with foldstack.Client(server.url, tokens["rival"]) as client:
        yield client


@pytest.fixture
def slug():
    return f"c-{uuid.uuid4().hex[:10]}"


@pytest.fixture
def leak(toy):
    """What a forest predicts for the very rows that it was trained on, and for the test rows."""
    forest = ExtraTreesClassifier(50, min_samples_leaf=2, random_state=0).fit(toy.x[: toy.rows], toy.y)
    return np.split(forest.predict_proba(toy.x)[:, 1], 2)


@pytest.fixture
def write(tmp_path):
    """Saves a toy's data, and its models as NAME_oof.csv and NAME_test.csv in the folder `models`."""

    def write(toy, **models):
        for name, content in toy.files(solution=True).values():
            (tmp_path / name).write_bytes(content)
        (tmp_path / "models").mkdir(exist_ok=True)
        for name, arrays in models.items():
            for side, frame in zip(("oof", "test"), toy.frames(*arrays), strict=True):
                frame.sample(frac=1, random_state=0).to_csv(tmp_path / "models" / f"{name}_{side}.csv", index=False)

    return write


@pytest.fixture
def create(client, slug, write):
    def create(toy, train=None, **setup):
        write(toy)
        train = train if isinstance(train, pd.DataFrame) else "train.csv"
        return client.create_competition(slug, train, "test.csv", task=toy.task, target_column="target", **setup).wait()

    return create


@pytest.fixture
def run():
    """Runs a command in this process and checks its exit code. Gives its output, parsed if it is JSON."""

    def run(*arguments, code=0, **settings):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **settings)
        assert result.exit_code == code, result.output
        return json.loads(result.stdout) if "--json" in arguments else result.output

    return run
