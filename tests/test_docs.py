"""Every `python` and `sh` example of the README and the docs runs, in order, against a real server.

A page starts in a folder of its own with the files that `write_examples` makes, logged in to a ready competition
`churn`. Blocks fenced as `console` or `text` are transcripts, and are not run.
"""

import html
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

import foldstack
from tests.support.problems import Toy
from tests.support.server import Forms

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NOT_RUN = {"console", "text", "json", "yaml", "toml", "ini", "csv", "r", "nginx", "mermaid"}
CREATES_CHURN = re.compile(r"""create churn|create_competition\(\s*"churn"|slug=churn""")
MODEL = "from sklearn.linear_model import LogisticRegression\n\n\ndef build():\n    return LogisticRegression()\n"


def fences(page):
    return [token for token in MarkdownIt().parse(page.read_text(encoding="utf-8")) if token.type == "fence"]


def examples(page):
    return [fence for fence in fences(page) if fence.info in ("python", "sh")]


def write_examples(folder):
    toy = Toy(features=True)
    for name, content in toy.files(solution=True).values():
        (folder / name).write_bytes(content)
    (folder / "model.py").write_text(MODEL)
    (folder / "predictions").mkdir()
    pairs = [("oof", "test_predictions"), ("more_oof", "more_test")]
    pairs += [(f"predictions/{name}_oof", f"predictions/{name}_test") for name in ("forest", "boosting", "network")]
    for seed, names in enumerate(pairs):
        for name, frame in zip(names, toy.frames(*toy.arrays(seed)), strict=True):
            frame.to_csv(folder / f"{name}.csv", index=False)


def run_shell(code, state):
    """Variables and functions pass from one block to the next through the file `state`."""
    script = f'source "$0" 2>/dev/null\nset -aeo pipefail\n{code}\n{{ export -p; declare -f; }} > "$0"'
    done = subprocess.run(["bash", "-c", script, state], stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode == 0, f"{code}\n{done.stdout}\n{done.stderr}"


@pytest.fixture(scope="module")
def reader(server):
    return server.add_user("reader")


@pytest.fixture
def client(server, reader, tmp_path, monkeypatch):
    write_examples(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.delenv("DJANGO_SETTINGS_MODULE", raising=False)
    monkeypatch.setenv("FOLDSTACK_URL", server.url)
    monkeypatch.setenv("FOLDSTACK_TOKEN", reader.token)
    monkeypatch.setenv("FOLDSTACK_HOME", str(tmp_path / ".home"))
    monkeypatch.setenv("FOLDSTACK_CLIENT_HOME", str(tmp_path / ".client"))
    with foldstack.Client() as client:
        yield client
        for competition in map(client.competition, client.competitions()["slug"]):
            if competition.you and competition.you["role"] == "host":
                competition.hosting.delete()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_example_escapes_being_run_under_another_name(page):
    assert {fence.info for fence in fences(page)} <= {"python", "sh", *NOT_RUN}


@pytest.mark.filterwarnings("error::foldstack.errors.HeldWarning")
@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_every_example_runs(page, client, tmp_path):
    code = "".join(example.content for example in examples(page))
    if "curl " in code and not shutil.which("curl"):
        pytest.skip("curl is not installed")
    if "churn" in code and not CREATES_CHURN.search(code):
        client.create_competition("churn", "train.csv", "test.csv", task="binary", target_column="target").wait(120)
    namespace = {"__name__": "__main__"}
    for example in examples(page):
        if example.info == "sh":
            run_shell(example.content, tmp_path / ".shell")
        else:
            # The blank lines make a traceback point at the page's own line.
            exec(compile("\n" * (example.map[0] + 1) + example.content, page, "exec"), namespace)


@pytest.mark.parametrize(
    ("language", "command", "probe"),
    [
        ("Python", [sys.executable, "-c"], "import foldstack"),
        ("curl", ["bash", "-ec"], "curl --version"),
        ("R", ["Rscript", "-e"], "library(httr2); library(jsonlite)"),
    ],
)
def test_upload_pages_sample_submits_as_pasted(language, command, probe, client, server, reader):
    if not shutil.which(command[0]) or subprocess.run([*command, probe], capture_output=True).returncode:
        pytest.skip(f"`{probe}` fails here")
    competition = client.create_competition("pasted", "train.csv", "test.csv", task="binary", target_column="target")
    page = Forms(server.url, reader).get(competition.wait(120).url + "upload/").text
    sample = re.search(rf'language={language}".*?<code>(.*?)</code>', page, re.DOTALL)[1]
    subprocess.run([*command, html.unescape(sample)], check=True)
    assert [submission.wait(120).state for submission in competition.submissions()] == ["accepted"]
