"""The same work through the pages, REST, the client and the command line, each until its result is there."""

import shutil
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np

import foldstack
from benchmarks.stack_tools import print_table
from benchmarks.tour.measuring import listed, on_server, seconds
from tests.support.problems import Toy
from tests.support.server import PENDING, Caller, Forms, Server, wait_for

MEMBERS = 10
FEATURES = {
    "create": "Create a competition",
    "data": "Get the training rows",
    "bulk": f"Upload {MEMBERS} models",
    "submit": "Upload one",
    "dry_run": "Dry run",
    "train": "Train `linear`",
    "quick": "`quick` refit",
    "full": "`full` refit",
    "leaderboard": "Leaderboard",
    "pull": "Get `submission.csv`",
    "predict": "Predict new rows",
    "matrix": "Get the team's predictions",
    "check": "Check offline",
    "blend": "Blend offline, `quick`",
}
SETUP = {"task": "binary", "target_column": "target"}


def write_files(folder: Path, rows: int) -> None:
    """A competition with long text ids, and its models as shuffled CSV files."""
    toy = Toy(rows=rows, features=True)
    toy.ids = np.char.add("customer-account-reference-", toy.ids)
    files = dict(toy.files().values())
    for seed in range(MEMBERS + 1):
        stem = f"models/m{seed}" if seed else "one"
        files |= {f"{stem}_{side}.csv": content for side, (_, content) in toy.model(seed).items()}
    (folder / "models").mkdir()
    for name, content in files.items():
        (folder / name).write_bytes(content)
    shutil.make_archive(str(folder / "models"), "zip", folder / "models")


class Interface:
    """One method for each of the `FEATURES` that it offers."""

    def __init__(self, server: Server, caller: Caller, folder: Path) -> None:
        self.server, self.caller, self.folder = server, caller, folder
        self.slug = f"{type(self).__name__}-{folder.name}"
        self.path = f"/competitions/{self.slug}"
        self.tables = {role: folder / f"{role}.csv" for role in ("train", "test")}
        self.pair = {side: folder / f"one_{side}.csv" for side in ("oof", "test")}

    def quick(self):
        """With one member fewer, since the same members are never fitted twice."""
        first = min(row["id"] for row in self.caller.call("GET", f"{self.path}/team/leaderboard"))
        self.caller.call("POST", f"/submissions/{first}/withdraw")
        self.refit("quick")

    def full(self):
        self.refit("full")


def attached(paths: dict[str, Path]) -> dict[str, tuple[str, bytes]]:
    return {field: (path.name, path.read_bytes()) for field, path in paths.items()}


class Rest(Interface):
    def settle(self, path):
        outcome = self.caller.settled(path, timeout=900, pause=0.02)
        assert outcome["state"] in ("ready", "accepted", "published", "done"), outcome

    def settle_batch(self, path):
        self.settle(path)
        wait_for(lambda: all(part["state"] not in PENDING for part in self.caller.call("GET", path)["submissions"]))

    def post(self, kind, to=None, **request):
        return f"/{kind}/{self.caller.call('POST', f'{to or self.path}/{kind}', **request)['id']}"

    def fetch(self, path):
        self.caller.get(path).raise_for_status()

    def stack(self):
        return f"/stacks/{self.caller.call('GET', f'{self.path}/stack')['id']}"

    def create(self):
        self.caller.call("POST", "/competitions", data={"slug": self.slug, **SETUP}, files=attached(self.tables))
        self.settle(self.path)

    def data(self):
        self.fetch(f"{self.path}/train.csv")

    def bulk(self):
        self.settle_batch(self.post("batches", files=attached({"oof": self.folder / "models.zip"})))

    def submit(self):
        self.settle(self.post("submissions", data={"name": "one"}, files=attached(self.pair)))

    def dry_run(self):
        self.settle(self.post("dry-runs", files=attached(self.pair)))

    def train(self):
        self.settle(self.post("submissions", data={"name": "linear", "catalogue": "linear"}))

    def refit(self, effort):
        self.settle(self.post("stacks", json={"effort": effort}))

    def leaderboard(self):
        self.fetch(f"{self.path}/leaderboard")

    def pull(self):
        self.fetch(f"{self.stack()}/submission.csv")

    def predict(self):
        rows = attached({"rows": self.tables["test"]})
        self.settle(self.post("predictions", self.stack(), data={"trainable_only": True}, files=rows))

    def matrix(self):
        for part in ("oof", "test"):
            self.fetch(f"{self.path}/matrix/{part}")


