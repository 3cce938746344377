"""Teams that keep uploading to one hosted competition, a reader of its leaderboard, and the audit of both."""

import itertools
import math
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import httpx
from sklearn.metrics import log_loss

from tests.support.problems import Toy
from tests.support.server import Caller

SLUG = "stream"
PATH = f"/competitions/{SLUG}"
PATIENCE_SECONDS = 180
UPLOADS_A_TURN = 10  # each team that uploads causes a refit, so teams take turns to keep the run short


def open_competition(host, toy, slug, teams=(), **form):
    """A ready competition whose nightly run is half a day away. With teams it is hosted, and they have joined."""
    form |= {"nightly_at": f"{datetime.now(UTC) + timedelta(hours=12):%H:%M}"}
    if teams:
        form |= {"mode": "hosted", "open_to_join": "true", "daily_quota": "100000"}
    host.call("POST", "/competitions", data=toy.form(slug, **form), files=toy.files(solution=bool(teams)))
    assert host.settled(f"/competitions/{slug}")["state"] == "ready"
    for team in teams:
        team.call("POST", f"/competitions/{slug}/teams", json={"name": team.name})


def submit(caller, slug, files, name="model"):
    """Upload, and wait for the verdict."""
    queued = caller.call("POST", f"/competitions/{slug}/submissions", data={"name": name}, files=files)
    return caller.settled(f"/submissions/{queued['id']}")


class Stream:
    def __init__(self, cluster, host, teams):
        self.cluster, self.host, self.teams, self.toy = cluster, host, teams, Toy()
        self.acknowledged = {}  # each upload's seed, and the id that it was given
        self.refits, self.faults, self.refused = [], [], Counter()
        self._seeds, self._done = itertools.count(), threading.Event()

    def __enter__(self):
        open_competition(self.host, self.toy, SLUG, self.teams)
        self._day_ends = self.teams[0].call("GET", PATH)["quota"]["resets_at"]
        self._pool = ThreadPoolExecutor(4)
        self._reader = self._pool.submit(self._read_leaderboards)
        return self

    def __exit__(self, *_):
        self._done.set()
        self._pool.shutdown(cancel_futures=True)

    def send(self, uploads):
        """Start some uploads and a refit. Returns their futures."""
        seeds = [next(self._seeds) for _ in range(uploads)]
        futures = [self._pool.submit(self._upload, seed) for seed in seeds]
        return [*futures, self._pool.submit(self._refit, self._team_of(seeds[0]))]

    def _team_of(self, seed):
        return self.teams[seed // UPLOADS_A_TURN % len(self.teams)]

    def _insist(self, team, path, **arguments):
        """Repeat a request until the server answers it, as a patient client would."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline and not self._done.is_set():
            try:
                response = team.post(path, **arguments)
            except httpx.TransportError:
                self.refused["no answer"] += 1
            else:
                if response.status_code < 500:
                    return response
                self.refused[f"{response.status_code} {response.json()['problems'][0]['code']}"] += 1
            time.sleep(0.2)
        raise AssertionError(f"POST {path} was never answered")

    def _upload(self, seed):
        upload = {
            "data": {"name": f"m{seed}"},
            "files": self.toy.model(seed),
            "headers": {"Idempotency-Key": str(seed)},
        }
        response = self._insist(self._team_of(seed), f"{PATH}/submissions", **upload)
        assert response.status_code == 202, response.text
        self.acknowledged[seed] = response.json()["id"]

    def _refit(self, team):
        response = self._insist(team, f"{PATH}/stacks", json={"effort": "quick"})
        if response.status_code == 202:  # not while the team has nothing scored
            self.refits.append(response.json()["id"])

    def _read_leaderboards(self):
        entries = 0
        with Caller(self.cluster.url, self.host.token) as reader:
            while not self._done.wait(0.1):
                try:
                    rows = reader.get(f"{PATH}/leaderboard").raise_for_status().json()["rows"]
                except httpx.HTTPStatusError as error:
                    if error.response.status_code < 500:
                        self.faults.append(f"the leaderboard answered {error.response.status_code}")
                    continue
                except httpx.TransportError:
                    continue
                ranks, scores = [row["rank"] for row in rows], [row["score"] for row in rows]
                before, entries = entries, sum(row["entries"] for row in rows)
                if ranks != list(range(1, len(rows) + 1)) or scores != sorted(scores) or entries < before:
                    self.faults.append(f"a leaderboard was half published: {rows}")

    def is_settled(self):
        """Whether every upload and every refit that was asked for has ended."""
        pending = "progress IN ('queued', 'running')"
        return not self.cluster.query(
            f"SELECT id FROM submissions_submission WHERE {pending} "
            f"UNION ALL SELECT id FROM stacks_stack WHERE {pending} AND \"trigger\" = 'manual'"
        )

    def audit(self):
        """Every broken promise, as a sentence. Expected scores come from scikit-learn."""
        if self._reader.done():
            self._reader.result()
        return [*self.faults, *self._audit_uploads(), *self._audit_teams(), *self._audit_refits()]

    def _audit_uploads(self):
        rows = self.cluster.query(
            "SELECT s.id, s.name, s.progress, s.cv_score, "
            "(SELECT COUNT(*) FROM leaderboards_entry WHERE submission_id = s.id), "
            "(SELECT COUNT(*) FROM jobs_job WHERE kind = 'score' AND subject_id = s.id) "
            "FROM submissions_submission s JOIN competitions_competition c ON c.id = s.competition_id "
            f"WHERE c.slug = '{SLUG}'"
        )
        stored = {row[0]: row[1:] for row in rows}
        for seed, pk in self.acknowledged.items():
            name, progress, score, *counts = stored.pop(pk, (None, "lost", None))
            expected = log_loss(self.toy.y, self.toy.arrays(seed)[0])
            if (name, progress, counts) != (f"m{seed}", "done", [1, 1]) or not math.isclose(score, expected):
                yield f"upload {seed} is {progress}, with score {score} for {expected}, and entries and jobs {counts}"
        for pk, (name, *_) in stored.items():
            yield f"submission {pk} ({name}) was never acknowledged, or is a second copy"

    def _audit_teams(self):
        board = {row["name"]: row for row in self.host.call("GET", f"{PATH}/leaderboard")["rows"]}
        public = self.toy.public
        for team in dict.fromkeys(map(self._team_of, self.acknowledged)):
            seeds = [seed for seed in self.acknowledged if self._team_of(seed) is team]
            best = min(log_loss(self.toy.y_test[public], self.toy.arrays(seed)[1][public]) for seed in seeds)
            row = board.get(team.name, {"entries": 0})
            if row["entries"] != len(seeds) or not math.isclose(row["score"], best):
                yield f"{team.name} sent {len(seeds)} uploads, the best scoring {best}, and stands as {row}"
            quota = team.call("GET", PATH)["quota"]
            charged = quota["limit"] - quota["remaining"]
            if quota["resets_at"] == self._day_ends and charged != len(seeds):  # unless midnight has reset it
                yield f"{team.name} sent {len(seeds)} uploads, and was charged for {charged}"

    def _audit_refits(self):
        for pk in set(self.refits):
            stack = self.host.call("GET", f"/stacks/{pk}")
            if stack["state"] != "published" or not self.host.get(f"/stacks/{pk}/submission.csv").is_success:
                yield f"stack {pk} is {stack['state']}, or has no submission file"
        for pk, kind, error in self.cluster.query("SELECT id, kind, error FROM jobs_job WHERE state = 'failed'"):
            yield f"job {pk} ({kind}) gave up: {error[-200:]}"