class Page(Rest):
    """Sends the forms. A page's downloads are links to the API, and its verdict is watched there."""

    data = pull = matrix = None

    def fill(self, page, fields, files=None, action=""):
        """The path of the page that follows, which is also that of its subject in the API."""
        shown = self.site.fill(f"/c/{self.slug}/{page}/", fields, attached(files or {}), action)
        return shown.url.path.rstrip("/")

    def create(self):
        self.site.fill(
            "/new/", {"title": self.slug, "slug": self.slug, "mode": "workspace", **SETUP}, attached(self.tables)
        )
        self.settle(self.path)

    def bulk(self):
        self.settle_batch(self.fill("upload", {"amount": "many"}, {"oof": self.folder / "models.zip"}))

    def submit(self):
        self.settle(self.fill("upload", {"amount": "one"}, self.pair))

    def dry_run(self):
        self.settle(self.fill("upload", {"amount": "one", "dry_run": "yes"}, self.pair))

    def train(self):
        fields = {"built_in": "", "name": "linear", "test_from": "folds"}
        self.settle(self.fill("train", fields, action=f"/c/{self.slug}/train/?model=linear"))

    def refit(self, effort):
        self.settle(self.fill("stack", {"effort": effort}, action=f"/c/{self.slug}/stack/refit/"))

    def leaderboard(self):
        self.site.get(f"/c/{self.slug}/leaderboard/").raise_for_status()

    def predict(self):
        rows = attached({"rows": self.tables["test"]})
        shown = self.site.fill(f"{self.stack()}/predict/", {"trainable_only": ""}, rows)
        self.settle(f"/predictions/{shown.url.fragment.removeprefix('run-')}")


class Client(Interface):
    def create(self):
        client = foldstack.Client(self.server.url, self.caller.token, progress=False)
        self.competition = client.create_competition(self.slug, **self.tables, **SETUP).wait()

    def data(self):
        return self.competition.train

    def bulk(self):
        self.competition.submit_many(self.folder / "models").wait()

    def submit(self):
        self.competition.submit("one", **self.pair).wait()

    def dry_run(self):
        self.competition.dry_run(**self.pair).wait()

    def train(self):
        self.competition.submit_model("linear", "linear").wait()

    def refit(self, effort):
        self.competition.refit(effort).wait()

    def leaderboard(self):
        self.competition.leaderboard()

    def pull(self):
        self.competition.stack().download(self.folder)

    def predict(self):
        self.competition.stack().predict(self.tables["test"], trainable_only=True).wait()

    def matrix(self):
        self.competition.matrix()


class Command(Interface):
    """`submit` and `train` also wait for the refit that follows, to print what the model added."""

    def run(self, *arguments):
        login = {"FOLDSTACK_URL": self.server.url, "FOLDSTACK_TOKEN": self.caller.token}
        environment = self.server.environment | login | {"FOLDSTACK_CLIENT_HOME": str(self.folder / "client")}
        command = [*self.server.command, *map(str, arguments)]
        subprocess.run(command, env=environment, cwd=self.folder, check=True, capture_output=True)

    def create(self):
        self.run("create", self.slug, "--train=train.csv", "--test=test.csv", "--target=target", "--task=binary")

    def data(self):
        self.run("download", self.slug)

    def bulk(self):
        self.run("submit", self.slug, "models")

    def submit(self):
        self.run("submit", self.slug, *self.pair.values())

    def dry_run(self):
        self.run("submit", self.slug, *self.pair.values(), "--dry-run")

    def train(self):
        self.run("train", self.slug, "linear")

    def refit(self, effort):
        self.run("refit", self.slug, "--effort", effort)

    def leaderboard(self):
        self.run("leaderboard", self.slug)

    def pull(self):
        self.run("pull", self.slug)

    def predict(self):
        self.run("predict", self.slug, "test.csv", "--trainable-only")

    def check(self):
        self.run("check", self.slug, *self.pair.values(), "--offline")

    def blend(self):
        self.run("blend", "models", "--target=target", "--effort=quick")


def start(sizes: list[int]) -> None:
    ask = partial(
        subprocess.run, [Path(sys.executable).with_name("foldstack"), "--help"], check=True, capture_output=True
    )
    print(f"`foldstack --help` takes {statistics.median(seconds(ask) for _ in range(21)):.2f} s.\n")


def interfaces(sizes: list[int]) -> None:
    kinds, times, peaks = (Page, Rest, Client, Command), defaultdict(list), defaultdict(float)
    with tempfile.TemporaryDirectory() as name, Server(Path(name, "home")) as server:
        caller = server.add_user("host")
        Page.site = Forms(server.url, caller)
        for rows in sizes:
            folder = Path(name, str(rows))
            folder.mkdir()
            write_files(folder, rows)
            for interface in (kind(server, caller, folder) for kind in kinds):
                for feature in FEATURES:
                    if work := getattr(interface, feature, None):
                        taken, peak = on_server(server, work)
                        times[feature, type(interface)].append(taken)
                        peaks[feature, rows] = max(peaks[feature, rows], peak)
    print_table(
        ["Seconds", "Page", "REST", "Client", "Command", "Server's MB"],
        (
            [label, *(listed(times[feature, kind]) for kind in kinds), listed(peaks[feature, rows] for rows in sizes)]
            for feature, label in FEATURES.items()
        ),
    )
